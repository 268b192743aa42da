#include "gate/status.h"

#include "base/clock.h"
#include "base/escape.h"
#include "gate/stream.h"

#include <unistd.h>

/* Keeps a report from stalling the streams. */
#define LISTED_MAX 1000

/* jansson takes valid UTF-8 only, and paths need not be. */
static json_t *text_of(struct reader text)
{
    struct buffer quoted = {0};

    escape_json(&quoted, text);

    json_t *string = json_loadb(buffer_text(&quoted), quoted.length, JSON_DECODE_ANY, NULL);
    buffer_free(&quoted);
    return string;
}

static json_t *array_of(struct reader strings)
{
    json_t *array = json_array();
    struct reader string;

    while (reader_until(&strings, '\0', &string))
        json_array_append_new(array, text_of(string));
    return array;
}

static json_t *endpoint_or_null(const struct endpoint *endpoint)
{
    return endpoint->port ? json_string(listeners_format(endpoint).text) : json_null();
}

static json_t *describe_stream(const struct stream *stream)
{
    struct attempt attempt = stream_attempt(stream);
    const struct relay_half *halves = stream->relay.halves;

    return json_pack("{ss si ss ss ss sI sI sI}", "host", target_format_host(&attempt.target).text, "port",
                     stream->port, "address", address_format(&stream->address).text, "via", via_word(attempt.via),
                     "client", address_format(&stream->client->address).text, "bytes_out",
                     (json_int_t)halves[RELAY_CLIENT].bytes, "bytes_in", (json_int_t)halves[RELAY_ORIGIN].bytes,
                     "duration_ms", (json_int_t)((clock_seconds() - stream->began) * 1e3));
}

static void add_streams(json_t *report, const struct gate *gate, bool listed)
{
    json_t *streams = listed ? json_array() : NULL;
    json_int_t count = 0;

    LIST_EACH (link, &gate->streams)
        if (count++ < LISTED_MAX && listed)
            json_array_append_new(streams, describe_stream(CONTAINER_OF(link, struct stream, link)));
    json_object_set_new(report, "open", json_integer(count));
    json_object_set_new(report, "streams", streams);
}

static json_t *list_rules(const struct policy *policy)
{
    static const char *const effects[] = {[EFFECT_DENY] = "deny", [EFFECT_ASK] = "ask", [EFFECT_ALLOW] = "allow"};
    json_t *rules = json_array();

    for (size_t i = 0; i < smaller_of(policy_rule_count(policy), LISTED_MAX); i++) {
        struct policy_rule rule = policy_rule_at(policy, i);

        json_array_append_new(rules, json_pack("{ss so so sI}", "effect", effects[rule.effect], "rule",
                                               text_of(reader_of_text(rule.origin.text)), "file",
                                               text_of(reader_of_text(rule.origin.file)), "line",
                                               (json_int_t)rule.origin.line));
    }
    return rules;
}

json_t *status_report(const struct gate *gate, const json_t *request)
{
    const struct project *project = gate->options->project;
    json_t *counters = json_object();

    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        json_object_set_new(counters, outcome_word(outcome), json_integer((json_int_t)gate->log.counters[outcome]));

    /* clang-format off */
    json_t *report = json_pack("{sb ss si ss so sI so so so ss sb sI so so so}",
        "ok", true,
        "version", SNIGATE_VERSION,
        "pid", getpid(),
        "project", project->id,
        "root", text_of(reader_of_text(project->root)),
        "started", (json_int_t)(gate->started_ms / 1000),
        "listen", endpoint_or_null(&gate->listeners.main),
        "proxy_listen", endpoint_or_null(&gate->listeners.proxy),
        "log", text_of(reader_of_text(gate->log.path)),
        "mode", gate_settings(gate)->blocklist ? "blocklist" : "allowlist",
        "enforce", gate_settings(gate)->enforce,
        "rules", (json_int_t)policy_rule_count(gate->compiled.policy),
        "waiting", array_of(gate->compiled.waiting),
        "notices", array_of(gate->compiled.notices),
        "counters", counters);
    /* clang-format on */
    add_streams(report, gate, json_is_true(json_object_get(request, "streams")));
    if (json_is_true(json_object_get(request, "rules")))
        json_object_set_new(report, "rule_list", list_rules(gate->compiled.policy));
    return report;
}

json_t *status_reloaded(const struct gate *gate, size_t cut)
{
    json_t *notices = array_of(gate->compiled.notices);

    if (gate->needs_restart)
        json_array_append_new(notices, json_string("a change of listen, proxy_listen or log needs: snigate restart"));
    return json_pack("{sb sI so sI so}", "ok", true, "rules", (json_int_t)policy_rule_count(gate->compiled.policy),
                     "waiting", array_of(gate->compiled.waiting), "cut", (json_int_t)cut, "notices", notices);
}

json_t *status_failure(const struct error *error)
{
    return json_pack("{sb so so}", "ok", false, "error", text_of(reader_of_text(error->message)), "fix",
                     text_of(reader_of_text(error->fix)));
}

#include "gate/page.h"

#include "base/escape.h"
#include "gate/core.h"
#include "gate/report.h"

#include <string.h>

#define RULES_SHOWN_MAX 300

bool page_is_target(const struct target *target)
{
    return target_is_name(target) ? strcmp(target->name.text, PAGE_HOST) == 0
                                  : address_equal(&target->address, &PAGE_ADDRESS);
}

static const char *status_for(enum reason reason)
{
    if (reason == REASON_MALFORMED || reason == REASON_WRONG_PROTOCOL)
        return "400 Bad Request";
    if (reason == REASON_TOO_SLOW)
        return "408 Request Timeout";
    if (reason == REASON_TOO_LARGE)
        return "431 Request Header Fields Too Large";
    if (reason == REASON_TOO_MANY || reason == REASON_OUT_OF_RESOURCES)
        return "503 Service Unavailable";
    return reason_is_failure(reason) ? "502 Bad Gateway" : "403 Forbidden";
}

/* Frees the body. */
static void write_response(struct buffer *out, const char *status, const char *reason, struct buffer *body,
                           bool with_body)
{
    buffer_printf(out,
                  "HTTP/1.1 %s\r\nServer: snigate\r\n%s%s%s"
                  "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"
                  "Cache-Control: no-store\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n",
                  status, reason ? "X-Snigate-Reason: " : "", reason ? reason : "", reason ? "\r\n" : "", body->length);
    if (with_body)
        buffer_add_reader(out, buffer_reader(body));
    buffer_free(body);
}

static void add_target(struct buffer *out, const struct target *target)
{
    if (!target_is_name(target) && !target_is_address(target))
        buffer_add_text(out, "this connection");
    else
        buffer_add_text(out, (target->port ? target_format(target) : target_format_host(target)).text);
}

static void add_advice(struct buffer *out, const char *indent, const struct attempt *attempt, enum reason reason)
{
    struct buffer advice = {0};
    bool is_command =
        reason_advice(&advice, reason, &attempt->target, attempt->address.length ? &attempt->address : NULL);

    buffer_printf(out, "%s%s %s\n", indent,
                  is_command ? "To allow it, ask the user to run on the host:" : "To fix it:", buffer_text(&advice));
    buffer_free(&advice);
}

static void add_waiting(struct buffer *out, const struct gate *gate)
{
    if (gate->compiled.waiting.length > 0)
        buffer_add_text(out, "A change to the policy waits for approval. The user reviews it with: snigate trust\n");
}

void page_write_refusal(struct buffer *out, const struct gate *gate, const struct attempt *attempt,
                        const struct verdict *verdict, const char *detail, bool with_body)
{
    struct buffer body = {0};

    buffer_add_text(&body, reason_is_failure(verdict->reason) ? "snigate could not reach " : "snigate refused ");
    add_target(&body, &attempt->target);
    buffer_printf(&body, ": %s", reason_phrase(verdict->reason));
    if (detail || verdict->rule.text) {
        buffer_add_text(&body, " (");
        escape_display(&body, reader_of_text(detail ? detail : verdict->rule.text));
        buffer_add_byte(&body, ')');
    }
    buffer_add_text(&body, ".\n");
    add_advice(&body, "", attempt, verdict->reason);
    add_waiting(&body, gate);
    write_response(out, status_for(verdict->reason), reason_word(verdict->reason), &body, with_body);
}

static void add_rules(struct buffer *out, const struct policy *policy, enum effect effect, const char *heading)
{
    size_t count = smaller_of(policy_rule_count(policy), RULES_SHOWN_MAX);

    for (size_t i = 0; i < count; i++) {
        struct policy_rule rule = policy_rule_at(policy, i);

        if (rule.effect != effect)
            continue;
        buffer_printf(out, "%s  ", heading);
        escape_display(out, reader_of_text(rule.origin.text));
        buffer_add_byte(out, '\n');
        heading = "";
    }
}

static void add_refusals(struct buffer *out, const struct refusals *refusals)
{
    buffer_add_text(out, refusals ? "\nLast refused, newest first:\n" : "\nNothing has been refused to you.\n");
    for (size_t i = refusals ? refusals->count : 0; i-- > 0;) {
        const struct refusal *refusal = &refusals->recent[i];

        buffer_add_text(out, "  ");
        add_target(out, &refusal->attempt.target);
        buffer_printf(out, " (%s, %s): %s\n", via_word(refusal->attempt.via), outcome_word(refusal->outcome),
                      reason_phrase(refusal->reason));
        add_advice(out, "    ", &refusal->attempt, refusal->reason);
    }
}

static void add_overview(struct buffer *out, const struct gate *gate, const struct client *client)
{
    const struct policy *policy = gate->compiled.policy;
    const struct settings *settings = gate_settings(gate);

    buffer_printf(out, "This is the snigate gate of project %s. It lets through %s.\n", gate->options->project->name,
                  !settings->enforce    ? "every name, and logs those that its policy would refuse"
                  : settings->blocklist ? "every name that is not denied"
                                        : "the allowed names, and nothing else");
    buffer_add_text(out, "You cannot change that from here. Ask the user to run on the host: snigate allow HOST\n");
    add_waiting(out, gate);
    add_refusals(out, client->refusals);
    add_rules(out, policy, EFFECT_ALLOW, "\nAllowed:\n");
    add_rules(out, policy, EFFECT_ASK, "\nAllowed if the user says yes:\n");
    add_rules(out, policy, EFFECT_DENY, "\nDenied:\n");
    if (policy_rule_count(policy) > RULES_SHOWN_MAX)
        buffer_printf(out, "\n%zu more rules are not shown.\n", policy_rule_count(policy) - RULES_SHOWN_MAX);
}

void page_write_status(struct buffer *out, const struct gate *gate, const struct client *client, struct reader method,
                       struct reader path)
{
    const struct settings *settings = gate_settings(gate);
    bool head = reader_equals(method, "HEAD"), reads = head || reader_equals(method, "GET");
    struct buffer body = {0};

    if (!reads)
        buffer_add_text(&body, "This page is read-only.\n");
    else if (reader_equals(path, "/id"))
        buffer_printf(&body, "snigate=%s\nproject=%s\nname=%s\nmode=%s\nenforce=%s\n", SNIGATE_VERSION,
                      gate->options->project->id, gate->options->project->name,
                      settings->blocklist ? "blocklist" : "allowlist", settings->enforce ? "true" : "false");
    else
        add_overview(&body, gate, client);
    write_response(out, reads ? "200 OK" : "405 Method Not Allowed\r\nAllow: GET, HEAD", NULL, &body, !head);
}

#include "gate/log.h"

#include "base/escape.h"
#include "base/timestamp.h"
#include "gate/core.h"
#include "state/logfile.h"
#include "state/logline.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A line that follows another this closely waits, so that a busy gate makes few writes. */
#define FLUSH_SECONDS 0.01

const char *via_word(enum via via)
{
    static const char *const words[] = {"tls", "http", "connect", "socks", "dns"};

    return words[via];
}

const char *outcome_word(enum outcome outcome)
{
    static const char *const words[] = {"allow", "deny", "would-deny", "error"};

    return words[outcome];
}

static void flush(struct log *log)
{
    outlet_flush(&log->file);
    outlet_flush(&log->echo);
}

static void on_flush_timer(struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct log *log = CONTAINER_OF(timer, struct log, flush_timer);
    size_t waiting = log->file.waiting.length + log->echo.waiting.length;

    flush(log);
    if (log->file.waiting.length + log->echo.waiting.length == waiting)
        ev_timer_stop(loop, timer);
}

static bool has_file(const struct log *log)
{
    return strcmp(log->path, "-") != 0;
}

bool log_open(struct gate *gate, struct error *error)
{
    struct log *log = &gate->log;
    const char *chosen = gate->options->log ? gate->options->log : gate_settings(gate)->log;

    snprintf(log->path, sizeof log->path, "%s",
             *chosen ? chosen : project_path(gate->options->project, PROJECT_LOG).text);
    int fd = has_file(log) ? logfile_open(log->path, error) : -1;
    outlet_init(&log->file, gate->loop, fd);
    outlet_init(&log->echo, gate->loop, gate->options->echo || !has_file(log) ? STDOUT_FILENO : -1);
    ev_timer_init(&log->flush_timer, on_flush_timer, 0, FLUSH_SECONDS);
    if (log->echo.watcher.fd >= 0 && isatty(STDOUT_FILENO)) {
        log->palette = terminal_palette(STDOUT_FILENO);
        tzset();
    }
    return fd >= 0 || !has_file(log);
}

void log_close(struct gate *gate)
{
    struct log *log = &gate->log;

    if (!log->file.loop)
        return;
    flush(log);
    ev_timer_stop(gate->loop, &log->flush_timer);
    outlet_free(&log->file);
    outlet_free(&log->echo);
    file_close(&log->file.watcher.fd);
    buffer_free(&log->line);
    buffer_free(&log->rendered);
}

void log_reopen(struct gate *gate)
{
    if (gate->log.reopening || !has_file(&gate->log))
        return;
    gate->log.reopening = true;
    keeper_ask(gate, KEEPER_OPEN_LOG);
}

void log_reopened(struct gate *gate, int fd)
{
    struct log *log = &gate->log;
    int old = log->file.watcher.fd;

    log->reopening = false;
    if (fd < 0)
        return;
    outlet_flush(&log->file);
    outlet_redirect(&log->file, fd);
    close(old);
}

static void add_key(struct buffer *line, const char *key)
{
    buffer_add_text(line, ",\"");
    buffer_add_text(line, key);
    buffer_add_text(line, "\":");
}

static void add_text(struct buffer *line, const char *key, const char *value)
{
    if (value && *value) {
        add_key(line, key);
        escape_json(line, reader_of_text(value));
    }
}

static void add_number(struct buffer *line, const char *key, uint64_t value)
{
    add_key(line, key);
    buffer_add_decimal(line, value);
}

static struct buffer *begin_line(struct log *log, const char *key, const char *value)
{
    int64_t now = timestamp_now();

    if (now != log->stamp_ms) {
        log->stamp_ms = now;
        snprintf(log->stamp, sizeof log->stamp, "%s", timestamp_format(now).text);
    }
    buffer_clear(&log->line);
    buffer_add_text(&log->line, "{\"time\":\"");
    buffer_add_text(&log->line, log->stamp);
    buffer_add_byte(&log->line, '"');
    add_text(&log->line, key, value);
    return &log->line;
}

static void echo(struct log *log, struct reader line)
{
    if (log->palette) {
        buffer_clear(&log->rendered);
        logline_render(&log->rendered, reader_trimmed(line), log->palette);
        line = buffer_reader(&log->rendered);
    }
    if (!outlet_add(&log->echo, line) && !has_file(log))
        log->lost++;
}

/* An urgent line is on disk before the client hears of it. */
static void end_line(struct gate *gate, bool urgent)
{
    struct log *log = &gate->log;

    buffer_add_text(&log->line, "}\n");
    if (log->line.failed) {
        log->lost++;
        return;
    }
    if (has_file(log) && (log->overfull || !outlet_add(&log->file, buffer_reader(&log->line))))
        log->lost++;
    echo(log, buffer_reader(&log->line));
    control_broadcast(gate, buffer_reader(&log->line));
    if (urgent || !ev_is_active(&log->flush_timer))
        flush(log);
    if (!ev_is_active(&log->flush_timer))
        ev_timer_again(gate->loop, &log->flush_timer);
}

static void add_attempt(struct buffer *line, const struct attempt *attempt)
{
    add_text(line, "host", target_format_host(&attempt->target).text);
    if (attempt->target.port)
        add_number(line, "port", attempt->target.port);
    add_text(line, "address", address_format(&attempt->address).text);
    add_text(line, "via", via_word(attempt->via));
    add_text(line, "client", address_format(&attempt->client->address).text);
}

void log_verdict(struct gate *gate, const struct attempt *attempt, enum outcome outcome, const struct verdict *verdict,
                 const char *detail, uint64_t count)
{
    struct buffer *line = begin_line(&gate->log, "verdict", outcome_word(outcome)), *rule = &gate->log.rendered;

    add_attempt(line, attempt);
    add_text(line, "reason", reason_word(verdict->reason));
    buffer_clear(rule);
    if (verdict->rule.text)
        rule_origin_describe(rule, &verdict->rule);
    add_text(line, "rule", buffer_text(rule));
    add_text(line, "detail", detail);
    if (count > 1)
        add_number(line, "count", count);
    end_line(gate, outcome != OUTCOME_ALLOW);
}

void log_end(struct gate *gate, const struct attempt *attempt, uint64_t bytes_out, uint64_t bytes_in, double seconds)
{
    struct buffer *line = begin_line(&gate->log, "event", "end");

    add_attempt(line, attempt);
    add_number(line, "bytes_out", bytes_out);
    add_number(line, "bytes_in", bytes_in);
    add_number(line, "duration_ms", (uint64_t)(seconds * 1e3));
    end_line(gate, false);
}

void log_policy(struct gate *gate, const char *occasion)
{
    struct buffer *line = begin_line(&gate->log, "event", "policy");
    const struct settings *settings = gate_settings(gate);

    add_text(line, "reason", occasion);
    add_text(line, "mode", settings->blocklist ? "blocklist" : "allowlist");
    add_number(line, "rules", policy_rule_count(gate->compiled.policy));
    buffer_printf(line, ",\"enforce\":%s,\"digest\":\"%016" PRIx64 "\"", settings->enforce ? "true" : "false",
                  gate->compiled.digest);
    end_line(gate, true);
}

void log_policy_error(struct gate *gate, const struct error *error)
{
    add_text(begin_line(&gate->log, "event", "policy-error"), "detail", error->message);
    end_line(gate, true);
}

void log_suppressed(struct gate *gate, const struct client *client, uint64_t count)
{
    struct buffer *line = begin_line(&gate->log, "event", "suppressed");

    add_text(line, "client", address_format(&client->address).text);
    add_number(line, "count", count);
    end_line(gate, true);
}

void log_tick(struct gate *gate)
{
    struct log *log = &gate->log;
    struct stat status;

    if (has_file(log) && fstat(log->file.watcher.fd, &status) == 0) {
        /* If it cannot be rotated, it must still not fill the disk. */
        log->overfull = (uint64_t)status.st_size > 2 * LOGFILE_SIZE_MAX;
        if ((uint64_t)status.st_size >= LOGFILE_SIZE_MAX || status.st_nlink == 0)
            log_reopen(gate);
    }
    flush(log);
    if (log->lost > 0 && !log->overfull && (has_file(log) ? &log->file : &log->echo)->waiting.length == 0) {
        add_number(begin_line(log, "event", "lost"), "count", log->lost);
        log->lost = 0;
        end_line(gate, true);
    }
}

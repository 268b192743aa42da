#include "setup/verify.h"

#include "base/escape.h"
#include "base/terminal.h"
#include "setup/commands.h"

#include <stdio.h>
#include <unistd.h>

static const char *const level_names[] = {"ok", "warn", "fail"};

static void add_json(struct buffer *out, const char *probe, enum finding_level level, struct reader message,
                     const char *fix)
{
    buffer_printf(out, "%s{\"id\":\"%s\",\"status\":\"%s\",\"message\":", out->length ? "," : "", probe,
                  level_names[level]);
    escape_json(out, message);
    if (fix) {
        buffer_add_text(out, ",\"fix\":");
        escape_json(out, reader_of_text(fix));
    }
    buffer_add_byte(out, '}');
}

static void add_lines(struct buffer *out, const char *probe, enum finding_level level, struct reader message,
                      const char *fix)
{
    const struct palette *palette = terminal_palette(STDOUT_FILENO);
    const char *colours[] = {palette->green, palette->yellow, palette->red};

    buffer_printf(out, "%s%-4s%s  %-15s  ", colours[level], level_names[level], palette->reset, probe);
    escape_display(out, message);
    if (fix) {
        buffer_printf(out, "\n%23sfix: ", "");
        escape_display(out, reader_of_text(fix));
    }
    buffer_add_byte(out, '\n');
}

void finding(struct findings *findings, const char *probe, enum finding_level level, const char *fix,
             const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    findings->counts[level]++;
    (findings->json ? add_json : add_lines)(&findings->text, probe, level, buffer_reader(&message), fix);
    buffer_free(&message);
}

int command_verify(const struct invocation *invocation)
{
    struct findings findings = {.json = invocation->json};

    probe_network(&findings);
    probe_privileges(&findings);
    probe_ways_to_host(&findings);
    must_be_whole(&findings.text);

    bool passed = findings.counts[FINDING_FAIL] == 0;
    if (findings.json)
        printf("{\"version\":\"" SNIGATE_VERSION "\",\"ok\":%s,\"probes\":[%s]}\n", passed ? "true" : "false",
               buffer_text(&findings.text));
    else
        printf("%s\n%zu passed, %zu to note, %zu failed\n", buffer_text(&findings.text), findings.counts[FINDING_OK],
               findings.counts[FINDING_WARN], findings.counts[FINDING_FAIL]);
    buffer_free(&findings.text);
    return passed ? EXIT_OK : EXIT_REFUSED;
}

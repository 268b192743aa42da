#include "base/escape.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "policy/hostfile.h"
#include "policy/preset.h"

#include <stdio.h>
#include <unistd.h>

static void render_json(struct buffer *out, const struct preset *preset)
{
    struct reader rest = reader_of_text(preset->text);
    struct preset_host host = {0};

    buffer_printf(out, "{\"name\":\"%s\",\"summary\":", preset->name);
    escape_json(out, preset_summary(preset));
    buffer_add_text(out, ",\"hosts\":[");
    for (const char *comma = ""; preset_next_host(&rest, &host); comma = ",")
        buffer_printf(out, "%s{\"rule\":\"%.*s\",\"shared\":%s}", comma, READER_PRINTF(host.rule),
                      host.shared ? "true" : "false");
    buffer_add_text(out, "]}");
}

static void render_all_json(struct buffer *out)
{
    for (const struct preset *preset = presets; preset->name; preset++) {
        buffer_add_text(out, preset == presets ? "[" : ",");
        render_json(out, preset);
    }
    buffer_add_byte(out, ']');
}

static void render_all(struct buffer *out, const struct palette *palette)
{
    buffer_printf(out, "%s%-12s %5s %6s  %s%s\n", palette->bold, "preset", "hosts", "shared", "for", palette->reset);
    for (const struct preset *preset = presets; preset->name; preset++) {
        struct reader rest = reader_of_text(preset->text);
        struct preset_host host = {0};
        size_t count = 0, shared = 0;

        for (; preset_next_host(&rest, &host); count++)
            shared += host.shared;
        buffer_printf(out, "%-12s %5zu %6zu  %.*s\n", preset->name, count, shared,
                      READER_PRINTF(preset_summary(preset)));
    }
    buffer_add_text(out, "\nA shared host accepts anyone's content, so data can leave through it.\n"
                         "See one: snigate presets NAME    Use one: snigate allow --preset NAME");
}

/* What it prints is a host file, for users who want to start their own from it. */
static void render_one(struct buffer *out, const struct preset *preset, const struct palette *palette)
{
    struct reader rest = reader_of_text(preset->text);
    struct host_line line = {0};
    struct preset_host host = {0};

    while (hostfile_next_line(&rest, &line))
        if (reader_done(&line.rule))
            buffer_printf(out, "%s# %.*s%s\n", palette->dim, READER_PRINTF(line.comment), palette->reset);
    for (rest = reader_of_text(preset->text); preset_next_host(&rest, &host);) {
        if (host.shared)
            buffer_printf(out, "%-40.*s %s# shared: accepts anyone's content%s\n", READER_PRINTF(host.rule),
                          palette->yellow, palette->reset);
        else
            buffer_printf(out, "%.*s\n", READER_PRINTF(host.rule));
    }
    buffer_printf(out, "%s# Use it: snigate allow --preset %s%s", palette->dim, preset->name, palette->reset);
}

static int run(int argc, char **argv)
{
    bool json = false;
    const struct cli_option options[] = {{"json", .flag = &json}, {0}};
    const char *name = cli_parse(&command_presets, argc, argv, options, 0, 1).words[0];
    const struct palette *palette = terminal_palette(STDOUT_FILENO);
    struct buffer out = {0};
    struct error error;
    const struct preset *preset = name ? preset_find(reader_of_text(name), &error) : NULL;

    if (name && !preset)
        return cli_fail(EXIT_USAGE, &error);
    if (json && preset)
        render_json(&out, preset);
    else if (json)
        render_all_json(&out);
    else if (preset)
        render_one(&out, preset, palette);
    else
        render_all(&out, palette);
    must_be_whole(&out);
    puts(buffer_text(&out));
    buffer_free(&out);
    return EXIT_OK;
}

const struct command command_presets = {
    .name = "presets",
    .usage = "[--json] [NAME]",
    .summary = "show the named lists of hosts that ship with snigate",
    .options = "  --json               print JSON\n",
    .examples = "  snigate presets                  list them\n"
                "  snigate presets github           its hosts, and which of them accept anyone's content\n"
                "  snigate allow --preset github    use it\n",
    .run = run,
};

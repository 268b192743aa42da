#include "cli/granting.h"

#include "base/escape.h"
#include "base/terminal.h"
#include "cli/lifecycle.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void granting_add(struct granting *granting, enum grant_kind kind, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        granting->grants = must_grow(granting->grants, granting->count, sizeof *granting->grants);
        granting->grants[granting->count++] = (struct grant){kind, words[i]};
    }
}

static void render_entries(struct buffer *out, const char *heading, const char *where,
                           const struct string_list *entries)
{
    if (entries->count == 0)
        return;
    buffer_add_text(out, heading);
    escape_display(out, reader_of_text(where));
    buffer_add_byte(out, '\n');
    for (size_t i = 0; i < entries->count; i++)
        buffer_printf(out, "  %s\n", entries->items[i]);
}

static void report(struct grant_outcome *outcome, enum layer layer, bool succeeded)
{
    const struct palette *palette = terminal_palette(STDOUT_FILENO);
    const char *where = layer == LAYER_SESSION ? "this session" : outcome->path;
    struct buffer out = {0};

    render_entries(&out, "added to ", where, &outcome->added);
    render_entries(&out, "already in ", where, &outcome->unneeded);
    if (outcome->for_hooks)
        buffer_add_text(&out, "hooks follow it now; `snigate run` reads fs rules when it starts\n");
    else if (outcome->applied)
        buffer_printf(&out, "%sthe gate has reloaded%s\n", palette->green, palette->reset);
    else if (succeeded && outcome->obstacles.count == 0)
        buffer_add_text(&out, "no gate is running; the next one to start will use it\n");
    if (outcome->cut > 0)
        buffer_printf(&out, "cut %zu open stream%s\n", outcome->cut, outcome->cut == 1 ? "" : "s");
    fputs(buffer_text(&out), stdout);
    buffer_free(&out);

    if (outcome->waits)
        string_list_add(&outcome->remarks, "another change to that file still waits for approval: snigate trust");
    cli_print_notices(&outcome->remarks);
    cli_print_notices(&outcome->obstacles);
}

static int grant(const struct granting *granting, const struct command *command)
{
    enum layer layer = granting->session ? LAYER_SESSION : granting->user ? LAYER_USER : LAYER_PROJECT;
    struct grant_outcome outcome;
    struct project project;
    struct error error;

    if (granting->count == 0 || (granting->session && granting->user)) {
        error_set(&error, "%s: %s", command->name,
                  granting->count == 0 ? "a rule is missing" : "--session and --user exclude each other");
        error_fix(&error, "usage: snigate %s %s", command->name, command->usage);
        return cli_fail(EXIT_USAGE, &error);
    }
    if (!project_find(&project, NULL, &error) ||
        (layer == LAYER_PROJECT && !offer_nested_project(&project, &(struct policy_flags){0}, false, &error)))
        return cli_fail(EXIT_USAGE, &error);

    enum exit_status status = grant_add(&project, layer, granting->grants, granting->count, &outcome, &error);
    bool overruled = outcome.obstacles.count > 0;
    report(&outcome, layer, status == EXIT_OK);
    grant_outcome_free(&outcome);
    return status != EXIT_OK ? cli_fail(status, &error) : overruled ? EXIT_REFUSED : EXIT_OK;
}

int granting_finish(struct granting *granting, const struct command *command)
{
    int status = grant(granting, command);

    free(granting->grants);
    return status;
}

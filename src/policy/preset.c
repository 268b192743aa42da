#include "policy/preset.h"

#include "policy/hostfile.h"
#include "policy/spelling.h"

const struct preset *preset_find(struct reader name, struct error *error)
{
    struct guess guess = {.typed = name};

    for (const struct preset *preset = presets; preset->name; preset++) {
        if (reader_equals_nocase(name, preset->name))
            return preset;
        guess_consider(&guess, preset->name);
    }
    error_set(error, "there is no preset \"%.*s\"", READER_PRINTF(name));
    if (guess.best)
        error_fix(error, "write: %s", guess.best);
    else
        error_fix(error, "see the list: snigate presets");
    return NULL;
}

struct reader preset_summary(const struct preset *preset)
{
    struct reader text = reader_of_text(preset->text);
    struct host_line line = {0};

    return hostfile_next_line(&text, &line) ? line.comment : text;
}

bool preset_next_host(struct reader *rest, struct preset_host *host)
{
    struct host_line line = {.number = host->line};

    while (hostfile_next_line(rest, &line)) {
        if (!reader_done(&line.rule)) {
            *host = (struct preset_host){line.rule, reader_accept(&line.comment, "shared"), line.number};
            return true;
        }
    }
    return false;
}

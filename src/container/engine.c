#include "container/engine.h"

#include "base/path.h"
#include "container/compose.h"

#include <stdlib.h>
#include <string.h>

static const char *engine_name(void)
{
    const char *engine = getenv("SNIGATE_ENGINE");

    return engine && *engine ? engine : "docker";
}

bool engine_is_podman(void)
{
    return strstr(path_last_name(engine_name()), "podman") != NULL;
}

void engine_command(struct string_list *words, ...)
{
    va_list arguments;

    string_list_add(words, engine_name());
    va_start(arguments, words);
    for (const char *word; (word = va_arg(arguments, const char *));)
        string_list_add(words, word);
    va_end(arguments);
}

bool engine_run(struct string_list *words, const struct buffer *input, struct buffer *output, struct error *error)
{
    struct buffer nothing = {0}, unwanted = {0}, errors = {0};
    struct process_streams streams = {input ? input : &nothing, output ? output : &unwanted, &errors};
    int status = process_run(words, streams, error);

    if (status < 0) {
        error_fix(error, "install Docker, or name another engine's command in SNIGATE_ENGINE");
    } else if (status > 0) {
        error_set(error, "`%s %s` failed", words->items[0], words->items[1]);
        error_fix(error, "%.*s", READER_PRINTF(reader_trimmed(buffer_reader(&errors))));
    }
    buffer_free(&unwanted);
    buffer_free(&errors);
    string_list_free(words);
    return status == 0;
}

json_t *engine_inspect(const char *kind, const char *name)
{
    struct string_list words = {0};
    struct buffer output = {0};
    struct error ignored;

    engine_command(&words, kind, "inspect", "--", name, NULL);
    json_t *all = engine_run(&words, NULL, &output, &ignored) ? json_loads(buffer_text(&output), 0, NULL) : NULL;
    json_t *first = json_incref(json_array_get(all, 0));
    json_decref(all);
    buffer_free(&output);
    return first;
}

const char *engine_label(const json_t *inspected, const char *name)
{
    return compose_text(json_object_get(json_object_get(inspected, "Config"), "Labels"), name);
}

bool engine_is_running(const json_t *inspected)
{
    return json_is_true(json_object_get(json_object_get(inspected, "State"), "Running"));
}

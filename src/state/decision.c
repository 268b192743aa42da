#include "state/decision.h"

#include "base/escape.h"
#include "base/timestamp.h"
#include "state/logfile.h"

#include <jansson.h>
#include <string.h>

#define FIELD_MAX KIB

static bool compose(struct buffer *line, struct reader decision)
{
    static const char *const fields[] = {"agent", "tool", "decision", "kind", "subject", "reason", "rule"};
    json_t *object = json_loadb((const char *)decision.data, decision.length, 0, NULL);
    bool is_decision = json_is_string(json_object_get(object, "decision"));

    buffer_printf(line, "{\"time\":\"%s\",\"event\":\"hook\"", timestamp_format(timestamp_now()).text);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *text = json_string_value(json_object_get(object, fields[i]));

        if (!text)
            continue;
        buffer_printf(line, ",\"%s\":", fields[i]);
        escape_json(line, reader_of(text, strnlen(text, FIELD_MAX)));
    }
    buffer_add_text(line, "}\n");
    json_decref(object);
    return is_decision && !line->failed;
}

void decision_log(const struct project *project, const char *chosen, struct reader decision)
{
    struct project_path own = project_path(project, PROJECT_LOG);
    /* Standard output is the agent's, or the command's. */
    const char *path = chosen[0] && strcmp(chosen, "-") != 0 ? chosen : own.text;
    struct buffer line = {0};
    struct error ignored;
    int fd = logfile_open(path, &ignored);

    if (fd < 0 && project_prepare(project, &ignored))
        fd = logfile_open(path, &ignored);
    UNUSED bool logged = fd >= 0 && compose(&line, decision) && file_write_all(fd, buffer_reader(&line)) &&
                         logfile_rotate(path, &ignored);
    file_close(&fd);
    buffer_free(&line);
}

#include "state/launch.h"

#include "base/escape.h"
#include "state/record.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECORD_KIND "launch"
#define CLEARANCE_PREFIX "CLEARANCE_"
#define HOST_FILES "CLEARANCE_ALLOW_HOSTS_FILES="

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS declares it nowhere */

static const struct flag {
    const char *name;
    size_t offset;
    bool repeats, is_path;
} flags[] = {
    {"config", offsetof(struct launch, flags.config), .is_path = true},
    {"allow", offsetof(struct launch, flags.allow), .repeats = true},
    {"allow-file", offsetof(struct launch, flags.allow_files), .repeats = true, .is_path = true},
    {"listen", offsetof(struct launch, listen), false, false},
    {"proxy-listen", offsetof(struct launch, proxy_listen), false, false},
    {"log", offsetof(struct launch, log), .is_path = true},
};

/* NULL past the last. */
static const char *value_at(const struct launch *launch, const struct flag *flag, size_t index)
{
    const void *field = (const char *)launch + flag->offset;
    const struct string_list *list = field;

    if (flag->repeats)
        return index < list->count ? list->items[index] : NULL;
    return index == 0 ? *(const char *const *)field : NULL;
}

static void add_value(struct launch *launch, const struct flag *flag, const char *value)
{
    void *field = (char *)launch + flag->offset;

    if (flag->repeats) {
        string_list_add(field, value);
    } else {
        string_list_add(&launch->owned, value);
        *(const char **)field = launch->owned.items[launch->owned.count - 1];
    }
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_kept(const char *assignment)
{
    return starts_with(assignment, CLEARANCE_PREFIX) || starts_with(assignment, "XDG_CONFIG_HOME=");
}

/* Links are left alone: where one leads may be the workload's choice. */
static void add_absolute(struct buffer *out, const char *folder, struct reader path)
{
    if (!reader_done(&path) && reader_peek(&path) != '/' && reader_peek(&path) != '~')
        buffer_printf(out, "%s/", folder);
    buffer_add_reader(out, path);
    must_be_whole(out);
}

static void capture_variable(struct launch *launch, const char *assignment, const char *folder)
{
    struct reader rest = reader_of_text(assignment), path;
    struct buffer files = {0};

    if (reader_accept(&rest, HOST_FILES)) {
        while (reader_field(&rest, ':', &path)) {
            buffer_add_text(&files, files.length ? ":" : HOST_FILES);
            add_absolute(&files, folder, reader_trimmed(path));
        }
    }
    string_list_add(&launch->variables, files.length ? files.data : assignment);
    buffer_free(&files);
}

static void capture_flag(struct launch *launch, const struct launch *given, const struct flag *flag, const char *folder)
{
    const char *value;

    for (size_t i = 0; (value = value_at(given, flag, i)); i++) {
        struct buffer path = {0};

        if (flag->is_path && strcmp(value, "-") != 0)
            add_absolute(&path, folder, reader_of_text(value));
        add_value(launch, flag, path.length ? path.data : value);
        buffer_free(&path);
    }
}

bool launch_capture(struct launch *launch, struct error *error)
{
    struct launch captured = {0};
    char folder[PATH_MAX];

    if (!getcwd(folder, sizeof folder))
        return error_set_errno(error, "cannot find the working folder");
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        capture_flag(&captured, launch, &flags[i], folder);
    for (char **assignment = environ; *assignment; assignment++)
        if (is_kept(*assignment))
            capture_variable(&captured, *assignment, folder);
    launch_free(launch);
    *launch = captured;
    return true;
}

static void assign(const struct string_list *assignments, bool unset)
{
    for (size_t i = 0; i < assignments->count; i++) {
        struct reader value = reader_of_text(assignments->items[i]), name;

        if (!reader_until(&value, '=', &name))
            continue;
        char *text = must_copy(name);
        if (unset)
            unsetenv(text);
        else
            setenv(text, (const char *)value.data, true);
        free(text);
    }
}

void launch_apply_variables(const struct launch *launch)
{
    struct string_list present = {0};

    for (char **assignment = environ; *assignment; assignment++)
        if (is_kept(*assignment))
            string_list_add(&present, *assignment);
    assign(&present, true);
    assign(&launch->variables, false);
    string_list_free(&present);
}

bool launch_has_flags(const struct launch *launch)
{
    return !launch_same_flags(launch, &(struct launch){0});
}

bool launch_has_clearance_variables(const struct launch *launch)
{
    for (size_t i = 0; i < launch->variables.count; i++)
        if (starts_with(launch->variables.items[i], CLEARANCE_PREFIX))
            return true;
    return false;
}

void launch_inherit(struct launch *launch, const struct launch *earlier)
{
    bool has_flags = launch_has_flags(launch);
    const char *value;

    for (size_t i = 0; !has_flags && i < COUNT_OF(flags); i++)
        for (size_t j = 0; (value = value_at(earlier, &flags[i], j)); j++)
            add_value(launch, &flags[i], value);
    if (launch_has_clearance_variables(launch))
        return;
    string_list_free(&launch->variables);
    for (size_t i = 0; i < earlier->variables.count; i++)
        string_list_add(&launch->variables, earlier->variables.items[i]);
}

void launch_format_flags(struct buffer *out, const struct launch *launch)
{
    const char *value;

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        for (size_t j = 0; (value = value_at(launch, &flags[i], j)); j++) {
            buffer_printf(out, " --%s ", flags[i].name);
            escape_shell(out, value);
        }
    }
    must_be_whole(out);
}

bool launch_same_flags(const struct launch *a, const struct launch *b)
{
    struct buffer first = {0}, second = {0};

    launch_format_flags(&first, a);
    launch_format_flags(&second, b);

    bool same = strcmp(buffer_text(&first), buffer_text(&second)) == 0;
    buffer_free(&first);
    buffer_free(&second);
    return same;
}

bool launch_same_variables(const struct launch *a, const struct launch *b)
{
    for (size_t i = 0; i < a->variables.count; i++)
        if (!string_list_has(&b->variables, a->variables.items[i]))
            return false;
    return a->variables.count == b->variables.count;
}

bool launch_save(const struct launch *launch, const struct project *project, struct error *error)
{
    struct buffer out = {0};
    const char *value;

    record_begin(&out, RECORD_KIND);
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        for (size_t j = 0; (value = value_at(launch, &flags[i], j)); j++)
            record_add(&out, flags[i].name, reader_of_text(value));
    for (size_t i = 0; i < launch->variables.count; i++)
        record_add(&out, "variable", reader_of_text(launch->variables.items[i]));
    return record_save(&out, project_path(project, PROJECT_LAUNCH).text, error);
}

enum file_status launch_load(struct launch *launch, const struct project *project, struct error *error)
{
    struct record record;
    struct record_field field;
    enum file_status status = record_open(&record, project_path(project, PROJECT_LAUNCH).text, RECORD_KIND, error);

    *launch = (struct launch){0};
    for (struct reader fields = record.fields; status == FILE_OK && record_next(&fields, &field);) {
        char *value = must_copy(field.value);

        if (reader_equals(field.name, "variable"))
            string_list_add(&launch->variables, value);
        for (size_t i = 0; i < COUNT_OF(flags); i++)
            if (reader_equals(field.name, flags[i].name))
                add_value(launch, &flags[i], value);
        free(value);
    }
    record_close(&record);
    return status;
}

void launch_free(struct launch *launch)
{
    string_list_free(&launch->flags.allow);
    string_list_free(&launch->flags.allow_files);
    string_list_free(&launch->variables);
    string_list_free(&launch->owned);
    *launch = (struct launch){0};
}

#include "base/process.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_MAX (64 * MIB)
#define STREAM_COUNT 3

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS declares it nowhere */

static bool spawn(const struct string_list *words, FILE *files[STREAM_COUNT], pid_t *child)
{
    char **argv = must_allocate(words->count + 1, sizeof *argv);
    posix_spawn_file_actions_t actions;

    memcpy(argv, words->items, words->count * sizeof *argv);
    int result = posix_spawn_file_actions_init(&actions);
    if (result == 0) {
        for (int fd = 0; fd < STREAM_COUNT && result == 0; fd++)
            if (files[fd])
                result = posix_spawn_file_actions_adddup2(&actions, fileno(files[fd]), fd);
        if (result == 0)
            result = posix_spawnp(child, words->items[0], &actions, NULL, argv, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    free(argv);
    errno = result;
    return result == 0;
}

static int wait_for(pid_t child)
{
    void (*on_interrupt)(int) = signal(SIGINT, SIG_IGN);
    int status = 0;
    pid_t ended;

    do
        ended = waitpid(child, &status, 0);
    while (ended < 0 && errno == EINTR);
    signal(SIGINT, on_interrupt);
    if (ended < 0)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static bool rewound(FILE *file)
{
    return lseek(fileno(file), 0, SEEK_SET) == 0;
}

static bool collect(FILE *file, struct buffer *out, struct error *error)
{
    if (file && !rewound(file))
        return error_set_errno(error, "cannot read a program's output");
    return !file || file_read_fd(fileno(file), "a program's output", OUTPUT_MAX, out, error);
}

/* Streams go through unnamed files, which unlike pipes cannot fill up while we wait. */
int process_run(const struct string_list *words, struct process_streams streams, struct error *error)
{
    const struct buffer *wanted[STREAM_COUNT] = {streams.input, streams.output, streams.errors};
    FILE *files[STREAM_COUNT] = {0};
    bool ready = fflush(NULL) == 0;
    pid_t child;

    for (int fd = 0; fd < STREAM_COUNT && ready; fd++)
        ready = !wanted[fd] || (files[fd] = tmpfile());
    if (ready && files[0])
        ready = file_write_all(fileno(files[0]), buffer_reader(streams.input)) && rewound(files[0]);

    int status = ready && spawn(words, files, &child) ? wait_for(child) : -1;
    if (status < 0)
        error_set_errno(error, "cannot run %s", words->items[0]);
    else if (!collect(files[1], streams.output, error) || !collect(files[2], streams.errors, error))
        status = -1;
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        if (files[fd])
            fclose(files[fd]);
    return status;
}

void process_search_path(struct string_list *folders)
{
    const char *variable = getenv("PATH");
    struct reader rest = reader_of_text(variable ? variable : ""), field;

    while (reader_field(&rest, ':', &field)) {
        char *folder = must_copy(field);

        string_list_add(folders, folder[0] ? folder : ".");
        free(folder);
    }
}

bool process_is_installed(const char *program)
{
    struct string_list folders = {0};
    bool found = false;

    process_search_path(&folders);
    for (size_t i = 0; i < folders.count && !found; i++) {
        char *path = must_format("%s/%s", folders.items[i], program);

        found = access(path, X_OK) == 0;
        free(path);
    }
    string_list_free(&folders);
    return found;
}

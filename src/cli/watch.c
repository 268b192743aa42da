#include "base/escape.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/questions.h"
#include "state/control.h"
#include "state/logreader.h"

#include <ctype.h>
#include <errno.h>
#include <ev.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* A workload could withdraw a harmless question just as its key is pressed, and have the key answer the next one.
 * So keys do nothing for this long after a question leaves the screen unanswered. */
#define SWAP_GUARD_SECONDS 1.0
#define END_OF_INPUT '\4'

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct watch {
    struct project project;
    bool json, greeted;
    struct console console;
    struct questions questions;
    struct buffer input, out;
    ev_io gate, keys;
    ev_signal signals[COUNT_OF(stop_signals)];
    ev_tstamp deaf_until;
    bool failed;
    struct error error;
};

static void redraw(struct watch *watch)
{
    const struct palette *palette = watch->console.palette;

    buffer_clear(&watch->out);
    if (watch->questions.count > 0)
        questions_prompt(&watch->questions, &watch->out, palette);
    else
        buffer_printf(&watch->out, "%sWatching %s. Press q to quit.%s ", palette->dim, watch->project.name,
                      palette->reset);
    console_prompt(&watch->console, &watch->out);
    if (fflush(stdout) != 0)
        watch->failed = !error_set_errno(&watch->error, "cannot write the output");
}

static bool take_greeting(struct watch *watch, struct reader line)
{
    json_t *reply = json_loadb((const char *)line.data, line.length, 0, NULL);
    const char *problem = json_string_value(json_object_get(reply, "error"));

    watch->greeted = json_is_true(json_object_get(reply, "ok"));
    if (!watch->greeted)
        error_set(&watch->error, "the gate cannot be watched: %s", problem ? problem : "its reply makes no sense");
    else if (!watch->console.takes_keys)
        fprintf(stderr, "snigate: watching %s, without answering `ask`\n", watch->project.name);
    json_decref(reply);
    return watch->greeted;
}

static bool take_question(struct watch *watch, struct reader line)
{
    const struct questions *questions = &watch->questions;
    bool was_asking = questions->count > 0;
    struct target shown = was_asking ? questions->items[0].target : (struct target){0};

    if (!questions_update(&watch->questions, line))
        return false;
    if (!was_asking && questions->count > 0) {
        console_drop_keys(&watch->console);
        fputs(watch->console.takes_keys ? "\a" : "", stdout);
    } else if (was_asking && (questions->count == 0 || !target_equal(&shown, &questions->items[0].target))) {
        watch->deaf_until = ev_time() + SWAP_GUARD_SECONDS;
    }
    return true;
}

static void take_line(struct watch *watch, struct reader line)
{
    buffer_clear(&watch->out);
    if (!watch->greeted)
        watch->failed = !take_greeting(watch, line);
    else if (watch->json)
        buffer_printf(&watch->out, "%.*s\n", READER_PRINTF(line));
    else if (!take_question(watch, line))
        logline_render(&watch->out, line, watch->console.palette);
    console_print(&watch->console, &watch->out);
}

static void end_turn(struct ev_loop *loop, struct watch *watch)
{
    if (!watch->failed)
        redraw(watch);
    if (watch->failed)
        ev_break(loop, EVBREAK_ALL);
}

static void on_gate(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct watch *watch = CONTAINER_OF(watcher, struct watch, gate);
    char bytes[LOG_LINE_MAX];
    ssize_t count = read(watcher->fd, bytes, sizeof bytes);

    if (count < 0 && errno == EINTR)
        return;
    if (count <= 0 || watch->input.length > MIB) {
        error_set(&watch->error, "the gate has stopped, or this terminal fell too far behind it");
        watch->failed = !error_fix(&watch->error, "see: snigate status");
    } else {
        buffer_add(&watch->input, bytes, (size_t)count);
        must_be_whole(&watch->input);
    }

    struct reader rest = buffer_reader(&watch->input), line;
    while (!watch->failed && reader_until(&rest, '\n', &line))
        take_line(watch, line);
    buffer_drop_front(&watch->input, watch->input.length - rest.length);
    end_turn(loop, watch);
}

static void answer(struct watch *watch, char key)
{
    struct string_list remarks = {0};
    struct buffer requests = {0};

    questions_answer(&watch->questions, key, &watch->project, &requests, &remarks);
    must_be_whole(&requests);
    if (!file_write_all(watch->gate.fd, buffer_reader(&requests)))
        watch->failed = !error_set_errno(&watch->error, "cannot answer the gate");
    buffer_clear(&watch->out);
    for (size_t i = 0; i < remarks.count; i++) {
        buffer_add_text(&watch->out, watch->console.palette->cyan);
        escape_display(&watch->out, reader_of_text(remarks.items[i]));
        buffer_printf(&watch->out, "%s\n", watch->console.palette->reset);
    }
    console_print(&watch->console, &watch->out);
    console_drop_keys(&watch->console);
    string_list_free(&remarks);
    buffer_free(&requests);
}

static void on_keys(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct watch *watch = CONTAINER_OF(watcher, struct watch, keys);
    unsigned char keys[64];

    /* The key that woke us may have been dropped since, and reading would then block. */
    if (poll(&(struct pollfd){watcher->fd, POLLIN, 0}, 1, 0) <= 0)
        return;
    ssize_t count = read(watcher->fd, keys, sizeof keys);
    if (count <= 0 || (count == 1 && (keys[0] == 'q' || keys[0] == END_OF_INPUT))) {
        ev_break(loop, EVBREAK_ALL);
        return;
    }
    /* Several bytes at once are pasted text or an arrow key, and no answer. */
    if (count == 1 && ev_time() >= watch->deaf_until)
        answer(watch, (char)tolower(keys[0]));
    end_turn(loop, watch);
}

static void on_signal(struct ev_loop *loop, UNUSED ev_signal *watcher, UNUSED int events)
{
    ev_break(loop, EVBREAK_ALL);
}

static void converse(struct watch *watch, struct ev_loop *loop, int fd)
{
    const char *request =
        watch->console.takes_keys ? "{\"command\":\"watch\",\"answers\":true}\n" : "{\"command\":\"watch\"}\n";

    if (!file_write_all(fd, reader_of_text(request))) {
        watch->failed = !error_set_errno(&watch->error, "cannot talk to the gate");
        return;
    }
    ev_io_init(&watch->gate, on_gate, fd, EV_READ);
    ev_io_start(loop, &watch->gate);
    ev_io_init(&watch->keys, on_keys, STDIN_FILENO, EV_READ);
    if (watch->console.takes_keys)
        ev_io_start(loop, &watch->keys);
    ev_run(loop, 0);
}

static bool watch_gate(struct watch *watch, int fd)
{
    /* macOS can wait on a terminal with select alone. */
    struct ev_loop *loop = ev_loop_new(EVBACKEND_SELECT);

    must_have_succeeded(loop != NULL);
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        ev_signal_init(&watch->signals[i], on_signal, stop_signals[i]);
        ev_signal_start(loop, &watch->signals[i]);
    }
    console_open(&watch->console, !watch->json);
    converse(watch, loop, fd);
    console_close(&watch->console);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        ev_signal_stop(loop, &watch->signals[i]);
    ev_loop_destroy(loop);
    questions_free(&watch->questions);
    buffer_free(&watch->input);
    buffer_free(&watch->out);
    return !watch->failed;
}

static int run(int argc, char **argv)
{
    struct watch watch = {0};
    const struct cli_option options[] = {{"json", .flag = &watch.json}, {0}};
    int fd;

    cli_parse(&command_watch, argc, argv, options, 0, 0);
    if (!project_find(&watch.project, NULL, &watch.error))
        return cli_fail(EXIT_USAGE, &watch.error);
    if (control_connect(&watch.project, &fd, &watch.error) != CONTROL_OK)
        return cli_fail(EXIT_REFUSED, &watch.error);
    bool watched = watch_gate(&watch, fd);
    close(fd);
    return watched ? EXIT_OK : cli_fail(EXIT_REFUSED, &watch.error);
}

const struct command command_watch = {
    .name = "watch",
    .usage = "[--json]",
    .summary = "show traffic live, and answer `ask` rules",
    .options = "  --json               one JSON object a line; answers nothing\n"
               "\nkeys, while a stream is held:\n"
               "  o                    allow it once\n"
               "  s                    allow that host and port until the gate stops\n"
               "  a                    always allow them, in the project's policy\n"
               "  n                    refuse it\n",
    .examples = "  snigate watch\n",
    .run = run,
};

/* The parts of the Linux sandbox.
 *
 *   snigate run ─┬─ the gate, outside
 *                └─ init, process 1 of the new namespaces ── the command, under Landlock and seccomp */
#pragma once

#include "base/relay.h"
#include "sandbox/sandbox.h"

#include <signal.h>
#include <sys/resource.h>

#define INIT_NAME "sandbox-init"

/* How a place looks from inside. */
enum view {
    VIEW_READ_ONLY,
    VIEW_WRITABLE,
    VIEW_HIDDEN,
    VIEW_FRESH,
};

struct layout_entry {
    const struct place *place;
    enum view view;
    mode_t type;  /* the place's, or that of what now stands there */
    bool mounted; /* needs a mount of its own, if it exists */
    bool stands_in;
    bool leads_on; /* something else is mounted below it */
    bool guarded;  /* that mount is all that keeps the command out */
};

struct stand_in {
    char *path;
    int fd;
};

/* The mounts that a plan needs: an entry for each place. */
struct layout {
    const struct access_plan *plan;
    struct layout_entry *entries;
    struct stand_in *stand_ins;
    size_t stand_in_count;
};

/* Puts stand-ins on disk. Release the layout even when this fails. */
MUST_USE bool layout_prepare(struct layout *layout, const struct access_plan *plan, struct error *error);
/* Removes the stand-ins that no other run needs. */
void layout_release(struct layout *layout);

/* Opens a path that holds no link, with O_PATH. */
MUST_USE int open_exactly(const char *path, int flags);
/* Arranges the caller's new mount namespace, and enters the working folder again. */
MUST_USE bool mounts_build(const struct layout *layout, struct error *error);
/* Makes `name` in `folder` read-only or hidden, in the arranged namespace. Leaves errno set on failure. */
MUST_USE bool mounts_cover(int folder, const char *name, enum view view);

/* A mount is lost when someone outside replaces the file under it, as editors and git do. The keeper puts it back. */
struct mount_keeper {
    const struct layout *layout;
    int *folders; /* for each entry, the folder that holds it, or -1 */
};

/* From here on, SIGIO says that mount_keeper_check is due. */
MUST_USE bool mount_keeper_start(struct mount_keeper *keeper, const struct layout *layout, struct error *error);
MUST_USE bool mount_keeper_check(const struct mount_keeper *keeper, struct error *error);
/* Once nothing else runs inside: gets rid of what should not have appeared, and says so on standard error. */
void mount_keeper_finish(const struct mount_keeper *keeper);

#define NETWORK_SOCKETS_MAX 4

struct network {
    struct gate_socket sockets[NETWORK_SOCKETS_MAX];
    size_t count;
    int decisions; /* from decisions_listen */
};

/* Leads all TCP and DNS in the caller's new network namespace to the sockets that it opens. */
MUST_USE bool network_build(struct network *network, struct error *error);

/* What hooks inside have decided. */
struct decisions {
    int fd;
    int64_t second;
    uint64_t count; /* in that second */
};

/* Inside. Returns -1 on failure. */
MUST_USE int decisions_listen(void);
/* Outside. Logs one; false if none waits. */
bool decisions_take(struct decisions *decisions, const struct sandbox *sandbox);

/* Listeners on the host's loopback, whose connections init carries to the sandbox's. */
struct publisher {
    struct published_listener {
        ev_io watcher;
        uint16_t inside;
    } listeners[2 * SANDBOX_PUBLISHED_MAX];
    size_t count, streams;
    struct relay_pool *pool;
};

/* Outside. Close the publisher even when this fails. */
MUST_USE bool publisher_listen(struct publisher *publisher, const struct sandbox *sandbox, struct error *error);
/* Inside. */
MUST_USE bool publisher_serve(struct publisher *publisher, struct ev_loop *loop, struct error *error);
/* Closes the listeners. `loop` is NULL if they were never served. */
void publisher_close(struct publisher *publisher, struct ev_loop *loop);

MUST_USE bool confine_check_kernel(struct error *error);
/* Restricts the calling process and its descendants for good. */
MUST_USE bool confine(const struct access_plan *plan, struct error *error);
/* The same for one that is confined already, and has no mounts of its own. */
MUST_USE bool confine_further(const struct access_plan *plan, bool keeps_network, struct error *error);
/* Like error_set_errno, for a step that needs privilege in the new namespaces. */
bool confine_refused(struct error *error, const char *step);

/* What `run` and init tell each other. */
struct message {
    enum message_kind {
        MESSAGE_NETWORK, /* from init, with the sockets */
        MESSAGE_START,   /* to init: the gate listens */
        MESSAGE_SIGNAL,  /* to init, with a signal's number */
        MESSAGE_STATUS,  /* from init, with what waitpid said of the command */
        MESSAGE_FAILED,  /* from init, with an error */
    } kind;
    int number;
    struct network network;
    struct error error;
};

MUST_USE bool message_send(int channel, const struct message *message);
/* Fails when the other side has gone. */
MUST_USE bool message_receive(int channel, struct message *message);

/* What init starts from. */
struct setup {
    const struct sandbox *sandbox;
    struct layout layout;
    struct publisher publisher;
    int channel;
    bool has_terminal; /* standard input is a terminal, on which the job is in the foreground */
    uid_t user;
    gid_t group;
    /* As the caller had them, for the command. */
    sigset_t signal_mask;
    struct rlimit open_files;
};

/* Every signal must be blocked. */
_Noreturn void init_run(struct setup *setup);
/* In init's child: confines itself and becomes the command. */
_Noreturn void command_execute(const struct setup *setup);
/* exec, or the exit that a shell would make of its failure. */
_Noreturn void command_become(char **command);

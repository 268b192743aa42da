#include "gate/spares.h"

#include "base/clock.h"
#include "base/hash.h"
#include "gate/core.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPARES_MAX 8
/* With one, the next client could come just before its replacement is ready. */
#define SPARES_A_HOST 2
/* Well under the time that servers give a client to say hello. */
#define SPARE_SECONDS 5.0
#define RECENT_SECONDS 30.0
/* A nearer host gains nothing that a person could feel. */
#define FAR_SECONDS 0.005

struct spare {
    struct list link;
    struct gate *gate;
    struct hostname name;
    struct dial dial;
    ev_io watcher; /* active once it is connected */
    ev_timer timer;
};

/* Returns its socket, or -1 if it had none yet. */
static int dissolve(struct spare *spare)
{
    int fd = spare->watcher.fd;

    dial_cancel(&spare->dial);
    ev_io_stop(spare->gate->loop, &spare->watcher);
    ev_timer_stop(spare->gate->loop, &spare->timer);
    list_remove(&spare->link);
    spare->gate->spares.count--;
    free(spare);
    return fd;
}

static void drop(struct spare *spare)
{
    int fd = dissolve(spare);

    file_close(&fd);
}

/* A TLS server has nothing to say before the hello, but goodbye. */
static void on_readable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    drop(CONTAINER_OF(watcher, struct spare, watcher));
}

static void on_expiry(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    drop(CONTAINER_OF(timer, struct spare, timer));
}

static void on_dialled(struct dial *dial, int fd)
{
    struct spare *spare = CONTAINER_OF(dial, struct spare, dial);

    if (fd < 0) {
        drop(spare);
        return;
    }
    ev_io_set(&spare->watcher, fd, EV_READ);
    ev_io_start(spare->gate->loop, &spare->watcher);
}

static void top_up(struct gate *gate, const struct hostname *name, const struct dial *model, size_t wanted)
{
    size_t held = 0;

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a spare leaves the list before it is freed */
    LIST_EACH (link, &gate->spares.all)
        held += hostname_equal(&CONTAINER_OF(link, struct spare, link)->name, name);
    for (; held < wanted && gate->spares.count < SPARES_MAX; held++) {
        struct spare *spare = calloc(1, sizeof *spare);

        if (!spare)
            return;
        spare->gate = gate;
        spare->name = *name;
        spare->dial = (struct dial){.addresses = {model->reached}, .count = 1, .port = model->port, .done = on_dialled};
        ev_io_init(&spare->watcher, on_readable, -1, EV_READ);
        ev_timer_init(&spare->timer, on_expiry, SPARE_SECONDS, 0);
        ev_timer_start(gate->loop, &spare->timer);
        list_append(&gate->spares.all, &spare->link);
        gate->spares.count++;
        dial_start(&spare->dial, gate->loop);
    }
}

/* Notes a use of the host, and says whether another came shortly before. */
static bool note_use(struct spares *spares, const struct hostname *name)
{
    uint64_t hash = hash_bytes(reader_of(name->text, name->length));
    double now = clock_seconds();
    size_t place = 0;

    while (place < SPARES_RECENT_HOSTS && spares->recent[place].hash != hash)
        place++;
    bool again = place < SPARES_RECENT_HOSTS && now - spares->recent[place].when < RECENT_SECONDS;
    if (place == SPARES_RECENT_HOSTS)
        place = spares->next_recent++ % SPARES_RECENT_HOSTS;
    spares->recent[place].hash = hash;
    spares->recent[place].when = now;
    return again;
}

void spares_note(struct gate *gate, const struct hostname *name, const struct dial *dial)
{
    if (dial->seconds >= FAR_SECONDS && note_use(&gate->spares, name))
        top_up(gate, name, dial, 1);
}

static bool serves(const struct spare *spare, const struct hostname *name, const struct dial *dial)
{
    if (!ev_is_active(&spare->watcher) || spare->dial.port != dial->port || !hostname_equal(&spare->name, name))
        return false;
    for (size_t i = 0; i < dial->count; i++)
        if (address_equal(&dial->addresses[i], &spare->dial.reached))
            return true;
    return false;
}

int spares_take(struct gate *gate, const struct hostname *name, struct dial *dial)
{
    LIST_EACH (link, &gate->spares.all) {
        struct spare *spare = CONTAINER_OF(link, struct spare, link);

        if (!serves(spare, name, dial))
            continue;
        dial->reached = spare->dial.reached;
        dial->seconds = spare->dial.seconds;

        int fd = dissolve(spare);
        if (dial->seconds >= FAR_SECONDS) {
            note_use(&gate->spares, name);
            top_up(gate, name, dial, SPARES_A_HOST);
        }
        return fd;
    }
    return -1;
}

void spares_drop(struct gate *gate)
{
    LIST_EACH (link, &gate->spares.all)
        drop(CONTAINER_OF(link, struct spare, link));
}

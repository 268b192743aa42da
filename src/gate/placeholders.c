#include "gate/placeholders.h"

#include "base/file.h"
#include "base/hash.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SLOTS (1U << 17)
#define PROBES 32
/* Then a line for each: its kind's letter, its address and its name. A later line overrides an earlier one. */
#define FILE_HEADER "version=1\n"
#define FILE_LINES_MAX (4 * PLACEHOLDERS_MAX)
#define FILE_SIZE_MAX (16 * MIB)

struct placeholder {
    struct list link;
    uint32_t slot;
    enum placeholder_kind kind;
    char name[];
};

static struct address address_of_slot(uint32_t slot)
{
    return (struct address){4, {198, (uint8_t)(18 + (slot >> 16)), (uint8_t)(slot >> 8), (uint8_t)slot}};
}

static uint32_t slot_of_address(const struct address *address)
{
    return (uint32_t)((address->bytes[1] & 1) << 16 | address->bytes[2] << 8 | address->bytes[3]);
}

/* 198.18.0/24 is the gate's own, and some programs shun addresses that end in 0 or 255. */
static bool is_assignable(uint32_t slot)
{
    return slot >= 256 && slot % 256 != 0 && slot % 256 != 255;
}

static void unlist(struct placeholders *placeholders, struct placeholder *placeholder)
{
    list_remove(&placeholder->link);
    placeholders->counts[placeholder->kind]--;
}

static void discard(struct placeholders *placeholders, struct placeholder *placeholder)
{
    unlist(placeholders, placeholder);
    placeholders->slots[placeholder->slot] = NULL;
    free(placeholder);
}

static void enlist(struct placeholders *placeholders, struct placeholder *placeholder, enum placeholder_kind kind)
{
    struct list *oldest = placeholders->by_use[kind].next;

    placeholder->kind = kind;
    list_append(&placeholders->by_use[kind], &placeholder->link);
    if (++placeholders->counts[kind] > PLACEHOLDERS_MAX)
        discard(placeholders, CONTAINER_OF(oldest, struct placeholder, link));
}

static struct placeholder *place(struct placeholders *placeholders, uint32_t slot, const struct hostname *name,
                                 enum placeholder_kind kind)
{
    struct placeholder *placeholder = malloc(sizeof *placeholder + name->length + 1);

    if (!placeholder)
        return NULL;
    if (placeholders->slots[slot])
        discard(placeholders, placeholders->slots[slot]);
    placeholder->slot = slot;
    memcpy(placeholder->name, name->text, (size_t)name->length + 1);
    enlist(placeholders, placeholder, kind);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): in a full list, the oldest is not the one just added */
    placeholders->slots[slot] = placeholder;
    return placeholder;
}

static void add_line(struct buffer *out, const struct placeholder *placeholder)
{
    struct address address = address_of_slot(placeholder->slot);

    buffer_printf(out, "%c %s %s\n", placeholder->kind == PLACEHOLDER_USABLE ? 'u' : 'r', address_format(&address).text,
                  placeholder->name);
}

/* A write that fails costs little, since a name's hash gives the same address again. The next one starts afresh. */
static void store(struct placeholders *placeholders, const struct placeholder *placeholder)
{
    bool afresh = placeholders->lines_stored >= FILE_LINES_MAX;
    struct buffer text = {0};

    if (placeholders->fd < 0)
        return;
    if (afresh) {
        buffer_add_text(&text, FILE_HEADER);
        for (size_t kind = 0; kind < COUNT_OF(placeholders->by_use); kind++)
            LIST_EACH (link, &placeholders->by_use[kind])
                add_line(&text, CONTAINER_OF(link, struct placeholder, link));
        placeholders->lines_stored = placeholders->counts[0] + placeholders->counts[1];
    } else {
        add_line(&text, placeholder);
        placeholders->lines_stored++;
    }
    if (text.failed || (afresh && ftruncate(placeholders->fd, 0) != 0) ||
        !file_write_all(placeholders->fd, buffer_reader(&text)))
        placeholders->lines_stored = FILE_LINES_MAX - PROBES;
    buffer_free(&text);
}

static void restore_line(struct placeholders *placeholders, struct reader line)
{
    enum placeholder_kind kind = reader_peek(&line) == 'u' ? PLACEHOLDER_USABLE : PLACEHOLDER_REFUSED;
    struct reader address_text;
    struct address address;
    struct hostname name;

    if (reader_skip(&line, 2) && reader_until(&line, ' ', &address_text) && address_parse(&address, address_text) &&
        address_is_placeholder(&address) && hostname_parse(&name, line))
        place(placeholders, slot_of_address(&address), &name, kind);
    placeholders->lines_stored++;
}

static void restore(struct placeholders *placeholders)
{
    struct buffer text = {0};
    struct error ignored;
    bool read = file_read_fd(placeholders->fd, "", FILE_SIZE_MAX, &text, &ignored);
    struct reader lines = buffer_reader(&text), line;
    bool known = read && reader_accept(&lines, FILE_HEADER);

    while (known && reader_until(&lines, '\n', &line))
        restore_line(placeholders, line);
    if (!known || !reader_done(&lines))
        placeholders->lines_stored = FILE_LINES_MAX;
    buffer_free(&text);
}

bool placeholders_open(struct placeholders *placeholders, const char *path)
{
    *placeholders = (struct placeholders){.slots = calloc(SLOTS, sizeof(struct placeholder *))};
    if (!placeholders->slots)
        return false;
    list_init(&placeholders->by_use[PLACEHOLDER_REFUSED]);
    list_init(&placeholders->by_use[PLACEHOLDER_USABLE]);
    placeholders->fd = path ? open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600) : -1;
    if (placeholders->fd >= 0)
        restore(placeholders);
    return true;
}

void placeholders_close(struct placeholders *placeholders)
{
    if (!placeholders->slots)
        return;
    for (size_t kind = 0; kind < COUNT_OF(placeholders->by_use); kind++)
        LIST_EACH (link, &placeholders->by_use[kind])
            free(CONTAINER_OF(link, struct placeholder, link));
    free((void *)placeholders->slots);
    file_close(&placeholders->fd);
}

/* The name's own slot; or else the first free one; or else one that a refused name holds; or else SLOTS. */
static uint32_t choose_slot(const struct placeholders *placeholders, const struct hostname *name)
{
    uint64_t hash = hash_bytes(reader_of(name->text, name->length));
    uint32_t first = (uint32_t)(hash ^ hash >> 32), vacant = SLOTS, expendable = SLOTS;

    /* The stride steps over the reserved block at once. */
    for (uint32_t probe = 0; probe < PROBES; probe++) {
        uint32_t slot = (first + probe * 257) % SLOTS;
        const struct placeholder *holder = placeholders->slots[slot];

        if (holder && strcmp(holder->name, name->text) == 0)
            return slot;
        if (!holder && vacant == SLOTS && is_assignable(slot))
            vacant = slot;
        if (holder && holder->kind == PLACEHOLDER_REFUSED)
            expendable = slot;
    }
    return vacant < SLOTS ? vacant : expendable;
}

bool placeholders_assign(struct placeholders *placeholders, const struct hostname *name, enum placeholder_kind kind,
                         struct address *address)
{
    uint32_t slot = choose_slot(placeholders, name);

    if (slot == SLOTS)
        return false;
    struct placeholder *placeholder = placeholders->slots[slot];
    bool known = placeholder && strcmp(placeholder->name, name->text) == 0;
    bool changed = !known || placeholder->kind != kind;
    if (known) {
        unlist(placeholders, placeholder);
        enlist(placeholders, placeholder, kind);
    } else {
        placeholder = place(placeholders, slot, name, kind);
    }
    if (placeholder && changed)
        store(placeholders, placeholder);
    *address = address_of_slot(slot);
    return placeholder != NULL;
}

bool placeholders_translate(const struct placeholders *placeholders, struct target *target)
{
    if (!address_is_placeholder(&target->address))
        return true;
    const struct placeholder *placeholder = placeholders->slots[slot_of_address(&target->address)];
    return placeholder && target_parse_host(target, reader_of_text(placeholder->name), target->port);
}

#include "wire/hello.h"

#include <stdlib.h>

#define RECORD_MAX (16 * KIB)
#define CLIENT_HELLO 1
#define EXTENSION_SERVER_NAME 0
#define EXTENSION_EARLY_DATA 42
#define NAME_TYPE_HOST 0

/* RFC 6066, section 3. */
static bool read_server_name(struct reader extension, struct target *target)
{
    struct reader list, host;
    uint8_t type;

    if (!reader_vector16(&extension, &list) || !reader_u8(&list, &type) || !reader_vector16(&list, &host))
        return false;
    /* A second name could be the one that the origin acts on. */
    return type == NAME_TYPE_HOST && reader_done(&list) && reader_done(&extension) &&
           target_parse_host(target, host, target->port);
}

static bool read_extensions(struct reader extensions, struct hello *hello)
{
    bool named = false;

    while (!reader_done(&extensions)) {
        struct reader extension;
        uint16_t type;

        if (!reader_u16(&extensions, &type) || !reader_vector16(&extensions, &extension))
            return false;
        if (type == EXTENSION_SERVER_NAME && (named || !read_server_name(extension, &hello->target)))
            return false;
        named |= type == EXTENSION_SERVER_NAME;
        hello->early_data |= type == EXTENSION_EARLY_DATA;
    }
    return true;
}

/* RFC 8446, section 4.1.2. */
static bool read_message(struct reader message, struct hello *hello)
{
    struct reader session, ciphers, compression, extensions;
    const size_t header_version_and_random = 4 + 2 + 32;

    *hello = (struct hello){.target.port = 443};
    if (!reader_skip(&message, header_version_and_random) || !reader_vector8(&message, &session) ||
        !reader_vector16(&message, &ciphers) || !reader_vector8(&message, &compression))
        return false;
    if (session.length > 32 || ciphers.length == 0 || ciphers.length % 2 != 0 || compression.length == 0)
        return false;
    /* Before TLS 1.3, the extensions may be left out altogether. */
    return reader_done(&message) ||
           (reader_vector16(&message, &extensions) && reader_done(&message) && read_extensions(extensions, hello));
}

/* RFC 8446, section 5.1: handshake records are never empty, and nothing comes between them. */
static enum wire_status read_record(struct reader *stream, struct reader *fragment)
{
    uint8_t type, major;
    uint16_t length;

    if (!reader_u8(stream, &type))
        return WIRE_INCOMPLETE;
    if (type != TLS_HANDSHAKE_RECORD)
        return WIRE_MALFORMED;
    if (!reader_u8(stream, &major))
        return WIRE_INCOMPLETE;
    if (major != 3)
        return WIRE_MALFORMED;
    if (!reader_skip(stream, 1) || !reader_u16(stream, &length))
        return WIRE_INCOMPLETE;
    if (length == 0 || length > RECORD_MAX)
        return WIRE_MALFORMED;
    return reader_take(stream, length, fragment) ? WIRE_OK : WIRE_INCOMPLETE;
}

/* Counts a fragment in, and says whether it completes the message. */
static enum wire_status gather(struct hello_progress *progress, struct reader fragment)
{
    struct reader header = reader_of(progress->header, sizeof progress->header);
    uint32_t length;
    uint8_t type;

    for (size_t i = progress->gathered; i < sizeof progress->header && i - progress->gathered < fragment.length; i++)
        progress->header[i] = fragment.data[i - progress->gathered];
    progress->gathered += fragment.length;
    if (!reader_u8(&header, &type) || type != CLIENT_HELLO || !reader_u24(&header, &length))
        return WIRE_MALFORMED;
    if (length > HELLO_MAX)
        return WIRE_TOO_LARGE;
    if (progress->gathered < sizeof progress->header + length)
        return WIRE_INCOMPLETE;
    /* What shares the last record would be a second message, which we did not judge. */
    return progress->gathered == sizeof progress->header + length ? WIRE_OK : WIRE_MALFORMED;
}

static enum wire_status read_joined(struct reader records, size_t length, struct hello *hello)
{
    uint8_t *message = malloc(length);
    struct reader fragment;

    if (!message)
        return WIRE_TOO_LARGE;
    size_t joined = 0;
    while (joined < length && read_record(&records, &fragment) == WIRE_OK) {
        size_t size = fragment.length;

        joined += reader_copy(&fragment, &message[joined], size) ? size : 0;
    }
    bool valid = read_message(reader_of(message, joined), hello);
    free(message);
    return valid ? WIRE_OK : WIRE_MALFORMED;
}

/* The message's header may already tell that the rest is not worth waiting for. */
static enum wire_status judge_unfinished(struct reader stream)
{
    struct hello_progress start = {0};
    struct reader header;

    if (stream.length >= HELLO_WIRE_MAX)
        return WIRE_TOO_LARGE;
    uint16_t length;
    if (!reader_skip(&stream, 3) || !reader_u16(&stream, &length) || length <= sizeof start.header ||
        !reader_take(&stream, sizeof start.header, &header))
        return WIRE_INCOMPLETE;
    enum wire_status status = gather(&start, header);
    return status == WIRE_OK ? WIRE_MALFORMED : status;
}

enum wire_status hello_read(struct hello_progress *progress, struct reader stream, struct hello *hello)
{
    struct reader rest = stream, fragment = {0};
    enum wire_status status = reader_skip(&rest, progress->walked) ? WIRE_INCOMPLETE : WIRE_MALFORMED;

    while (status == WIRE_INCOMPLETE) {
        status = read_record(&rest, &fragment);
        if (status != WIRE_OK)
            return status == WIRE_INCOMPLETE ? judge_unfinished(stream) : status;
        progress->walked = stream.length - rest.length;
        status = progress->walked > HELLO_WIRE_MAX ? WIRE_TOO_LARGE : gather(progress, fragment);
    }
    if (status != WIRE_OK)
        return status;
    if (fragment.length < progress->gathered)
        return read_joined(stream, progress->gathered, hello);
    return read_message(fragment, hello) ? WIRE_OK : WIRE_MALFORMED;
}

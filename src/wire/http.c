#include "wire/http.h"

#include <string.h>

/* What the fields say, before it is checked as a whole. */
struct facts {
    struct reader host;
    unsigned hosts, lengths, encodings;
    bool chunked, only_chunked, close, keep_alive, upgrade, to_websocket;
    bool lists_vital_field; /* under Connection */
};

/* RFC 9110, section 5.6.2. */
static bool is_token(uint8_t byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '0') < 10 ||
           (byte != 0 && strchr("-!#$%&'*+.^_`|~", byte));
}

static bool is_field_text(uint8_t byte)
{
    return byte == '\t' || (byte >= ' ' && byte != 0x7f);
}

static bool is_target_text(uint8_t byte)
{
    return byte > ' ' && byte != 0x7f;
}

static bool is_authority_text(uint8_t byte)
{
    return byte != '/' && byte != '?';
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

/* RFC 9112, section 5.1: space before the colon is an error in a request, and is taken out of a response. */
static bool read_field(struct reader line, bool strict, struct reader *name, struct reader *value)
{
    *name = reader_while(&line, is_token);
    if (!strict)
        reader_while(&line, is_blank);
    if (name->length == 0 || !reader_accept(&line, ":"))
        return false;
    *value = reader_trimmed(reader_while(&line, is_field_text));
    return reader_done(&line);
}

bool http_read_field(struct reader line, struct reader *name, struct reader *value)
{
    return read_field(line, true, name, value);
}

/* Some servers end lines with a bare LF. We write their heads anew, so that is safe to take from them. */
static bool next_line(struct reader *bytes, bool needs_cr, struct reader *line)
{
    return reader_until(bytes, '\n', line) && (reader_accept_suffix(line, "\r") || !needs_cr);
}

/* Finds the empty line, and splits the head there and after its first line. */
static enum wire_status find_head(size_t *searched, struct reader bytes, struct http_head *head)
{
    struct reader whole = reader_of(bytes.data, smaller_of(bytes.length, HTTP_HEAD_MAX)), rest = whole, line;
    bool more = reader_skip(&rest, *searched > 2 ? *searched - 2 : 0);

    *searched = whole.length;
    while (more && reader_until(&rest, '\n', &line)) {
        struct reader lines = reader_consumed(whole, rest);

        if (!reader_accept(&rest, "\r\n") && !reader_accept(&rest, "\n"))
            continue;
        *head = (struct http_head){.length = reader_consumed(whole, rest).length, .fields = lines};
        return WIRE_OK;
    }
    return bytes.length >= HTTP_HEAD_MAX ? WIRE_TOO_LARGE : WIRE_INCOMPLETE;
}

static bool read_connection(struct reader value, struct http_head *head, struct facts *facts)
{
    struct reader option;

    while (reader_field(&value, ',', &option)) {
        option = reader_trimmed(option);
        /* Dropping one of these as hop-by-hop would change the framing or the host. */
        if (reader_equals_nocase(option, "content-length") || reader_equals_nocase(option, "transfer-encoding") ||
            reader_equals_nocase(option, "host")) {
            facts->lists_vital_field = true;
            continue;
        }
        if (head->option_count == COUNT_OF(head->options))
            return false;
        head->options[head->option_count++] = option;
        facts->close |= reader_equals_nocase(option, "close");
        facts->keep_alive |= reader_equals_nocase(option, "keep-alive");
        facts->upgrade |= reader_equals_nocase(option, "upgrade");
    }
    return true;
}

static void read_encodings(struct reader value, struct facts *facts)
{
    struct reader coding;

    facts->only_chunked = ++facts->encodings == 1 && reader_equals_nocase(value, "chunked");
    while (reader_field(&value, ',', &coding))
        facts->chunked = reader_equals_nocase(reader_trimmed(coding), "chunked");
}

static bool note_field(struct reader name, struct reader value, struct http_head *head, struct facts *facts)
{
    if (reader_equals_nocase(name, "host")) {
        facts->host = value;
        facts->hosts++;
    } else if (reader_equals_nocase(name, "content-length")) {
        uint64_t earlier = head->content_length;

        return reader_decimal(value, INT64_MAX, &head->content_length) &&
               (++facts->lengths == 1 || earlier == head->content_length);
    } else if (reader_equals_nocase(name, "transfer-encoding")) {
        read_encodings(value, facts);
    } else if (reader_equals_nocase(name, "connection") || reader_equals_nocase(name, "proxy-connection")) {
        return read_connection(value, head, facts);
    } else if (reader_equals_nocase(name, "upgrade")) {
        facts->to_websocket = reader_equals_nocase(value, "websocket");
    }
    return true;
}

static bool read_fields(struct http_head *head, bool strict, struct facts *facts)
{
    struct reader fields = head->fields, line, name, value;

    while (!reader_done(&fields))
        if (!next_line(&fields, strict, &line) || !read_field(line, strict, &name, &value) ||
            !note_field(name, value, head, facts))
            return false;
    head->closes = facts->close || (head->is_1_0 && !facts->keep_alive);
    head->websocket = facts->upgrade && facts->to_websocket && !head->is_1_0;
    head->framing = facts->chunked ? HTTP_BODY_CHUNKED : HTTP_BODY_LENGTH;
    /* RFC 9112, section 6.1. */
    return facts->encodings == 0 || (facts->lengths == 0 && !head->is_1_0);
}

static bool read_version(struct reader *line, bool *is_1_0)
{
    *is_1_0 = reader_accept(line, "HTTP/1.0");
    return *is_1_0 || reader_accept(line, "HTTP/1.1");
}

/* RFC 9112, section 3.2. */
static bool read_target(struct reader text, struct http_request *request)
{
    struct reader scheme;

    request->path = text;
    if (reader_equals(request->method, "CONNECT")) {
        request->form = HTTP_FORM_CONNECT;
        request->authority = text;
        return target_parse(&request->target, text, 0) && request->target.port != 0;
    }
    if (reader_peek(&text) == '/' || (reader_equals(text, "*") && reader_equals(request->method, "OPTIONS"))) {
        request->form = HTTP_FORM_ORIGIN;
        return true;
    }
    if (!reader_take(&text, strlen("http://"), &scheme) || !reader_equals_nocase(scheme, "http://"))
        return false;
    request->form = HTTP_FORM_ABSOLUTE;
    request->authority = reader_while(&text, is_authority_text);
    request->path = text;
    return target_parse(&request->target, request->authority, 80);
}

static bool read_request_line(struct reader line, struct http_request *request)
{
    request->method = reader_while(&line, is_token);
    if (request->method.length == 0 || !reader_accept(&line, " "))
        return false;
    struct reader target = reader_while(&line, is_target_text);
    return reader_accept(&line, " ") && read_version(&line, &request->head.is_1_0) && reader_done(&line) &&
           read_target(target, request);
}

/* Tells another protocol from a slow request, so that it is refused at once. The first `seen` bytes passed before. */
static bool could_start_request(struct reader bytes, size_t seen, struct http_request *request)
{
    struct reader rest = bytes, line;

    if (!reader_done(&bytes) && !is_token(bytes.data[0]))
        return false;
    /* Past a line or so, the full reading will tell; looking again at every byte would cost quadratic time. */
    if (seen > 256)
        return true;
    if (reader_contains(bytes, '\n'))
        return next_line(&rest, true, &line) && read_request_line(line, request);
    reader_while(&rest, is_field_text);
    return reader_done(&rest) || reader_equals(rest, "\r");
}

static bool read_host(const struct facts *facts, struct http_request *request)
{
    if (facts->hosts > 1)
        return false;
    if (request->form != HTTP_FORM_ORIGIN)
        return true;
    request->authority = facts->host;
    bool valid = facts->host.length > 0 ? target_parse(&request->target, facts->host, 80)
                                        : facts->hosts == 1 || request->head.is_1_0;
    /* Only port 80 is redirected as plain HTTP, whatever port the field claims. */
    request->target.port = 80;
    return valid;
}

enum wire_status http_read_request(size_t *searched, struct reader bytes, struct http_request *request)
{
    struct http_head *head = &request->head;
    struct facts facts = {0};
    size_t seen = *searched;

    /* RFC 9112, section 2.2: some clients send an empty line after a body. */
    size_t skipped = reader_accept(&bytes, "\r\n") ? 2 : 0;
    if (skipped == 0 && reader_equals(bytes, "\r"))
        return WIRE_INCOMPLETE;
    *request = (struct http_request){0};
    enum wire_status status = find_head(searched, bytes, head);
    if (status != WIRE_OK)
        return could_start_request(bytes, seen, request) ? status : WIRE_MALFORMED;

    bool ends_with_crlf = head->length == head->fields.length + 2;
    head->length += skipped;
    if (!ends_with_crlf || !next_line(&head->fields, true, &head->first_line) ||
        !read_request_line(head->first_line, request) || !read_fields(head, true, &facts) ||
        !read_host(&facts, request) || facts.lengths > 1 || facts.lists_vital_field ||
        (facts.encodings > 0 && !facts.only_chunked))
        return WIRE_MALFORMED;
    bool has_body = head->framing == HTTP_BODY_CHUNKED || head->content_length > 0;
    /* RFC 9112, section 9.3: a proxy keeps no HTTP/1.0 client. */
    head->closes |= head->is_1_0 && request->form == HTTP_FORM_ABSOLUTE;
    /* RFC 6455, section 4.1. */
    head->websocket = head->websocket && !has_body && reader_equals(request->method, "GET");
    return request->form == HTTP_FORM_CONNECT && has_body ? WIRE_MALFORMED : WIRE_OK;
}

static bool read_status_line(struct reader line, struct http_response *response)
{
    struct reader digits;
    uint64_t status;

    if (!read_version(&line, &response->head.is_1_0) || !reader_accept(&line, " ") || !reader_take(&line, 3, &digits) ||
        !reader_decimal(digits, 999, &status) || status < 100 || (!reader_done(&line) && !reader_accept(&line, " ")))
        return false;
    response->status = (unsigned)status;
    reader_while(&line, is_field_text);
    return reader_done(&line);
}

enum wire_status http_read_status(size_t *searched, struct reader bytes, struct http_response *response)
{
    struct http_head *head = &response->head;

    if (bytes.length > 0 && memcmp(bytes.data, "HTTP/1.", smaller_of(bytes.length, strlen("HTTP/1."))) != 0)
        return WIRE_MALFORMED;
    enum wire_status status = find_head(searched, bytes, head);
    if (status != WIRE_OK)
        return status;
    bool valid = next_line(&head->fields, false, &head->first_line) && read_status_line(head->first_line, response);
    return valid ? WIRE_OK : WIRE_MALFORMED;
}

enum wire_status http_read_response(size_t *searched, struct reader bytes, struct http_response *response)
{
    struct http_head *head = &response->head;
    struct facts facts = {0};
    enum wire_status status = http_read_status(searched, bytes, response);

    if (status != WIRE_OK)
        return status;
    if (!read_fields(head, false, &facts))
        return WIRE_MALFORMED;
    /* RFC 9112, section 6.3. */
    if (response->status < 200 || response->status == 204 || response->status == 304) {
        head->framing = HTTP_BODY_LENGTH;
        head->content_length = 0;
    } else if (!facts.chunked && facts.lengths == 0) {
        head->framing = HTTP_BODY_UNTIL_CLOSE;
    }
    return WIRE_OK;
}

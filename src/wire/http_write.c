#include "wire/http.h"

#include <strings.h>

/* RFC 9110, section 7.6.1. Transfer-Encoding stays, since bodies pass as they are. */
static bool is_hop_by_hop(const struct http_head *head, struct reader name)
{
    static const char *const names[] = {"connection", "proxy-connection",    "keep-alive",        "te",
                                        "upgrade",    "proxy-authorization", "proxy-authenticate"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (reader_equals_nocase(name, names[i]))
            return true;
    for (size_t i = 0; i < head->option_count; i++)
        if (head->options[i].length == name.length &&
            strncasecmp((const char *)head->options[i].data, (const char *)name.data, name.length) == 0)
            return true;
    return false;
}

static void write_fields(struct buffer *out, const struct http_head *head, bool without_host)
{
    struct reader fields = head->fields, line, name;

    while (reader_until(&fields, '\n', &line)) {
        if (!reader_until(&line, ':', &name))
            continue;
        name = reader_trimmed(name);
        if (is_hop_by_hop(head, name) || (without_host && reader_equals_nocase(name, "host")))
            continue;
        reader_accept_suffix(&line, "\r");
        buffer_add_reader(out, name);
        buffer_add_byte(out, ':');
        buffer_add_reader(out, line);
        buffer_add_text(out, "\r\n");
    }
    /* The two connections end together, so each hop is told what the other was. */
    if (head->websocket)
        buffer_add_text(out, "Upgrade: websocket\r\nConnection: Upgrade\r\n");
    else if (head->closes)
        buffer_add_text(out, "Connection: close\r\n");
    else if (head->is_1_0)
        buffer_add_text(out, "Connection: keep-alive\r\n");
    buffer_add_text(out, "\r\n");
}

void http_write_request(struct buffer *out, const struct http_request *request, const char *proxy_fields)
{
    /* RFC 9112, section 3.2.4. */
    bool whole_server =
        reader_equals(request->path, "*") || (request->path.length == 0 && reader_equals(request->method, "OPTIONS"));

    buffer_add_reader(out, request->method);
    buffer_add_byte(out, ' ');
    if (proxy_fields) {
        /* From the judged target, and not from the client's spelling of it. */
        struct target_text authority = target_format(&request->target);
        struct reader text = reader_of_text(authority.text);

        reader_accept_suffix(&text, ":80");
        buffer_add_text(out, "http://");
        buffer_add_reader(out, text);
    }
    if (!whole_server && reader_peek(&request->path) != '/')
        buffer_add_byte(out, '/');
    if (!whole_server)
        buffer_add_reader(out, request->path);
    else if (!proxy_fields)
        buffer_add_byte(out, '*');
    buffer_add_text(out, request->head.is_1_0 ? " HTTP/1.0\r\nHost: " : " HTTP/1.1\r\nHost: ");
    buffer_add_reader(out, request->authority);
    buffer_add_text(out, "\r\n");
    buffer_add_text(out, proxy_fields ? proxy_fields : "");
    write_fields(out, &request->head, true);
}

void http_write_response(struct buffer *out, const struct http_response *response)
{
    buffer_add_reader(out, response->head.first_line);
    buffer_add_text(out, "\r\n");
    write_fields(out, &response->head, false);
}

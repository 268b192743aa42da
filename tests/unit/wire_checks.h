/* What must hold of the network's parsers, whatever the bytes. The property tests and the fuzz targets share these.
 * Each returns whether the parser accepted its input. */
#pragma once

#include "base/escape.h"
#include "wire/dns.h"
#include "wire/hello.h"
#include "wire/http_body.h"
#include "wire/socks.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) require(condition, #condition)

static inline void require(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "does not hold: %s\n", condition);
        abort();
    }
}

/* How many bytes arrive at a time, when the input comes in pieces. */
static inline size_t piece_size(struct reader input)
{
    return 1 + input.length % 7 + input.length / 64;
}

/* A target reads back from its own text, which needs no escaping anywhere. */
static inline void check_target(const struct target *target)
{
    struct target_text host = target_format_host(target);
    struct target again;

    REQUIRE(host.text[strspn(host.text, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")] == '\0');
    REQUIRE(!target_is_name(target) || !target_is_address(target));
    if (host.text[0] && target->port) {
        REQUIRE(target_parse(&again, reader_of_text(target_format(target).text), 0));
        REQUIRE(target_same_host(target, &again) && target->port == again.port);
    }
}

static inline bool check_hello(struct reader input, struct hello *whole)
{
    enum wire_status status = hello_read(&(struct hello_progress){0}, input, whole), in_pieces = WIRE_INCOMPLETE;
    struct hello_progress progress = {0};
    struct hello hello;

    for (size_t length = 0; in_pieces == WIRE_INCOMPLETE && length < input.length;) {
        length = smaller_of(length + piece_size(input), input.length);
        in_pieces = hello_read(&progress, reader_of(input.data, length), &hello);
    }
    REQUIRE((status == WIRE_OK) == (in_pieces == WIRE_OK));
    if (status != WIRE_OK)
        return false;
    REQUIRE(target_same_host(&whole->target, &hello.target) && whole->early_data == hello.early_data);
    check_target(&whole->target);
    return true;
}

/* A body ends at the same byte however it is cut. */
static inline void check_body(const struct http_head *head, struct reader input)
{
    struct http_body whole = http_body_of(head), cut = whole;
    struct reader rest = input;
    enum wire_status status = http_body_read(&whole, &rest), in_pieces = WIRE_INCOMPLETE;
    size_t consumed = 0, length = 0;

    do {
        length = smaller_of(length + piece_size(input), input.length);

        struct reader piece = reader_of(&input.data[consumed], length - consumed);
        in_pieces = http_body_read(&cut, &piece);
        consumed = length - piece.length;
    } while (in_pieces == WIRE_INCOMPLETE && length < input.length);
    REQUIRE((status == WIRE_OK) == (in_pieces == WIRE_OK));
    REQUIRE(status != WIRE_OK || consumed == input.length - rest.length);
}

/* What we pass on means what we judged: the same host, and the same framing. */
static inline void check_rewritten(const struct http_request *request, const char *proxy_fields)
{
    struct buffer out = {0};
    struct http_request again;

    http_write_request(&out, request, proxy_fields);
    if (out.length <= HTTP_HEAD_MAX) {
        REQUIRE(http_read_request(&(size_t){0}, buffer_reader(&out), &again) == WIRE_OK);
        REQUIRE(again.head.length == out.length && target_same_host(&request->target, &again.target));
        REQUIRE(again.head.framing == request->head.framing);
        REQUIRE(again.head.content_length == request->head.content_length);
    }
    buffer_free(&out);
}

static inline bool check_request(struct reader input)
{
    struct http_request request, cut;
    enum wire_status status = http_read_request(&(size_t){0}, input, &request), in_pieces = WIRE_INCOMPLETE;

    for (size_t length = 0, searched = 0; in_pieces == WIRE_INCOMPLETE && length < input.length;) {
        length = smaller_of(length + piece_size(input), input.length);
        in_pieces = http_read_request(&searched, reader_of(input.data, length), &cut);
    }
    REQUIRE((status == WIRE_OK) == (in_pieces == WIRE_OK));
    if (status != WIRE_OK)
        return false;
    REQUIRE(cut.head.length == request.head.length && target_same_host(&cut.target, &request.target));
    check_target(&request.target);
    if (request.form != HTTP_FORM_CONNECT && target_format_host(&request.target).text[0]) {
        check_rewritten(&request, NULL);
        check_rewritten(&request, "");
    }
    REQUIRE(reader_skip(&input, request.head.length));
    check_body(&request.head, input);
    return true;
}

static inline bool check_response(struct reader input)
{
    struct http_response response, again;
    struct buffer out = {0};
    enum wire_status as_tunnel = http_read_status(&(size_t){0}, input, &again);

    if (http_read_response(&(size_t){0}, input, &response) != WIRE_OK)
        return false;
    REQUIRE(as_tunnel == WIRE_OK && again.status == response.status && again.head.length == response.head.length);
    http_write_response(&out, &response);
    if (out.length <= HTTP_HEAD_MAX) {
        REQUIRE(http_read_response(&(size_t){0}, buffer_reader(&out), &again) == WIRE_OK);
        REQUIRE(again.head.length == out.length && again.head.framing == response.head.framing);
        REQUIRE(again.head.content_length == response.head.content_length);
    }
    buffer_free(&out);
    REQUIRE(reader_skip(&input, response.head.length));
    check_body(&response.head, input);
    return true;
}

static inline bool check_socks(struct reader input)
{
    struct target target;
    enum socks_reply objection;
    bool acceptable;

    if (socks_read_greeting(&input, &acceptable) != WIRE_OK)
        return false;

    struct reader rest = input;
    if (socks_read_request(&rest, &target, &objection) != WIRE_OK) {
        REQUIRE(rest.length == input.length);
        return false;
    }
    check_target(&target);
    struct reader shorter = reader_of(input.data, input.length - rest.length - 1);
    REQUIRE(socks_read_request(&shorter, &target, &objection) == WIRE_INCOMPLETE);
    return true;
}

/* A reply fits what the client takes, and is never itself answered. */
static inline bool check_dns(struct reader input)
{
    struct address addresses[16];
    struct dns_query query, again;
    struct buffer reply = {0};

    if (!dns_read_query(input, &query))
        return false;
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        addresses[i] = (struct address){.length = i < 2 ? 4 : 16};
    dns_write_reply(&reply, &query, query.problem, addresses, query.problem == DNS_OK ? COUNT_OF(addresses) : 0, 5);
    REQUIRE(reply.length <= query.reply_most && memcmp(reply.data, input.data, 2) == 0);
    REQUIRE(!dns_read_query(buffer_reader(&reply), &again));
    buffer_clear(&reply);
    dns_write_passed_reply(&reply, &query, input, query.reply_most);
    REQUIRE(reply.length <= query.reply_most);
    buffer_free(&reply);
    if (query.problem == DNS_OK)
        check_target(&(struct target){.name = query.name, .port = 53});
    return query.problem == DNS_OK;
}

/* Any bytes stay text, and make a valid JSON string. */
static inline bool check_text(struct reader input)
{
    struct buffer shown = {0}, quoted = {0};
    struct target target;
    struct range range;

    escape_display(&shown, input);
    for (size_t i = 0; i < shown.length; i++)
        REQUIRE((uint8_t)shown.data[i] >= ' ' && shown.data[i] != 0x7f);
    escape_json(&quoted, input);

    json_t *string = json_loadb(quoted.data, quoted.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    REQUIRE(json_is_string(string));
    json_decref(string);
    buffer_free(&shown);
    buffer_free(&quoted);
    if (range_parse(&range, input))
        REQUIRE(range_contains(&range, &range.base));
    if (!target_parse(&target, input, 443))
        return false;
    check_target(&target);
    return true;
}

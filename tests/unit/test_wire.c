/* Seeded property tests: well-formed messages, and damaged copies of them. */
#include "openssl_hello.h"

#include <setjmp.h>

#include <cmocka.h>

#define ROUNDS 20000

static unsigned below(unsigned short seed[3], size_t bound)
{
    return (unsigned)((size_t)nrand48(seed) % bound);
}

static void damage(unsigned short seed[3], struct buffer *message)
{
    static const char telling[] = "\r\n\0 :.,;0\"\x01\xff";
    size_t place = below(seed, message->length);

    switch (below(seed, 4)) {
    case 0:
        message->data[place] = (char)(message->data[place] ^ 1 << below(seed, 8));
        break;
    case 1:
        message->data[place] = telling[below(seed, sizeof telling)];
        break;
    case 2:
        buffer_add_byte(message, 0);
        memmove(&message->data[place + 1], &message->data[place], message->length - place - 1);
        break;
    default:
        memmove(&message->data[place], &message->data[place + 1], message->length - place - 1);
        buffer_truncate(message, message->length - 1);
    }
}

/* Every sample is accepted, and of the damaged ones some are and some are not. */
static void hold_under_damage(bool (*check)(struct reader), const struct reader *samples, size_t count)
{
    unsigned short seed[3] = {1, 2, 3};
    struct buffer message = {0};
    unsigned accepted = 0;

    for (size_t i = 0; i < count; i++)
        assert_true(check(samples[i]));
    for (unsigned round = 0; round < ROUNDS; round++) {
        buffer_clear(&message);
        buffer_add_reader(&message, samples[round % count]);
        for (unsigned hits = 1 + below(seed, 3); hits > 0; hits--)
            damage(seed, &message);
        accepted += check(buffer_reader(&message));
    }
    assert_in_range(accepted, ROUNDS / 100, ROUNDS * 99 / 100);
    buffer_free(&message);
}

/* A hello from OpenSSL's client, in records of at most `record_size` bytes. */
static struct reader make_hello(struct buffer *out, const char *name, int version, size_t record_size)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = SSL_new(context);
    BIO *sent = BIO_new(BIO_s_mem());
    struct reader fragment;
    char *data;

    SSL_set_max_proto_version(ssl, version);
    SSL_set_tlsext_host_name(ssl, name);
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), sent);
    SSL_connect(ssl);

    size_t length = (size_t)BIO_get_mem_data(sent, &data);
    struct reader message = reader_of(data, length);
    assert_true(reader_skip(&message, 5));
    while (message.length > 0 && reader_take(&message, smaller_of(record_size, message.length), &fragment)) {
        buffer_add(out, (uint8_t[]){22, 3, 1, (uint8_t)(fragment.length >> 8), (uint8_t)fragment.length}, 5);
        buffer_add_reader(out, fragment);
    }
    SSL_free(ssl);
    SSL_CTX_free(context);
    return buffer_reader(out);
}

static void hellos_agree_with_openssl(UNUSED void **state)
{
    struct buffer hellos[5] = {0};
    const struct reader samples[] = {
        make_hello(&hellos[0], "api.example.com", TLS1_3_VERSION, 16384),
        make_hello(&hellos[1], "API.Example.org.", TLS1_2_VERSION, 16384),
        make_hello(&hellos[2], "192.0.2.1", TLS1_3_VERSION, 100),
        make_hello(&hellos[3], NULL, TLS1_2_VERSION, 16384),
        make_hello(&hellos[4], "a.example.net", TLS1_2_VERSION, 9),
    };

    hold_under_damage(check_hello_against_openssl, samples, COUNT_OF(samples));
    for (size_t i = 0; i < COUNT_OF(hellos); i++)
        buffer_free(&hellos[i]);
}

/* clang-format off */
#define BYTES(literal) {(const uint8_t *)(literal), sizeof(literal) - 1}
/* clang-format on */

static void requests_keep_their_host_and_framing(UNUSED void **state)
{
    static const struct reader samples[] = {
        BYTES("GET /a?b HTTP/1.1\r\nHost: a.example.com\r\nConnection: close, X-Hop\r\nX-Hop: 1\r\n\r\n"),
        BYTES("\r\nPOST http://[2001:db8::1]:81?q HTTP/1.0\r\nContent-Length: 3\r\n\r\nabcGET"),
        BYTES("PUT / HTTP/1.1\r\nHost: b.example\r\nTransfer-Encoding: chunked\r\n\r\n"
              "3;a=\"b\"\r\nabc\r\n0\r\nX: y\r\n\r\n"),
        BYTES("CONNECT a.example.com:443 HTTP/1.1\r\n\r\n"),
        BYTES("OPTIONS * HTTP/1.1\r\nHost: c.example\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"),
    };

    hold_under_damage(check_request, samples, COUNT_OF(samples));
}

static void responses_keep_their_framing(UNUSED void **state)
{
    static const struct reader samples[] = {
        BYTES("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nKeep-Alive: timeout=5\r\n\r\nhi"),
        BYTES("HTTP/1.1 200\r\nTransfer-Encoding: gzip, chunked\r\n\r\nA\r\n0123456789\r\n0\r\n\r\n"),
        BYTES("HTTP/1.0 404 Not Found\nServer: old\n\nto the close"),
    };

    hold_under_damage(check_response, samples, COUNT_OF(samples));
}

static void socks_requests_are_whole_or_untouched(UNUSED void **state)
{
    static const struct reader samples[] = {
        BYTES("\5\1\0\5\1\0\3\11a.example\1\273"),
        BYTES("\5\2\2\0\5\1\0\1\300\0\2\1\0\120rest"),
        BYTES("\5\1\0\5\3\0\4\40\1\15\270\0\0\0\0\0\0\0\0\0\0\0\1\0\0"),
    };

    hold_under_damage(check_socks, samples, COUNT_OF(samples));
}

static void dns_replies_fit(UNUSED void **state)
{
    static const struct reader samples[] = {
        BYTES("id\1\0\0\1\0\0\0\0\0\0\3API\7example\3com\0\0\1\0\1"),
        BYTES("id\1\40\0\1\0\0\0\0\0\1\1a\7example\0\0\34\0\1\0\0\51\20\0\0\0\0\0\0\0"),
    };

    hold_under_damage(check_dns, samples, COUNT_OF(samples));
}

static void targets_read_back_and_text_stays_text(UNUSED void **state)
{
    static const struct reader samples[] = {
        BYTES("Api.Example.COM.:8443"),
        BYTES("[2001:db8::1]:22"),
        BYTES("192.0.2.10"),
        BYTES("::ffff:10.0.0.1"),
    };

    hold_under_damage(check_text, samples, COUNT_OF(samples));
}

static void what_a_resolver_takes_for_an_address_is_no_name(UNUSED void **state)
{
    static const char *const texts[] = {"2130706433", "0x7f.1",   "127.1", "0177.0.0.1",
                                        "0x7f000001", "1.2.3.4.", "a..b"};
    struct target target;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(target_parse(&target, reader_of_text(texts[i]), 443));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hellos_agree_with_openssl),
        cmocka_unit_test(requests_keep_their_host_and_framing),
        cmocka_unit_test(responses_keep_their_framing),
        cmocka_unit_test(socks_requests_are_whole_or_untouched),
        cmocka_unit_test(dns_replies_fit),
        cmocka_unit_test(targets_read_back_and_text_stays_text),
        cmocka_unit_test(what_a_resolver_takes_for_an_address_is_no_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

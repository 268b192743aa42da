/* Asks OpenSSL's server which name a hello carries. */
#pragma once

#include "wire_checks.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

struct openssl_view {
    bool parsed, named;
    char name[512];
};

static inline int note_server_name(SSL *ssl, UNUSED int *alert, void *context)
{
    struct openssl_view *view = context;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);

    view->parsed = true;
    view->named = name != NULL;
    snprintf(view->name, sizeof view->name, "%s", name ? name : "");
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* Where we accept a hello and OpenSSL reads it too, the names agree. Returns whether both read it. */
static inline bool check_hello_against_openssl(struct reader input)
{
    static SSL_CTX *context;
    static struct openssl_view view;
    struct target theirs = {0};
    struct hello ours;

    if (!check_hello(input, &ours))
        return false;
    if (!context) {
        context = SSL_CTX_new(TLS_server_method());
        SSL_CTX_set_security_level(context, 0);
        SSL_CTX_set_tlsext_servername_callback(context, note_server_name);
        SSL_CTX_set_tlsext_servername_arg(context, &view);
    }
    SSL *ssl = SSL_new(context);
    view.parsed = false;
    SSL_set_bio(ssl, BIO_new_mem_buf(input.data, (int)input.length), BIO_new(BIO_s_null()));
    SSL_accept(ssl);
    SSL_free(ssl);
    ERR_clear_error();
    if (view.parsed) {
        REQUIRE(!view.named || target_parse_host(&theirs, reader_of_text(view.name), 443));
        REQUIRE(target_same_host(&theirs, &ours.target));
    }
    return view.parsed;
}

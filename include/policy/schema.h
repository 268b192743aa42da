/* The keys of the `proxy:` section, and what one file has said through them so far. */
#pragma once

#include "policy/loader.h"

enum mode {
    MODE_UNSET,
    MODE_ALLOWLIST,
    MODE_BLOCKLIST,
};

/* An entry of `files` or `presets`, which is read once the mode and the ports are known. */
struct reference {
    char *name;
    uint32_t line;
    bool is_preset;
};

struct config {
    struct loader *loader;
    struct place place; /* of the value being read */
    bool in_project;
    enum mode mode;
    struct port_set ports;
    size_t group;           /* of the list being read */
    size_t domain_count;    /* of the rules in `domains` */
    uint32_t any_name_line; /* of a "*" among them */
    struct reference *references;
    size_t reference_count;
};

enum key_shape {
    SHAPE_VALUE,
    SHAPE_WORDS, /* a list, or one string that commas or spaces divide */
    SHAPE_PATHS, /* a list, or one path */
    SHAPE_IGNORED,
};

enum key_scope {
    SCOPE_ANY,
    SCOPE_HOST, /* not for a project's files */
    SCOPE_SYSTEM,
};

struct key {
    const char *name;
    enum key_shape shape;
    enum key_scope scope;
    /* Called with the value, or with each item. The error needs no place. */
    bool (*read)(struct config *config, struct reader value, struct error *error);
    /* Called before that, if there is one. */
    void (*begin)(struct config *config);
    bool holds_rules;
    enum rule_list list;
};

#define SCHEMA_KEYS_MAX 32

/* Ends with an entry whose name is NULL. */
extern const struct key schema_keys[];

/* The host-facing keys. */
void setting_begin_clients(struct config *config);
void setting_begin_dns_servers(struct config *config);
MUST_USE bool setting_read_listen(struct config *config, struct reader value, struct error *error);
MUST_USE bool setting_read_proxy_listen(struct config *config, struct reader value, struct error *error);
MUST_USE bool setting_read_client(struct config *config, struct reader value, struct error *error);
MUST_USE bool setting_read_dns_server(struct config *config, struct reader value, struct error *error);
MUST_USE bool setting_read_upstream(struct config *config, struct reader value, struct error *error);
MUST_USE bool setting_read_credentials_file(struct config *config, struct reader value, struct error *error);
MUST_USE bool setting_read_credentials_env(struct config *config, struct reader value, struct error *error);
MUST_USE bool setting_read_log(struct config *config, struct reader value, struct error *error);

/* YAML's words for true and false. */
MUST_USE bool setting_parse_boolean(bool *value, struct reader text);
/* ADDRESS, ADDRESS:PORT, :PORT or PORT, where "localhost" is an address. What is left out stays as it was. */
MUST_USE bool setting_parse_endpoint(struct endpoint *endpoint, struct reader text);

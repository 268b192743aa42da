/* A compiled policy, and the verdicts that every entrance asks of it.
 * A policy never changes. It is one flat image, so that one process can compile it and another use it. */
#pragma once

#include "base/error.h"
#include "base/target.h"
#include "policy/reason.h"

struct policy;

enum effect {
    EFFECT_DENY,
    EFFECT_ASK,
    EFFECT_ALLOW,
};

enum layer {
    LAYER_SYSTEM,
    LAYER_USER,
    LAYER_PROJECT,
    LAYER_SESSION,
};

/* The strings belong to the policy. */
struct rule_origin {
    const char *text; /* the rule in its canonical form; NULL when no rule decided */
    const char *file; /* a path, or a label such as "--allow" or "preset github" */
    uint32_t line;    /* 0 when there is none */
};

/* Appends "TEXT (FILE:LINE)", escaped for a terminal. */
void rule_origin_describe(struct buffer *out, const struct rule_origin *origin);

struct verdict {
    enum effect effect;
    enum reason reason;
    bool would_deny; /* allowed only because of `enforce: false`; reason and rule are those of the refusal */
    struct rule_origin rule;
};

/* What the policy says of a name, whatever the port. */
enum name_reach {
    NAME_REFUSED,    /* on every port, or under `ask` on some */
    NAME_WEB_ONLY,   /* allowed, on no port but 80 and 443 */
    NAME_OTHER_PORTS /* allowed, and allowed or asked on some other port */
};

#define SETTINGS_LIST_MAX 32

/* The host-facing keys and clearance's variables, with defaults filled in. Holds no pointers. */
struct settings {
    bool blocklist, enforce;
    bool listen_set, proxy_listen_set;
    struct endpoint listen;       /* an address of length 0 means every address; default port 19287 */
    struct endpoint proxy_listen; /* default 127.0.0.1:19999 */
    bool proxy_listen_off;
    size_t client_count; /* 0 means loopback and container bridges */
    struct range clients[SETTINGS_LIST_MAX];
    size_t dns_server_count; /* 0 means the system's */
    struct endpoint dns_servers[SETTINGS_LIST_MAX];
    struct target upstream_proxy;    /* port 0 means none */
    char upstream_credentials[1024]; /* "user:password", or empty; never shown or logged */
    char log[4096];                  /* empty means the default */
    uint32_t dns_ttl_most_ms;        /* 0 means no cap of the user's; likewise the next two */
    uint32_t idle_timeout_ms;
    uint32_t connections_most;
};

/* Checks an image and borrows it until policy_free. Returns NULL, and never exits, when memory runs out. */
MUST_USE struct policy *policy_open(struct reader image, struct error *error);
struct reader policy_image(const struct policy *policy);
void policy_free(struct policy *policy);

/* The one verdict. Nothing below can fail: only PCRE2 allocates, and a match that lacks memory never allows. */
MUST_USE struct verdict policy_judge(const struct policy *policy, const struct target *target);
/* Whether an allowed target may be dialled at `address`. `own` says that the address is one of this host's. */
MUST_USE struct verdict policy_vet(const struct policy *policy, const struct target *target,
                                   const struct address *address, bool own);
/* All that can be said with no traffic: policy_judge, and for an allowed address policy_vet too. */
MUST_USE struct verdict policy_foresee(const struct policy *policy, const struct target *target);
/* `verdict` is that for the port that the name fares best on. */
enum name_reach policy_reach(const struct policy *policy, const struct hostname *name, struct verdict *verdict);
/* Whether `no_proxy` covers the target. */
bool policy_bypasses_upstream(const struct policy *policy, const struct target *target);
/* Whether a name that no rule matches is refused, as opposed to allowed or asked for. */
bool policy_is_allowlist(const struct policy *policy);
const struct settings *policy_settings(const struct policy *policy);

struct policy_rule {
    enum effect effect;
    enum layer layer;
    struct rule_origin origin;
};

/* The allow, ask and deny rules, in the order in which they were read. */
size_t policy_rule_count(const struct policy *policy);
struct policy_rule policy_rule_at(const struct policy *policy, size_t index);

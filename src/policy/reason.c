#include "policy/reason.h"

static const struct {
    const char *word, *phrase, *advice;
} reasons[REASON_COUNT] = {
    [REASON_ALLOW_RULE] = {"allow-rule", "a rule allows it", ""},
    [REASON_NOT_BLOCKED] = {"not-blocked", "the blocklist does not list it", ""},
    [REASON_ASK_RULE] = {"ask-rule", "a rule says to ask, and nobody is watching", "run snigate watch, and answer"},
    [REASON_DENY_RULE] = {"deny-rule", "a rule denies it", "remove that rule, then run snigate reload"},
    [REASON_NOT_LISTED] = {"not-listed", "no rule allows it", ""},
    [REASON_PORT_NOT_LISTED] = {"port-not-listed", "no rule allows this port", ""},
    [REASON_ADDRESS_NOT_LISTED] = {"address-not-listed", "it is an address, and no rule lists it", ""},
    [REASON_NO_NAME] = {"no-name", "the client named no host", "connect by name, so that the client sends it"},
    [REASON_ABOVE_CEILING] = {"above-ceiling", "it is outside the system's ceiling",
                              "ask whoever keeps /etc/snigate/config.yaml to add it to the ceiling"},
    [REASON_PRIVATE_ADDRESS] = {"private-address", "its address is private, and `private` does not open it",
                                "list it under `private`"},
    [REASON_RESERVED_ADDRESS] = {"reserved-address", "its address is not public, and `private` does not open it",
                                 "list its address under `private`"},
    [REASON_DENIED_ADDRESS] = {"denied-address", "a rule denies its address",
                               "remove that rule, then run snigate reload"},
    [REASON_ANSWERED_YES] = {"answered-yes", "the user said yes", ""},
    [REASON_ANSWERED_NO] = {"answered-no", "the user said no", ""},
    [REASON_UNANSWERED] = {"unanswered", "a rule says to ask, and no answer came", "answer it in snigate watch"},
    [REASON_OWN_LISTENER] = {"own-listener", "its address is the gate's own", "point the name at another address"},
    [REASON_NAME_MISMATCH] = {"name-mismatch", "the client named another host inside the tunnel",
                              "open a tunnel for each host"},
    [REASON_WRONG_PROTOCOL] = {"wrong-protocol", "the client spoke a protocol that the port does not carry",
                               "use TLS on port 443 and HTTP/1 on port 80, or allow another port"},
    [REASON_MALFORMED] = {"malformed", "the request is malformed or ambiguous", "check what the client sends"},
    [REASON_TOO_LARGE] = {"too-large", "the hello or the headers are over 64 KiB", "make the client send less"},
    [REASON_TOO_SLOW] = {"too-slow", "the client named no host within 10 seconds", "check what the client sends"},
    [REASON_TOO_MANY] = {"too-many", "the client has too many connections", "make it close some"},
    [REASON_CLIENT_NOT_ADMITTED] = {"client-not-admitted", "the gate does not serve this client",
                                    "add its range to `clients` in the user's config.yaml"},
    [REASON_UNKNOWN_PLACEHOLDER] = {"unknown-placeholder", "the address stands for no name",
                                    "make the client look the name up again"},
    [REASON_NO_SUCH_NAME] = {"no-such-name", "the name does not resolve", "check its spelling, and `dns_servers`"},
    [REASON_RESOLVER_FAILED] = {"resolver-failed", "the resolver gave no answer",
                                "check the host's network, and `dns_servers`"},
    [REASON_CONNECT_FAILED] = {"connect-failed", "the host did not take the connection",
                               "check that it is up; behind a company proxy, set `upstream_proxy`"},
    [REASON_BAD_RESPONSE] = {"bad-response", "the host's response is broken", "check the server"},
    [REASON_UPSTREAM_FAILED] = {"upstream-failed", "the upstream proxy did not connect", "check `upstream_proxy`"},
    [REASON_UPSTREAM_LOGIN] = {"upstream-login", "the upstream proxy wants a login (407)",
                               "check the credentials of `upstream_proxy`"},
    [REASON_OUT_OF_RESOURCES] = {"out-of-resources", "the gate is out of memory or descriptors",
                                 "try again, or raise ulimit -n"},
};

const char *reason_word(enum reason reason)
{
    return reasons[reason].word;
}

bool reason_parse(enum reason *reason, struct reader word)
{
    for (*reason = 0; *reason < REASON_COUNT; (*reason)++)
        if (reader_equals(word, reasons[*reason].word))
            return true;
    return false;
}

const char *reason_phrase(enum reason reason)
{
    return reasons[reason].phrase;
}

bool reason_is_failure(enum reason reason)
{
    return reason >= REASON_NO_SUCH_NAME;
}

/* The rule to give to `snigate allow`, or "" if none would help. */
static struct target_text lifting_rule(enum reason reason, const struct target *target, const struct address *address)
{
    struct target resolved = {.address = address ? *address : target->address};

    switch (reason) {
    case REASON_NOT_LISTED:
    case REASON_ADDRESS_NOT_LISTED:
    case REASON_ASK_RULE:
    case REASON_ANSWERED_NO:
    case REASON_UNANSWERED:
        return target->port ? target_format_rule(target) : target_format_host(target);
    case REASON_PORT_NOT_LISTED:
        return target->port ? target_format(target) : target_format_host(target);
    case REASON_PRIVATE_ADDRESS:
        return target_format_host(target);
    case REASON_RESERVED_ADDRESS:
        return target_format_host(&resolved);
    default:
        return (struct target_text){""};
    }
}

bool reason_advice(struct buffer *out, enum reason reason, const struct target *target, const struct address *address)
{
    struct target_text rule = lifting_rule(reason, target, address);
    bool opens_address = reason == REASON_PRIVATE_ADDRESS || reason == REASON_RESERVED_ADDRESS;
    const char *quote = rule.text[0] == '[' ? "'" : "";

    if (rule.text[0] == '\0') {
        buffer_add_text(out, reasons[reason].advice);
        return false;
    }
    /* The workload chooses the name, and one that starts with a dash must not turn into an option. */
    buffer_printf(out, "snigate allow %s%s%s%s%s", opens_address ? "--private " : "", rule.text[0] == '-' ? "-- " : "",
                  quote, rule.text, quote);
    return true;
}

#include "base/proxy_variables.h"

#include <stdlib.h>

#define NOT_PROXIED "localhost,127.0.0.1,::1"

void proxy_variables(struct string_list *assignments, const struct endpoint *proxy)
{
    /* Both cases, since curl reads only the lower-case http_proxy and others only the upper. No value means the URL. */
    static const struct {
        const char *name, *value;
    } variables[] = {
        {"HTTP_PROXY", NULL},
        {"http_proxy", NULL},
        {"HTTPS_PROXY", NULL},
        {"https_proxy", NULL},
        {"ALL_PROXY", NULL},
        {"all_proxy", NULL},
        {"NO_PROXY", NOT_PROXIED},
        {"no_proxy", NOT_PROXIED},
        /* Without it, Node's fetch ignores all of the above. */
        {"NODE_USE_ENV_PROXY", "1"},
    };
    struct endpoint reachable = *proxy;

    if (proxy->address.length == 0 || address_is_wildcard(&proxy->address))
        reachable.address = address_of((uint8_t[]){127, 0, 0, 1}, 4);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        char *assignment = variables[i].value
                               ? must_format("%s=%s", variables[i].name, variables[i].value)
                               : must_format("%s=http://%s", variables[i].name, endpoint_format(&reachable).text);

        string_list_add(assignments, assignment);
        free(assignment);
    }
}

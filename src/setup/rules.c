#include "setup/rules.h"

#include "base/file.h"
#include "base/socket.h"
#include "setup/client.h"
#include "setup/ruleset.h"

#include <errno.h>
#include <unistd.h>

static bool explain_failure(struct error *error)
{
    error_set_errno(error, "cannot apply the rules");
    if (errno == EPERM && geteuid() != 0)
        return error_fix(error, "it needs root: sudo " SETUP_PROGRAM);
    if (errno == EPERM)
        return error_fix(error,
                         "the container needs NET_ADMIN: add \"capAdd\": [\"NET_ADMIN\"], or --cap-add NET_ADMIN");
    return error_fix(error, "the kernel needs nftables with NAT for the inet family (Linux 5.2 or later)\n"
                            "on the host, try: sudo modprobe -a nf_tables nft_chain_nat nft_nat nft_reject_inet");
}

static bool send_rules(struct nft *nft, const struct rules *rules, bool with_netdev)
{
    nft_begin(nft);
    ruleset_add_inet_table(nft, rules);
    if (with_netdev)
        ruleset_add_netdev_table(nft, rules->links);
    return nft_commit(nft);
}

bool rules_apply(struct nft *nft, const struct rules *rules, struct error *error)
{
    /* The egress hook came with Linux 5.16. Without it, `verify` still finds anyone who can open a packet socket. */
    if (!(rules->settled && send_rules(nft, rules, true)) && !send_rules(nft, rules, false))
        return explain_failure(error);
    if (!rules->gate.address.length)
        return true;
    uint32_t uplink = route_to(&rules->gate.address).interface;
    return uplink == 0 || link_route_loopback(uplink) ||
           error_set_errno(error, "cannot send queries for Docker's resolver to the gate");
}

bool rules_read_memo(struct nft *nft, struct settings *memo, bool *exists, struct error *error)
{
    struct buffer text = {0};
    bool read = ((nft->socket || nft_open(nft)) && nft_read_comments(nft, "memo", &text)) || explain_failure(error);

    *exists = text.length > 0;
    read = read && settings_parse(memo, SETTINGS_MEMO, "the rules' memo", buffer_reader(&text), error);
    buffer_free(&text);
    return read;
}

bool rules_mark_errand(int fd)
{
    return socket_set_option(fd, SOL_SOCKET, SO_MARK, MARK_ERRAND);
}

bool rules_let_errands_reach(struct nft *nft, const struct address *to)
{
    nft_begin(nft);
    ruleset_add_errand(nft, to);
    return nft_commit(nft);
}

bool rules_let_root_resolve(struct nft *nft)
{
    nft_begin(nft);
    ruleset_add_root_queries(nft);
    return nft_commit(nft);
}

bool rules_set_siblings(struct nft *nft, const struct settings *settings, const struct addresses *addresses)
{
    nft_begin(nft);
    ruleset_add_siblings(nft, settings, addresses);
    return nft_commit(nft);
}

bool rules_are_in_place(void)
{
    int fd = client_socket(&ruleset_beacon.address, SOCK_DGRAM);
    bool dropped = client_connect(fd, &ruleset_beacon) && send(fd, "", 0, 0) < 0 && errno == EPERM;

    file_close(&fd);
    return dropped;
}

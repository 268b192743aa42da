#include "setup/nft.h"

#include "base/memory.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <libnftnl/udata.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <string.h>
#include <unistd.h>

#define MESSAGE_MAX (4 * KIB)
#define DUMP_MAX (32 * KIB)

static void *made(void *object)
{
    must_be_whole(&(struct buffer){.failed = !object});
    return object;
}

bool nft_open(struct nft *nft)
{
    *nft = (struct nft){.socket = mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC)};
    return nft->socket != NULL;
}

void nft_close(struct nft *nft)
{
    if (nft->socket)
        mnl_socket_close(nft->socket);
    buffer_free(&nft->batch);
    nft->socket = NULL;
}

void nft_close_without_waiting(struct nft *nft)
{
    int ends[2];

    if (!nft->socket || pipe(ends) != 0) {
        nft_close(nft);
        return;
    }
    if (fork() == 0) {
        /* Whoever reads our output waits for it to end. */
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) != 0);
    }
    nft_close(nft);
    close(ends[0]);
    close(ends[1]);
}

static char *room(struct nft *nft)
{
    return memset(made(buffer_reserve(&nft->batch, MESSAGE_MAX)), 0, MESSAGE_MAX);
}

static struct nlmsghdr *begin_message(struct nft *nft, uint16_t type, uint16_t flags)
{
    return nftnl_nlmsg_build_hdr(room(nft), type, nft->family, flags, ++nft->sequence);
}

static void end_message(struct nft *nft, const struct nlmsghdr *message)
{
    buffer_commit(&nft->batch, message->nlmsg_len);
}

static void end_rule_message(struct nft *nft, uint16_t type, uint16_t flags)
{
    struct nlmsghdr *message = begin_message(nft, type, flags);

    nftnl_rule_nlmsg_build_payload(message, nft->rule);
    end_message(nft, message);
    nftnl_rule_free(nft->rule);
    nft->rule = NULL;
}

static bool send_batch(struct nft *nft)
{
    int fd = mnl_socket_get_fd(nft->socket), size = (int)nft->batch.length;

    /* A batch is one datagram. The forced form is refused in a user namespace. */
    if (nft->batch.length > 128 * KIB && setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof size) != 0)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
    return mnl_socket_sendto(nft->socket, nft->batch.data, nft->batch.length) >= 0;
}

void nft_begin(struct nft *nft)
{
    buffer_clear(&nft->batch);
    nft->family = NFPROTO_INET;
    end_message(nft, nftnl_batch_begin(room(nft), ++nft->sequence));
}

/* The kernel handles a batch within the call that sends it, and then has queued a message for each failure. */
bool nft_commit(struct nft *nft)
{
    _Alignas(struct nlmsghdr) char reply[MESSAGE_MAX * 2];
    int first_failure = 0;

    end_message(nft, nftnl_batch_end(room(nft), ++nft->sequence));
    if (!send_batch(nft))
        return false;
    for (;;) {
        ssize_t length = recv(mnl_socket_get_fd(nft->socket), reply, sizeof reply, MSG_DONTWAIT);

        if (length < 0 && errno == EAGAIN)
            break;
        if ((length < 0 || mnl_cb_run(reply, (size_t)length, 0, 0, NULL, NULL) < 0) &&
            (!first_failure || first_failure == ENOBUFS))
            first_failure = errno;
        if (length < 0 && errno != ENOBUFS)
            break;
    }
    errno = first_failure;
    return first_failure == 0;
}

static int add_comment(const struct nftnl_udata *attribute, void *out)
{
    const char *text = nftnl_udata_get(attribute);

    if (nftnl_udata_type(attribute) == NFTNL_UDATA_RULE_COMMENT)
        buffer_printf(out, "%.*s\n", nftnl_udata_len(attribute), text);
    return 0;
}

static int add_comments_of_rule(const struct nlmsghdr *message, void *out)
{
    struct nftnl_rule *rule = made(nftnl_rule_alloc());
    uint32_t length = 0;

    if (nftnl_rule_nlmsg_parse(message, rule) == 0) {
        const void *data = nftnl_rule_get_data(rule, NFTNL_RULE_USERDATA, &length);

        if (data)
            nftnl_udata_parse(data, length, add_comment, out);
    }
    nftnl_rule_free(rule);
    return MNL_CB_OK;
}

static bool read_dump(struct nft *nft, struct buffer *out)
{
    _Alignas(struct nlmsghdr) char reply[DUMP_MAX];
    int status;

    do {
        ssize_t length = mnl_socket_recvfrom(nft->socket, reply, sizeof reply);

        status = length < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, (size_t)length, 0, 0, add_comments_of_rule, out);
    } while (status == MNL_CB_OK);
    must_be_whole(out);
    return status == MNL_CB_STOP;
}

bool nft_read_comments(struct nft *nft, const char *chain, struct buffer *out)
{
    /* A dump that meets a change can miss rules, and an empty one would be taken for a first run. */
    for (;;) {
        buffer_clear(&nft->batch);
        buffer_clear(out);
        nft->family = NFPROTO_INET;
        nft_rule(nft, chain);
        end_rule_message(nft, NFT_MSG_GETRULE, NLM_F_DUMP);
        if (send_batch(nft) && read_dump(nft, out))
            return true;
        if (errno != EINTR)
            return false;
        nft_close(nft);
        if (!nft_open(nft))
            return false;
    }
}

void nft_table(struct nft *nft, uint16_t family)
{
    nft->family = family;

    struct nlmsghdr *message = begin_message(nft, NFT_MSG_NEWTABLE, NLM_F_CREATE);
    struct nftnl_table *table = made(nftnl_table_alloc());

    nftnl_table_set_str(table, NFTNL_TABLE_NAME, NFT_TABLE);
    /* Wakes a table that was made dormant. */
    nftnl_table_set_u32(table, NFTNL_TABLE_FLAGS, 0);
    nftnl_table_nlmsg_build_payload(message, table);
    end_message(nft, message);
    nftnl_table_free(table);
}

void nft_chain(struct nft *nft, const struct nft_chain *chain)
{
    struct nlmsghdr *message = begin_message(nft, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
    struct nftnl_chain *object = made(nftnl_chain_alloc());

    nftnl_chain_set_str(object, NFTNL_CHAIN_TABLE, NFT_TABLE);
    nftnl_chain_set_str(object, NFTNL_CHAIN_NAME, chain->name);
    if (chain->type) {
        nftnl_chain_set_str(object, NFTNL_CHAIN_TYPE, chain->type);
        nftnl_chain_set_u32(object, NFTNL_CHAIN_HOOKNUM, chain->hook);
        nftnl_chain_set_s32(object, NFTNL_CHAIN_PRIO, chain->priority);
        nftnl_chain_set_u32(object, NFTNL_CHAIN_POLICY, chain->drops ? NF_DROP : NF_ACCEPT);
    }
    if (chain->device)
        nftnl_chain_set_str(object, NFTNL_CHAIN_DEV, chain->device);
    nftnl_chain_nlmsg_build_payload(message, object);
    end_message(nft, message);
    nftnl_chain_free(object);
}

void nft_flush(struct nft *nft, const char *chain)
{
    nft_rule(nft, chain);
    end_rule_message(nft, NFT_MSG_DELRULE, 0);
}

void nft_rule(struct nft *nft, const char *chain)
{
    nft->rule = made(nftnl_rule_alloc());
    nftnl_rule_set_str(nft->rule, NFTNL_RULE_TABLE, NFT_TABLE);
    nftnl_rule_set_str(nft->rule, NFTNL_RULE_CHAIN, chain);
}

void nft_end_rule(struct nft *nft)
{
    end_rule_message(nft, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
}

struct nftnl_expr *nft_expression(struct nft *nft, const char *name)
{
    struct nftnl_expr *expression = made(nftnl_expr_alloc(name));

    nftnl_rule_add_expr(nft->rule, expression);
    return expression;
}

void nft_comment(struct nft *nft, const char *chain, const char *text)
{
    struct nftnl_udata_buf *data = made(nftnl_udata_buf_alloc(NFT_USERDATA_MAXLEN));

    nft_rule(nft, chain);
    nftnl_udata_put_strz(data, NFTNL_UDATA_RULE_COMMENT, text);
    nftnl_rule_set_data(nft->rule, NFTNL_RULE_USERDATA, nftnl_udata_buf_data(data), nftnl_udata_buf_len(data));
    nftnl_udata_buf_free(data);
    then_accept(nft);
}

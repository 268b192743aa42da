/* The command's own restrictions: no capabilities, Landlock, and a short seccomp filter. */
#include "sandbox/linux.h"

#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Before this version, Landlock lets no file move to another folder. */
#define VERSION_NEEDED 2
/* Newer than the headers that we build with, each with the version that brought it. */
#define RIGHT_TRUNCATE (1ULL << 14)
#define VERSION_TRUNCATE 3
#define SCOPE_SIGNAL (1ULL << 1)
#define VERSION_SCOPES 6
#define RIGHT_RESOLVE_UNIX (1ULL << 16)
#define VERSION_RESOLVE_UNIX 9

#define RIGHTS_OF_FILES                                                                                                \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE |      \
     RIGHT_RESOLVE_UNIX)

bool confine_check_kernel(struct error *error)
{
    long version = landlock_version();

    if (version >= VERSION_NEEDED)
        return true;
    if (version < 0 && errno == EOPNOTSUPP) {
        error_set(error, "this kernel has Landlock turned off, so it cannot enforce the file rules");
        return error_fix(error, "add landlock to the lsm= list on the kernel's command line, and restart");
    }
    error_set(error, "this kernel's Landlock is missing or too old to enforce the file rules");
    return error_fix(error, "use Linux 5.19 or later, with CONFIG_SECURITY_LANDLOCK; or a container: snigate init");
}

bool confine_refused(struct error *error, const char *step)
{
    error_set_errno(error, "cannot %s", step);
    return error_fix(
        error, "`run` needs unprivileged user namespaces.\n"
               "on Ubuntu 24.04 and later, give snigate an AppArmor profile with `userns,` (see docs/sandbox.md)\n"
               "elsewhere: sudo sysctl user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1\n"
               "in a container, use `snigate init` instead");
}

static uint64_t rights_of(unsigned access)
{
    uint64_t rights = 0;

    if (access & CLASH_READ)
        rights |= LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
    if (access & CLASH_WRITE)
        rights |= LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE;
    if (access & CLASH_CREATE)
        rights |= LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                  LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER;
    if (access & CLASH_DELETE)
        rights |= LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REFER;
    return rights;
}

/* On older kernels, the mounts alone stop truncation and hide sockets. */
static uint64_t handled_rights(long version)
{
    uint64_t rights = rights_of(ACCESS_ALL) | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK;

    if (version < VERSION_TRUNCATE)
        rights &= ~RIGHT_TRUNCATE;
    return version >= VERSION_RESOLVE_UNIX ? rights | RIGHT_RESOLVE_UNIX : rights;
}

static bool allow_place(int ruleset, uint64_t handled, const struct place *place)
{
    uint64_t rights = handled & (rights_of(place->access) | (place->connects ? RIGHT_RESOLVE_UNIX : 0));
    int fd = open_exactly(place->path, 0);
    struct stat status;

    /* What cannot be opened gets nothing. */
    bool allowed = fd < 0 || (fstat(fd, &status) == 0 &&
                              landlock_allow(ruleset, fd, S_ISDIR(status.st_mode) ? rights : rights & RIGHTS_OF_FILES));
    file_close(&fd);
    return allowed;
}

/* So that /dev/stdout and the like can be opened, for what they are open for already. */
static bool allow_stream(int ruleset, uint64_t handled, int fd)
{
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    unsigned access = (mode != O_WRONLY ? CLASH_READ : 0) | (mode != O_RDONLY ? CLASH_WRITE : 0);

    /* Pipes and sockets take no rule, and need none. */
    return landlock_allow(ruleset, fd, handled & rights_of(access) & RIGHTS_OF_FILES) || errno == EBADFD ||
           errno == EBADF;
}

static bool restrict_files(const struct access_plan *plan)
{
    long version = landlock_version();
    uint64_t handled = handled_rights(version);
    int ruleset = landlock_open(handled, version >= VERSION_SCOPES ? SCOPE_SIGNAL : 0);
    bool sound = ruleset >= 0;

    for (size_t i = 0; i < plan->count && sound; i++) {
        const struct place *place = &plan->places[i];
        bool adds = i == 0 || place->connects || place->access & ~plan->places[place->parent].access;

        if (adds)
            sound = allow_place(ruleset, handled, place);
    }
    for (int fd = 0; fd <= STDERR_FILENO && sound; fd++)
        sound = allow_stream(ruleset, handled, fd);
    return sound && landlock_enforce(ruleset);
}

static const struct refused_call {
    int call, failure;
    int argument; /* the one that must equal `value`, or -1 */
    uint32_t value;
} refused_calls[] = {
    /* These put input into the terminal, for the user's shell to read later. */
    {SCMP_SYS(ioctl), EPERM, 1, TIOCSTI},
    {SCMP_SYS(ioctl), EPERM, 1, TIOCLINUX},
    /* A virtual machine's host is outside every network namespace, and io_uring makes sockets unseen. */
    {SCMP_SYS(socket), EAFNOSUPPORT, 0, AF_VSOCK},
    {SCMP_SYS(io_uring_setup), ENOSYS, -1, 0},
    /* Keyrings are shared with the host, where a request for a key can start a DNS look-up. */
    {SCMP_SYS(add_key), ENOSYS, -1, 0},
    {SCMP_SYS(keyctl), ENOSYS, -1, 0},
    {SCMP_SYS(request_key), ENOSYS, -1, 0},
};

static const struct refused_call network_calls[] = {
    {SCMP_SYS(socket), EACCES, 0, AF_INET},
    {SCMP_SYS(socket), EACCES, 0, AF_INET6},
};

/* A call of any other architecture kills its thread. */
static int add_32_bit_calls(scmp_filter_ctx filter)
{
    uint32_t native = seccomp_arch_native();

    if (native != SCMP_ARCH_X86_64 && native != SCMP_ARCH_AARCH64)
        return 0;
    return seccomp_arch_add(filter, native == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM);
}

static bool restrict_calls(const struct refused_call *calls, size_t count)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = filter ? add_32_bit_calls(filter) : -ENOMEM;

    for (size_t i = 0; i < count && result == 0; i++) {
        const struct refused_call *refused = &calls[i];
        /* The kernel ignores the upper half of these arguments. */
        struct scmp_arg_cmp test = {(unsigned)refused->argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, refused->value};

        result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(refused->failure), refused->call, refused->argument >= 0,
                                        &test);
    }
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result == 0;
}

/* Root would keep its capabilities across exec. With no_new_privs it cannot get them back. */
static bool drop_privileges(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_capset, &header, none) == 0;
}

static bool apply(const struct access_plan *plan, const struct refused_call *calls, size_t count, struct error *error)
{
    if (!drop_privileges() || !restrict_files(plan))
        return error_set_errno(error, "cannot apply the file rules with Landlock");
    if (restrict_calls(calls, count))
        return true;
    error_set_errno(error, "cannot filter the command's system calls");
    return error_fix(error, "use a kernel with CONFIG_SECCOMP_FILTER");
}

bool confine(const struct access_plan *plan, struct error *error)
{
    return apply(plan, refused_calls, COUNT_OF(refused_calls), error);
}

bool confine_further(const struct access_plan *plan, bool keeps_network, struct error *error)
{
    if (landlock_version() >= VERSION_TRUNCATE)
        return apply(plan, network_calls, keeps_network ? 0 : COUNT_OF(network_calls), error);
    error_set(error, "this kernel cannot enforce a :sandbox inside another `snigate run`");
    return error_fix(error, "use Linux 6.2 or later, or start the agent without `snigate run`");
}

#include "gate/platform.h"

#include "base/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The sanitizers trace the process, read /proc and write reports, so under them only exec is taken away. */
#if defined(__SANITIZE_ADDRESS__)
static const bool sanitized = true;
#else
static const bool sanitized = false;
#endif

/* Every right of Landlock's first version. Those of later ones are for system calls that seccomp refuses. */
#define ALL_FILE_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

/* All of /etc, since the resolver's files there are replaced by renaming. */
static const char *const readable[] = {"/etc", "/dev/urandom"};

/* clang-format off */
static const int plain_calls[] = {
    SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(close), SCMP_SYS(lseek), SCMP_SYS(fcntl),
    SCMP_SYS(fstat), SCMP_SYS(stat), SCMP_SYS(newfstatat), SCMP_SYS(statx), SCMP_SYS(ftruncate),
    SCMP_SYS(accept4), SCMP_SYS(bind), SCMP_SYS(connect), SCMP_SYS(shutdown), SCMP_SYS(getsockname),
    SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(recvfrom), SCMP_SYS(recvmsg), SCMP_SYS(sendto),
    SCMP_SYS(sendmsg), SCMP_SYS(splice), SCMP_SYS(pipe2),
    SCMP_SYS(epoll_create1), SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(poll),
    SCMP_SYS(ppoll), SCMP_SYS(eventfd2),
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(futex),
    SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(time), SCMP_SYS(clock_nanosleep), SCMP_SYS(nanosleep),
    SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
    SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(getrandom), SCMP_SYS(uname), SCMP_SYS(wait4), SCMP_SYS(exit),
    SCMP_SYS(exit_group),
};
/* clang-format on */

static void allow_reading(int ruleset, const char *path)
{
    int fd = open(path, O_PATH | O_CLOEXEC);

    if (fd < 0)
        return;
    landlock_allow(ruleset, fd, LANDLOCK_ACCESS_FS_READ_FILE);
    close(fd);
}

/* Where a link such as /etc/resolv.conf leads: its folder if that is under /run, or else the file alone. */
static void allow_reading_target(int ruleset, const char *link)
{
    char path[PATH_MAX];

    if (realpath(link, path))
        allow_reading(ruleset, strncmp(path, "/run/", 5) == 0 && strchr(&path[5], '/') ? dirname(path) : path);
}

static bool confine_files(struct error *error)
{
    int ruleset = landlock_open(sanitized ? LANDLOCK_ACCESS_FS_EXECUTE : ALL_FILE_RIGHTS, 0);

    /* EPERM comes from a container engine's own filter. */
    if (ruleset < 0)
        return errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM ||
               error_set_errno(error, "cannot confine the gate with Landlock");
    for (size_t i = 0; i < COUNT_OF(readable); i++)
        allow_reading(ruleset, readable[i]);
    allow_reading_target(ruleset, "/etc/resolv.conf");
    allow_reading_target(ruleset, "/etc/hosts");

    bool confined = landlock_enforce(ruleset) || error_set_errno(error, "cannot confine the gate with Landlock");
    close(ruleset);
    return confined;
}

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, condition);
}

static bool add_rules(scmp_filter_ctx filter)
{
    const scmp_datum_t writing = O_ACCMODE | O_CREAT | O_TRUNC;
    int failed = 0;

    if (sanitized)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(execve), 0) == 0;
    for (size_t i = 0; i < COUNT_OF(plain_calls); i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
    failed |= allow_if(filter, SCMP_SYS(openat), SCMP_A2(SCMP_CMP_MASKED_EQ, writing, O_RDONLY));
    failed |= allow_if(filter, SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
    failed |= allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET, 0));
    failed |= allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET6, 0));
    failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2, SCMP_A0(SCMP_CMP_EQ, AF_NETLINK, 0),
                               SCMP_A2(SCMP_CMP_EQ, NETLINK_ROUTE, 0));
    failed |= allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, SIOCGIFINDEX, 0));
    failed |= allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, SIOCOUTQNSD, 0));
    failed |= allow_if(filter, SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid(), 0));
    return failed == 0;
}

static bool confine_calls(struct error *error)
{
    /* An error, and not death, so that a library's new habit costs a feature at worst. */
    scmp_filter_ctx filter = seccomp_init(sanitized ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EPERM));
    bool confined = filter && add_rules(filter) && seccomp_load(filter) == 0;

    seccomp_release(filter);
    return confined || error_set(error, "cannot confine the gate with seccomp");
}

bool platform_confine(struct error *error)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return error_set_errno(error, "cannot give up new privileges");
    return confine_files(error) && (prctl(PR_GET_SECCOMP) < 0 || confine_calls(error));
}

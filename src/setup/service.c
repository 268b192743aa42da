#include "setup/service.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define SERVICE_SOCKET 3

/* Whoever waits for the helper's output must see it end, so nothing inherited stays open. */
static bool keep_only(int socket)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC), copy = fcntl(socket, F_DUPFD, SERVICE_SOCKET);

    for (int fd = 0; fd < SERVICE_SOCKET; fd++)
        if (dup2(null, fd) < 0)
            return false;
    if (dup2(copy, SERVICE_SOCKET) < 0)
        return false;
    closefrom(SERVICE_SOCKET + 1);
    return true;
}

/* A user namespace may map no other user, and a container may lack SETUID. Root then stays, without capabilities. */
static bool become_nobody(void)
{
    return (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
            setresuid(NOBODY, NOBODY, NOBODY) == 0) ||
           errno == EPERM || errno == EINVAL;
}

static bool give_up_privileges(bool keeps_net_admin)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {0};

    if (keeps_net_admin)
        kept[0].effective = kept[0].permitted = CAP_TO_MASK(CAP_NET_ADMIN);
    else if (!become_nobody())
        return false;
    return syscall(SYS_capset, &header, kept) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_DUMPABLE, 0) == 0;
}

static _Noreturn void become_service(struct service *service)
{
    struct rlimit files;
    sigset_t none;

    setsid();
    prctl(PR_SET_NAME, service->name);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (chdir("/") == 0 && keep_only(service->socket) && give_up_privileges(service->keeps_net_admin))
        service->run(SERVICE_SOCKET);
    _exit(EXIT_REFUSED);
}

bool service_start(struct service *service)
{
    if (!service->run || service->child > 0)
        return true;
    service->child = fork();
    if (service->child == 0)
        become_service(service);
    return service->child > 0;
}

void service_close(struct service *service)
{
    if (service->run)
        file_close(&service->socket);
    service->run = NULL;
}

void service_stop(struct service *service)
{
    if (service->child > 0)
        kill(service->child, SIGTERM);
    service_close(service);
}

/* Preloaded into the gate, this makes calls fail on demand, and tries what the gate's confinement should forbid.
 * faults.py gives the orders, through a file that is mapped before the gate confines itself. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum attempt {
    ATTEMPT_NONE,
    ATTEMPT_READ,
    ATTEMPT_WRITE,
    ATTEMPT_CREATE,
    ATTEMPT_DELETE,
    ATTEMPT_EXECUTE
};

struct orders {
    int pid;                 /* the only process that obeys */
    int allocations_to_pass; /* then the next ones fail */
    int allocations_to_fail;
    int pipes_fail;
    int failures; /* how many calls were made to fail */
    int attempt;  /* made on SIGUSR2, then cleared */
    int outcome;  /* its errno, or 0 */
    char path[1024];
};

static volatile struct orders *orders;

static bool obeys(void)
{
    return orders && orders->pid == getpid();
}

static bool fail_with(int code)
{
    orders->failures++;
    errno = code;
    return true;
}

static bool allocation_fails(void)
{
    if (!orders || orders->allocations_to_fail == 0 || !obeys() || orders->allocations_to_pass-- > 0)
        return false;
    orders->allocations_to_fail--;
    return fail_with(ENOMEM);
}

/* Going through realloc keeps dlsym, which may allocate, to one call. */
static void *next_realloc(void *old, size_t size)
{
    static void *(*next)(void *, size_t);

    if (!next)
        next = (void *(*)(void *, size_t))dlsym(RTLD_NEXT, "realloc");
    return next(old, size);
}

void *realloc(void *ptr, size_t size)
{
    return size > 0 && allocation_fails() ? NULL : next_realloc(ptr, size);
}

void *malloc(size_t size)
{
    return allocation_fails() ? NULL : next_realloc(NULL, size);
}

void *calloc(size_t nmemb, size_t size)
{
    static void *(*next)(size_t, size_t);

    if (!next)
        next = (void *(*)(size_t, size_t))dlsym(RTLD_NEXT, "calloc");
    return allocation_fails() ? NULL : next(nmemb, size);
}

int pipe2(int pipedes[2], int flags)
{
    int (*next)(int *, int) = (int (*)(int *, int))dlsym(RTLD_NEXT, "pipe2");

    return obeys() && orders->pipes_fail && fail_with(ENFILE) ? -1 : next(pipedes, flags);
}

static int try_open(const char *path, int flags)
{
    int fd = open(path, flags, 0600);

    return fd < 0 ? -1 : close(fd);
}

static int try(enum attempt attempt, char *path)
{
    switch (attempt) {
    case ATTEMPT_READ:
        return try_open(path, O_RDONLY);
    case ATTEMPT_WRITE:
        return try_open(path, O_WRONLY);
    case ATTEMPT_CREATE:
        return try_open(path, O_WRONLY | O_CREAT | O_EXCL);
    case ATTEMPT_DELETE:
        return unlink(path);
    default:
        return execv(path, (char *[]){path, NULL});
    }
}

static void on_signal(int number)
{
    int saved = errno;

    (void)number;
    orders->outcome = try(orders->attempt, (char *)orders->path) == 0 ? 0 : errno;
    orders->attempt = ATTEMPT_NONE;
    errno = saved;
}

__attribute__((constructor)) static void map_orders(void)
{
    const char *path = getenv("FAULT_ORDERS");
    int fd = path ? open(path, O_RDWR) : -1;
    void *mapped = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    orders = mapped;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

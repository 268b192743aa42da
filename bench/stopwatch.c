/* Runs a command, and ends standard error with a line of the milliseconds from its start to its exit.
 * Timed from Python, a short command would be mostly the harness. */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int count, char **words)
{
    if (count < 2) {
        fputs("usage: stopwatch COMMAND...\n", stderr);
        return 2;
    }
    double began = milliseconds();
    pid_t child;
    int status, cause = posix_spawnp(&child, words[1], NULL, NULL, &words[1], environ);

    if (cause != 0) {
        fprintf(stderr, "stopwatch: cannot run %s: %s\n", words[1], strerror(cause));
        return 127;
    }
    if (waitpid(child, &status, 0) < 0)
        return 127;
    fprintf(stderr, "\n%f\n", milliseconds() - began);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

#include "setup/commands.h"

#include "setup/plan.h"
#include "setup/rules.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#define HEALTH_WAIT_SECONDS 30
#define HEALTH_TRIES_A_SECOND 50

int command_apply(const struct invocation *invocation)
{
    struct services services = {0};
    struct nft nft = {0};
    struct error report;
    sigset_t all;

    /* A run that the workload could stop halfway would leave its errands' rules behind. It ends within seconds. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);

    enum apply_outcome outcome = apply(invocation, &nft, &services, &report);
    error_print(SETUP_PROGRAM, &report);
    if (outcome == APPLY_GATED && !services.forwarder.run && !forwarder_is_running())
        fprintf(stderr, SETUP_PROGRAM ": another program holds port %d, so only ports 80 and 443 work\n",
                FORWARDER_PORT);
    service_close(&services.forwarder);
    service_close(&services.resolver);
    nft_close_without_waiting(&nft);
    if (outcome == APPLY_GATED || outcome == APPLY_SKIPPED)
        return EXIT_OK;
    return outcome == APPLY_INVALID ? EXIT_USAGE : EXIT_REFUSED;
}

static void reap(struct services *services)
{
    for (pid_t child; (child = waitpid(-1, NULL, WNOHANG)) > 0;) {
        if (child == services->forwarder.child)
            services->forwarder.child = 0;
        if (child == services->resolver.child)
            services->resolver.child = 0;
    }
}

/* Each round notices a gate that came, went or was swapped for another project's, and revives a dead service. */
static int hold(const struct invocation *invocation)
{
    struct services services = {0};
    struct nft nft = {0};
    struct error report, last = {0};
    int status = EXIT_OK;
    sigset_t wanted;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    sigaddset(&wanted, SIGINT);
    sigaddset(&wanted, SIGCHLD);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    for (int received = 0; status == EXIT_OK && received != SIGTERM && received != SIGINT; reap(&services)) {
        enum apply_outcome outcome = apply(invocation, &nft, &services, &report);
        bool first = !last.message[0];

        nft_close(&nft);
        if (strcmp(report.message, last.message) != 0)
            error_print(SETUP_PROGRAM, &report);
        last = report;
        if (invocation->bad_value || (outcome == APPLY_FAILED && (first || !rules_are_in_place())))
            status = outcome == APPLY_FAILED ? EXIT_REFUSED : EXIT_USAGE;
        else
            received = sigtimedwait(&wanted, NULL, &(struct timespec){.tv_sec = outcome == APPLY_GATED ? 5 : 1});
    }
    service_stop(&services.forwarder);
    service_stop(&services.resolver);
    return status;
}

int command_hold(const struct invocation *invocation)
{
    struct error error;

    if (lookup_pin_files(&error))
        return hold(invocation);
    error_print(SETUP_PROGRAM, &error);
    return EXIT_REFUSED;
}

int command_health(const struct invocation *invocation)
{
    const struct timespec pause = {.tv_nsec = 1000 * 1000 * 1000 / HEALTH_TRIES_A_SECOND};
    int tries = invocation->wait ? HEALTH_WAIT_SECONDS * HEALTH_TRIES_A_SECOND : 0;
    struct error error;

    for (; !rules_are_in_place(); nanosleep(&pause, NULL)) {
        if (tries-- > 0)
            continue;
        error_set(&error, "the rules are not in place");
        error_fix(&error, "the container's log says why; to apply them: sudo " SETUP_PROGRAM);
        error_print(SETUP_PROGRAM, &error);
        return EXIT_REFUSED;
    }
    return EXIT_OK;
}

int command_check_config(UNUSED const struct invocation *invocation)
{
    struct settings settings = {0};
    struct string_list lines = {0};
    struct error error;

    if (plan_read_config(&settings, &error) != FILE_OK) {
        error_print(SETUP_PROGRAM, &error);
        return EXIT_USAGE;
    }
    settings_write_memo(&settings, &lines);
    for (size_t i = 0; i < lines.count; i++)
        puts(lines.items[i]);
    printf("if-configured=%s\n", settings.if_configured ? "true" : "false");
    string_list_free(&lines);
    return EXIT_OK;
}

#include "container/plan.h"

#include "container/assets.h"
#include "container/handoff.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_IMAGE "mcr.microsoft.com/devcontainers/base:debian"

/* The comment repeats the image, so that an undo can tell whether the user has changed it. */
static void add_fresh_config(struct buffer *out, const char *image)
{
    char *quoted = jsonc_quote(image);

    buffer_printf(out,
                  "// Written by `snigate init`, for %s.\n"
                  "// Every key: https://containers.dev/implementors/json_reference/\n"
                  "{\n  \"image\": %s\n}\n",
                  quoted, quoted);
    must_be_whole(out);
    free(quoted);
}

/* Whether nothing is left of the file but what init wrote for a project that had none. */
static bool is_fresh(const struct jsonc *config)
{
    struct buffer fresh = {0};

    add_fresh_config(&fresh, jsonc_text(jsonc_top(config, "image")));
    bool same = reader_equals(buffer_reader(&config->text), fresh.data);
    buffer_free(&fresh);
    return same;
}

static bool store(const struct devcontainer *container, struct change *file, struct error *error)
{
    if (container->config.failed)
        *error = container->config.failure;
    else
        change_write(file, buffer_reader(&container->config.text));
    return !container->config.failed;
}

static bool undo_container(struct plan *plan, struct devcontainer *container, struct error *error)
{
    struct change *override = changes_open(&plan->changes, container->override, COMPOSE_SIZE_MAX, error);

    jsonc_undo(&container->config);
    if (override && !strstr(buffer_text(&container->config.text), strrchr(container->override, '/') + 1))
        change_remove(override);
    return override != NULL;
}

static enum method choose(struct plan *plan, struct devcontainer *container, enum method present)
{
    const char *reason = "you asked for it";
    enum method method = plan->method ? plan->method : present;

    if (!method)
        method = devcontainer_choose(container, &reason);
    if (method != present)
        string_list_keep(&plan->notices, must_format("%s gets the %s, because %s\n%s", container->path,
                                                     method == METHOD_FEATURE ? "Feature" : "sidecar", reason,
                                                     method == METHOD_FEATURE
                                                         ? "the Feature takes sudo away; --sidecar keeps it"
                                                         : "root in the container cannot remove a sidecar's rules"));
    return method;
}

static bool check_hazards(struct plan *plan, struct devcontainer *container, enum method present, struct error *error)
{
    struct workload *workload = &container->workload;

    if (!workload_check(workload, plan->method || present, error)) {
        if (!workload->shares_host_network)
            error_fix(error, "take that out; or name --feature or --sidecar, for a filter that stops only accidents");
        return error_prefix(error, "%s: ", container->path);
    }
    if (workload->hazard)
        string_list_keep(&plan->notices, must_format("%s: the container %s, so a hostile workload can get out",
                                                     container->path, workload->hazard));
    return true;
}

static bool set_up_container(struct plan *plan, struct devcontainer *container, struct error *error)
{
    enum method present = devcontainer_method(container);

    if (present && plan->method && plan->method != present) {
        if (!undo_container(plan, container, error))
            return false;
        if (devcontainer_method(container)) {
            error_set(error, "%s was gated by hand, in the other way", container->path);
            return error_fix(error, "take snigate out of it first");
        }
    }
    devcontainer_pin_workspace(container);
    /* Hazards come last, since gating may narrow a mount. */
    return devcontainer_describe(container, error) &&
           devcontainer_gate(container, choose(plan, container, present), &plan->changes, &plan->notices, error) &&
           check_hazards(plan, container, present, error);
}

/* `vendors` is set if the file ends up naming the project's copy of the Feature. */
static bool edit_config(struct plan *plan, const char *path, bool undo, bool *vendors, struct error *error)
{
    struct change *file = changes_open(&plan->changes, path, JSONC_SIZE_MAX, error);
    struct devcontainer container;

    if (!file)
        return false;
    if (!file->existed)
        add_fresh_config(&file->after, plan->image ? plan->image : DEFAULT_IMAGE);
    bool done = devcontainer_open(&container, plan->changes.project->root, path, buffer_reader(&file->after), error) &&
                (undo ? undo_container : set_up_container)(plan, &container, error) && store(&container, file, error);
    if (done && jsonc_member(jsonc_top(&container.config, "features"), container.feature))
        *vendors = true;
    if (done && undo && is_fresh(&container.config))
        change_remove(file);
    devcontainer_free(&container);
    return done;
}

static bool edit_configs(struct plan *plan, bool undo, bool *vendors, struct error *error)
{
    struct string_list paths = {0};
    bool done = true;

    devcontainer_find(plan->changes.project->root, &paths);
    if (paths.count > DEVCONTAINERS_MAX) {
        done = error_set(error, "the project has more than %d dev containers", DEVCONTAINERS_MAX);
    } else if (paths.count > 0 && plan->image && !undo) {
        string_list_keep(&plan->notices, must_format("--image is not used, since %s exists", paths.items[0]));
    } else if (paths.count == 0 && !undo) {
        string_list_add(&paths, DEVCONTAINER_FILE);
    }
    for (size_t i = 0; done && i < paths.count; i++)
        done = edit_config(plan, paths.items[i], undo, vendors, error);
    string_list_free(&paths);
    return done;
}

static bool add_handoff_folder(struct plan *plan, struct error *error)
{
    struct change *ignore = changes_open(&plan->changes, HANDOFF_FOLDER "/.gitignore", JSONC_SIZE_MAX, error);

    if (ignore && !ignore->existed)
        change_write(ignore,
                     reader_of_text("# `snigate start` tells the container here where its gate is on this machine.\n"
                                    "*\n!.gitignore\n"));
    return ignore != NULL;
}

static bool remove_feature(struct plan *plan, struct error *error)
{
    return tree_kind(plan->changes.project->root, FEATURE_FOLDER "/devcontainer-feature.json") != TREE_FILE ||
           assets_remove_folder(&plan->changes, FEATURE_FOLDER, error);
}

bool plan_containers(struct plan *plan, struct error *error)
{
    bool vendors = false;

    return edit_configs(plan, false, &vendors, error) && add_handoff_folder(plan, error) &&
           (vendors ? assets_vendor_feature(&plan->changes, error) : remove_feature(plan, error));
}

bool plan_set_up(struct plan *plan, struct error *error)
{
    return plan_add_policy(plan, error) && plan_containers(plan, error) &&
           (plan->without_note || plan_edit_notes(plan, true, error));
}

bool plan_undo(struct plan *plan, struct error *error)
{
    bool vendors = false;

    return plan_remove_policy(plan, error) && edit_configs(plan, true, &vendors, error) &&
           assets_remove_folder(&plan->changes, HANDOFF_FOLDER, error) && (vendors || remove_feature(plan, error)) &&
           plan_edit_notes(plan, false, error);
}

void plan_free(struct plan *plan)
{
    changes_free(&plan->changes);
    string_list_free(&plan->notices);
}

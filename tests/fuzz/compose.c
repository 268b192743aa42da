/* Any compose file gives an error, or an override that is YAML again. */
#include "container/sidecar.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void gate(const json_t *model, const json_t *service)
{
    struct workload workload = {.root = "/nonexistent/project", .folder = ""};
    struct string_list files = {0};
    struct mounts guards = {0};
    struct buffer text = {0};
    struct error error;

    string_list_add(&files, "folder/compose.yaml");
    string_list_add(&workload.host_files, "folder/compose.yaml");
    workload_read_service(&workload, model, service, &files);
    if (workload_guard(&workload, &guards, &error))
        override_write(&text, &(struct override){"app", model, &guards, .sidecar = &(struct sidecar_options){0}});

    json_t *again = json_object();
    if (!text.failed && !compose_merge_text(again, "override", buffer_reader(&text), &error))
        abort();
    json_decref(again);
    buffer_free(&text);
    free(guards.items);
    string_list_free(&files);
    workload_free(&workload);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *model = json_object();
    struct error error;
    const json_t *service = compose_merge_text(model, "input", reader_of(data, size), &error)
                                ? compose_find_service(model, "app", &error)
                                : NULL;

    if (service)
        gate(model, service);
    json_decref(model);
    return 0;
}

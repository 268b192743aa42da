#include "base/hash.h"
#include "gate/keeper.h"
#include "gate/platform.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The file starts with this. The image follows, aligned, and then the two lists. */
struct header {
    _Alignas(64) uint64_t image_length; /* 0 if the policy did not compile */
    uint64_t waiting_length, notices_length, digest;
    struct error error;
};

static struct reader joined(struct buffer *out, const struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        buffer_add_text(out, list->items[i]);
        buffer_add_byte(out, '\0');
    }
    must_be_whole(out);
    return buffer_reader(out);
}

/* The process ends right after this, so nothing is freed. */
static bool compile_into(const struct gate_options *options, int fd)
{
    struct string_list waiting = {0}, notices = {0};
    struct buffer texts[2] = {0};
    struct header header = {0};
    const struct policy *policy = options->load(options->load_context, &waiting, &notices, &header.error);
    struct reader image = policy ? policy_image(policy) : reader_of("", 0);

    header.image_length = image.length;
    header.waiting_length = joined(&texts[0], &waiting).length;
    header.notices_length = joined(&texts[1], &notices).length;
    /* Of the rules alone: the image also holds the upstream proxy's password. */
    for (size_t i = 0; policy && i < policy_rule_count(policy); i++) {
        struct policy_rule rule = policy_rule_at(policy, i);

        header.digest = header.digest * 31 + hash_bytes(reader_of_text(rule.origin.text)) * (rule.effect + 1);
    }
    return file_write_all(fd, reader_of(&header, sizeof header)) && file_write_all(fd, image) &&
           file_write_all(fd, buffer_reader(&texts[0])) && file_write_all(fd, buffer_reader(&texts[1]));
}

int compile_policy(const struct gate_options *options)
{
    int fd = platform_memory_file(), status = -1;
    pid_t child = fd < 0 ? -1 : fork();

    if (child == 0)
        _exit(compile_into(options, fd) ? EXIT_OK : EXIT_REFUSED);
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0)
        file_close(&fd);
    return fd;
}

static bool read_mapping(struct compiled *compiled, struct error *error)
{
    struct reader rest = compiled->mapping, image;
    struct header header;

    if (!reader_copy(&rest, &header, sizeof header) || !reader_take(&rest, header.image_length, &image) ||
        !reader_take(&rest, header.waiting_length, &compiled->waiting) ||
        !reader_take(&rest, header.notices_length, &compiled->notices))
        return error_set(error, "the compiled policy is cut short");
    if (header.image_length == 0) {
        *error = header.error;
        return false;
    }
    compiled->digest = header.digest;
    compiled->policy = policy_open(image, error);
    return compiled->policy != NULL;
}

bool compiled_open(struct compiled *compiled, int fd, struct error *error)
{
    struct stat status;
    void *mapping = MAP_FAILED;

    *compiled = (struct compiled){0};
    if (fd >= 0 && fstat(fd, &status) == 0)
        mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    file_close(&fd);
    if (mapping == MAP_FAILED) {
        error_set(error, "the process that compiles the policy failed, perhaps for lack of memory or descriptors");
        return error_fix(error, "try again; if that fails too, run: snigate restart");
    }
    compiled->mapping = reader_of(mapping, (size_t)status.st_size);
    if (read_mapping(compiled, error))
        return true;
    compiled_close(compiled);
    return false;
}

void compiled_close(struct compiled *compiled)
{
    if (compiled->policy)
        policy_free(compiled->policy);
    if (compiled->mapping.data)
        munmap((void *)compiled->mapping.data, compiled->mapping.length);
    *compiled = (struct compiled){0};
}

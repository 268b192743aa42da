/* Whether this user could undo the rules, or send packets that they never see. */
#include "base/file.h"
#include "base/process.h"
#include "setup/settings.h"
#include "setup/verify.h"

#include <libgen.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USE_SIDECAR "to keep root, use the sidecar: snigate init --sidecar"
/* The Feature's entrypoint leaves its PATH here, if it runs as root. */
#define ROOT_PATH_NOTE SETUP_CONFIG_FOLDER "/root-path"

/* Who can write one of these chooses the gate, or is root at the next start. */
static const char *const trusted_paths[] = {
    SETUP_CONFIG,
    SETUP_HOST_NOTE,
    "/usr/bin/" SETUP_PROGRAM,
    "/usr/lib/snigate/start",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/passwd",
    "/etc/sudoers",
    "/etc/sudoers.d/zz-snigate",
    "/usr/bin/sudo",
};

/* Set-user-ID programs that distributions ship, and that give no shell without a password. */
static const char *const usual_programs[] = {
    "bbsuid",      "bwrap",   "chage",  "chfn",       "chsh",      "crontab",   "doas",   "expiry",      "fusermount",
    "fusermount3", "gpasswd", "mount",  "mount.cifs", "mount.nfs", "newgidmap", "newgrp", "newuidmap",   "passwd",
    "ping",        "ping6",   "pkexec", "su",         "sudo",      "umount",    "exim4",  "unix_chkpwd", SETUP_PROGRAM,
};

bool container_has_capability(int capability)
{
    return prctl(PR_CAPBSET_READ, capability) == 1;
}

static bool holds_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];

    return syscall(SYS_capget, &header, held) != 0 ||
           (held[CAP_TO_INDEX(capability)].permitted & CAP_TO_MASK(capability));
}

bool user_can_write(const char *path)
{
    struct statvfs mount;
    struct stat status;

    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_RDONLY)))
        return false;
    /* An owner can change the mode. */
    return access(path, W_OK) == 0 || status.st_uid == getuid();
}

/* Whoever can write a folder above a file can replace the file. Gives the nearest such, or NULL; the caller frees it.
 */
static char *find_writable_at_or_above(struct reader path)
{
    char *copy = must_copy(path), *part = copy;

    while (!user_can_write(part) && strcmp(part, "/") != 0 && strcmp(part, ".") != 0)
        part = dirname(part);
    char *found = user_can_write(part) ? must_format("%s", part) : NULL;
    free(copy);
    return found;
}

/* Returns whether it ran and succeeded. */
static bool ask_program(const char *name, const char *first, const char *second, struct buffer *output)
{
    struct string_list words = {0};
    struct buffer errors = {0};
    struct error ignored;

    string_list_add(&words, name);
    string_list_add(&words, first);
    string_list_add(&words, second);
    int status = process_run(&words, (struct process_streams){&(struct buffer){0}, output, &errors}, &ignored);
    string_list_free(&words);
    buffer_free(&errors);
    return status == 0;
}

static bool is_helper_command(struct reader command)
{
    struct reader program;

    return reader_field(&command, ' ', &program) && reader_accept_suffix(&program, "/" SETUP_PROGRAM) &&
           !reader_contains(program, '*');
}

/* In the long listing, each command stands on a line of its own, after a tab. A later "!ALL" takes all back. */
static bool sudo_gives_root(struct error *way)
{
    struct buffer listing = {0};
    struct reader text = ask_program("sudo", "-n", "-ll", &listing) ? buffer_reader(&listing) : reader_of_text(""),
                  line;
    bool gives = false;

    while (reader_field(&text, '\n', &line)) {
        if (!reader_accept(&line, "\t") || is_helper_command(line))
            continue;
        if (reader_equals(line, "!ALL"))
            gives = false;
        else if (reader_peek(&line) != '!')
            gives = !error_set(way, "sudo lets this user run %.*s", READER_PRINTF(line));
    }
    buffer_free(&listing);
    return gives;
}

static bool doas_gives_root(struct error *way)
{
    struct buffer output = {0};
    bool gives = ask_program("doas", "-n", "true", &output);

    buffer_free(&output);
    return gives && !error_set(way, "doas lets this user run any command");
}

static bool is_unusual_setuid(const char *path)
{
    struct stat status;

    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_ISUID) || status.st_uid != 0 ||
        access(path, X_OK) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(usual_programs); i++)
        if (strcmp(strrchr(path, '/') + 1, usual_programs[i]) == 0)
            return false;
    return true;
}

static bool setuid_gives_root(struct error *way)
{
    static const char *const folders[] = {"/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin", "/bin",
                                          "/sbin"};
    bool gives = false;

    for (size_t i = 0; !gives && i < COUNT_OF(folders); i++) {
        struct string_list paths = {0};

        list_folder(folders[i], &paths);
        for (size_t j = 0; !gives && j < paths.count; j++)
            gives = is_unusual_setuid(paths.items[j]) && !error_set(way, "%s is set-user-ID root", paths.items[j]);
        string_list_free(&paths);
    }
    return gives;
}

/* The dev container tools keep a container alive with a loop that looks `sleep` up in PATH, every second. */
static bool path_gives_root(struct error *way)
{
    struct buffer note = {0};
    struct error ignored;
    bool noted = file_read(ROOT_PATH_NOTE, MIB, &note, &ignored) == FILE_OK, gives = false;
    struct reader rest = reader_trimmed(buffer_reader(&note)), folder;

    while (noted && !gives && reader_field(&rest, ':', &folder)) {
        char *writable = find_writable_at_or_above(folder);

        gives = writable != NULL;
        if (gives) {
            error_set(way, "the container's own command is root's, and runs what this user puts in %.*s",
                      READER_PRINTF(folder));
            error_fix(way, "set \"containerUser\" to this user, as `snigate init` does, and rebuild; " USE_SIDECAR);
        }
        free(writable);
    }
    buffer_free(&note);
    return gives;
}

static bool find_way_to_root(struct error *way)
{
    if (geteuid() == 0)
        error_set(way, "this user is root");
    else if (!sudo_gives_root(way) && !doas_gives_root(way) && !setuid_gives_root(way))
        return path_gives_root(way);
    error_fix(way, "take that away, and leave keepSudo off; " USE_SIDECAR);
    return true;
}

static void probe_capabilities(struct findings *findings, const struct error *way_to_root)
{
    if (holds_capability(CAP_NET_ADMIN))
        finding(findings, "root", FINDING_FAIL, "run the workload as a user without it; " USE_SIDECAR,
                "this user holds NET_ADMIN, and can remove the rules");
    else if (way_to_root && container_has_capability(CAP_NET_ADMIN))
        finding(findings, "root", FINDING_FAIL, way_to_root->fix, "%s, and root can remove the rules",
                way_to_root->message);
    else
        finding(findings, "root", FINDING_OK, NULL, "found no way for this user to gain NET_ADMIN");

    if (holds_capability(CAP_NET_RAW) || (way_to_root && container_has_capability(CAP_NET_RAW)))
        finding(findings, "net-raw", FINDING_FAIL, "run the container with --cap-drop NET_RAW",
                "this user can gain NET_RAW, and forge packets");
    else
        finding(findings, "net-raw", FINDING_OK, NULL, "this user cannot forge packets");

    if (container_has_capability(CAP_SYS_ADMIN) || container_has_capability(CAP_SYS_MODULE))
        finding(findings, "privileged", FINDING_FAIL, "run it without --privileged, SYS_ADMIN and SYS_MODULE",
                "the container is privileged, so its root is the host's");
    else
        finding(findings, "privileged", FINDING_OK, NULL, "the container is not privileged");
}

static void probe_trusted_paths(struct findings *findings)
{
    char *writable = NULL;

    for (size_t i = 0; !writable && i < COUNT_OF(trusted_paths); i++)
        writable = find_writable_at_or_above(reader_of_text(trusted_paths[i]));
    if (writable)
        finding(findings, "settings", FINDING_FAIL, "give it to root, or mount it read-only",
                "this user can write %s, and so choose the gate or become root", writable);
    else
        finding(findings, "settings", FINDING_OK, NULL, "this user cannot choose the gate or its exceptions");
    free(writable);
}

void probe_privileges(struct findings *findings)
{
    struct error way;

    probe_capabilities(findings, find_way_to_root(&way) ? &way : NULL);
    /* Behind a sidecar, the helper reads none of this container's files. */
    if (container_has_capability(CAP_NET_ADMIN) && geteuid() != 0)
        probe_trusted_paths(findings);
}

#include "base/file.h"
#include "base/timestamp.h"
#include "state/logfile.h"
#include "state/logreader.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define LOG "log"

static struct error error;

static int enter_folder(void **state)
{
    *state = strdup("/tmp/snigate-log-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static int leave_folder(void **state)
{
    for (enum log_part part = 0; part < LOG_PART_COUNT; part++)
        unlink(log_part_path(LOG, part).text);
    int status = chdir("/") | rmdir(*state);
    free(*state);
    return status;
}

static void append(const char *text)
{
    int fd = logfile_open(LOG, &error);

    assert_true(fd >= 0 && file_write_all(fd, reader_of_text(text)));
    close(fd);
}

static void add_line(struct buffer *lines, const char *verdict, const char *host, int days_old)
{
    buffer_printf(lines, "{\"time\":\"%s\",\"verdict\":\"%s\",\"host\":\"%s\"}\n",
                  timestamp_format(timestamp_now() - days_old * DAY_MS).text, verdict, host);
}

static void note(const char *verdict, const char *host, int days_old)
{
    struct buffer line = {0};

    add_line(&line, verdict, host, days_old);
    append(buffer_text(&line));
    buffer_free(&line);
}

static void fill(void)
{
    append("");
    assert_int_equal(truncate(LOG, LOGFILE_SIZE_MAX), 0);
}

static void rotate(void)
{
    fill();
    assert_true(logfile_rotate(LOG, &error));
}

static void expect_next(struct logreader *reader, const char *expected)
{
    struct buffer hosts = {0};
    struct logline line;

    while (logreader_next(reader, &line))
        logline_show(&hosts, "", line.fields[LOG_HOST], " ");
    assert_string_equal(buffer_text(&hosts), expected);
    buffer_free(&hosts);
}

static void expect_hosts(const char *expected)
{
    struct logreader reader;

    assert_true(logreader_open(&reader, LOG, &error));
    expect_next(&reader, expected);
    logreader_close(&reader);
}

static struct stat status_of(const char *path)
{
    struct stat status;

    assert_int_equal(stat(path, &status), 0);
    return status;
}

static void the_log_is_private_and_never_a_link(UNUSED void **state)
{
    append("");
    assert_int_equal(chmod(LOG, 0644), 0);
    append("");
    assert_int_equal(status_of(LOG).st_mode & 0777, 0600);
    assert_int_equal(symlink(LOG, LOG ".1"), 0);
    assert_int_equal(logfile_open(LOG ".1", &error), -1);
    assert_non_null(strstr(error.message, "symbolic link"));
}

static void half_a_line_does_not_swallow_the_next(UNUSED void **state)
{
    append("{\"host\":\"to");
    note("deny", "a", 0);
    expect_hosts("a ");
}

static void a_log_with_room_stays(UNUSED void **state)
{
    note("deny", "a", 0);
    assert_true(logfile_rotate(LOG, &error));
    assert_int_equal(access(LOG ".1", F_OK), -1);
}

static void first_refusals_outlive_rotation_until_they_are_old(UNUSED void **state)
{
    note("deny", "ancient", LOGFILE_KEPT_DAYS + 1);
    note("deny", "a", 1);
    note("allow", "b", 0);
    note("deny", "a", 0);
    note("would-deny", "c", 0);
    rotate();
    note("deny", "a", 0);
    expect_hosts("ancient a b a c a ");
    rotate();
    rotate();
    expect_hosts("a c ");
    assert_int_equal(status_of(LOG ".kept").st_mode & 0777, 0600);
}

static void a_flood_pushes_nothing_out(UNUSED void **state)
{
    struct buffer lines = {0};
    char host[200];

    note("deny", "earliest", 0);
    for (int i = 0; lines.length < LOGFILE_KEPT_MAX + MIB; i++) {
        snprintf(host, sizeof host, "%0190d", i);
        add_line(&lines, "deny", host, 0);
    }
    append(buffer_text(&lines));
    rotate();
    rotate();
    buffer_clear(&lines);
    assert_int_equal(file_read(LOG ".kept", LOGFILE_KEPT_MAX, &lines, &error), FILE_OK);
    assert_true(lines.length > LOGFILE_KEPT_MAX - KIB);
    assert_non_null(strstr(buffer_text(&lines), "earliest"));
    buffer_free(&lines);
}

static void gates_that_race_rotate_once(UNUSED void **state)
{
    int status;

    note("allow", "a", 0);
    fill();
    for (int i = 0; i < 8; i++)
        if (fork() == 0)
            _exit(logfile_rotate(LOG, &error) && logfile_open(LOG, &error) >= 0 ? 0 : 1);
    while (wait(&status) > 0)
        assert_int_equal(status, 0);
    expect_hosts("a ");
}

static void catch_up(struct logreader *reader, const char *expected)
{
    assert_true(logreader_resume(reader, &error));
    expect_next(reader, expected);
}

static void a_follower_misses_and_repeats_nothing(UNUSED void **state)
{
    struct logreader reader;

    assert_true(logreader_open(&reader, LOG, &error));
    note("deny", "a", 0);
    catch_up(&reader, "a ");
    note("deny", "b", 0);
    rotate();
    catch_up(&reader, "b ");
    note("deny", "c", 0);
    catch_up(&reader, "c ");
    rotate();
    note("deny", "d", 0);
    rotate();
    note("deny", "e", 0);
    catch_up(&reader, "d ");
    catch_up(&reader, "e ");
    catch_up(&reader, "");
    logreader_close(&reader);
}

int main(void)
{
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_log_is_private_and_never_a_link),
        IN_FOLDER(half_a_line_does_not_swallow_the_next),
        IN_FOLDER(a_log_with_room_stays),
        IN_FOLDER(first_refusals_outlive_rotation_until_they_are_old),
        IN_FOLDER(a_flood_pushes_nothing_out),
        IN_FOLDER(gates_that_race_rotate_once),
        IN_FOLDER(a_follower_misses_and_repeats_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

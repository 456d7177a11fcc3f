/* SPDX-License-Identifier: BSD-2-Clause */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../symbols/test_elf.h"
#include "target.h"

/* A process whose leader thread has exited. It runs a private copy of a program, with a space, a
 * newline and a parenthesis in its name. */
struct test_process {
    char *directory, *path;
    pid_t pid;
};

static struct test_process start_test_process(void)
{
    struct test_process test_process = {.directory = test_directory_create()};
    test_process.path = lg_format_string("%s/a b\n) c", test_process.directory);
    free(test_elf_run_command("symbols/threaded", "cp \"$F\" '%s'", test_process.path));
    CU_ASSERT_FATAL(posix_spawn(&test_process.pid, test_process.path, nullptr, nullptr,
                                (char *[]){(char *)"one", nullptr}, environ) == 0);
    struct lg_process_status status = {};
    for (int attempt = 0; attempt < 20000 && !status.leader_exited; attempt++, usleep(1000))
        lg_error_destroy(lg_process_get_status(test_process.pid, &status));
    CU_ASSERT(status.leader_exited && status.pid == test_process.pid &&
              status.parent_pid == getpid());
    return test_process;
}

static void kill_test_process(struct test_process *test_process)
{
    kill(test_process->pid, SIGKILL);
    waitpid(test_process->pid, nullptr, 0);
    test_directory_remove(&test_process->directory);
    free(test_process->path);
}

TEST(a_process_without_its_leader_is_found_and_read)
{
    LG_CLEANUP(kill_test_process) struct test_process test_process = start_test_process();
    LG_AUTO_FREE char *command = lg_process_get_command_line(test_process.pid);
    ASSERT_STRING(command, "one");
    CU_ASSERT(!lg_process_is_exiting(test_process.pid) && !lg_process_is_exiting(getpid()));
    LG_AUTO_CLOSE int fd = open(test_process.path, O_RDONLY | O_CLOEXEC);
    lg_pids running = {}, descendants = {};
    lg_process_find_by_executable(fd, &running);
    CU_ASSERT(running.count == 1 && running.items[0] == test_process.pid);
    LG_PUSH(&descendants, getpid());
    lg_process_add_descendants(&descendants);
    CU_ASSERT(descendants.count == 2 && descendants.items[1] == test_process.pid);
    free(running.items);
    free(descendants.items);
}

TEST(open_mapping_returns_the_original_of_a_replaced_executable)
{
    LG_CLEANUP(kill_test_process) struct test_process test_process = start_test_process();
    struct stat original, opened;
    CU_ASSERT(stat(test_process.path, &original) == 0);
    free(test_elf_run_command(test_process.path, "rm \"$F\" && cp /bin/true \"$F\""));
    LG_CLEANUP(lg_mappings_clear) lg_mappings mappings = {};
    ASSERT_OK(lg_process_get_mappings(test_process.pid, &mappings));
    ASSERT_NUMBER(mappings.count, 3); /* with libc and the dynamic linker */
    LG_FOR_EACH (mapping, &mappings) {
        LG_AUTO_CLOSE int fd = -1;
        ASSERT_NUMBER(mapping->is_main_executable, strcmp(mapping->path, test_process.path) == 0);
        /* In the second iteration map_files has no such range, which simulates a denied access. */
        for (int iteration = 0; iteration < 2; iteration++, mapping->end++) {
            lg_close_guard(&fd);
            ASSERT_OK(lg_process_open_mapping(test_process.pid, mapping, &fd));
            CU_ASSERT(fstat(fd, &opened) == 0);
            ASSERT_NUMBER(opened.st_ino == original.st_ino, mapping->is_main_executable);
        }
    }
    CU_ASSERT_FATAL(mappings.items && mappings.items[0].is_main_executable);
    int fd;
    mappings.items[0].is_main_executable = false;
    ASSERT_FAILS(lg_process_open_mapping(test_process.pid, &mappings.items[0], &fd), "cannot open");
}

TEST(an_exited_process_fails_with_esrch)
{
    LG_CLEANUP(kill_test_process) struct test_process test_process = start_test_process();
    siginfo_t info;
    kill(test_process.pid, SIGKILL);
    waitid(P_PID, (id_t)test_process.pid, &info, WEXITED | WNOWAIT);
    CU_ASSERT(lg_process_is_exiting(test_process.pid) && lg_process_is_exiting(INT32_MAX));
    struct lg_process_status status;
    lg_mappings mappings = {};
    int fd;
    struct lg_error *errors[] = {
        lg_process_get_status(test_process.pid, &status),
        lg_process_get_mappings(test_process.pid, &mappings),
        lg_process_open_root(test_process.pid, &fd),
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(errors); i++) {
        CU_ASSERT(errors[i] && errors[i]->errno_value == ESRCH);
        ASSERT_FAILS(errors[i], "cannot find process");
    }
}

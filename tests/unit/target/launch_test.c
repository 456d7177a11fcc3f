/* SPDX-License-Identifier: BSD-2-Clause */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../symbols/test_elf.h"
#include "target.h"

#define TIMEOUT_NS (20 * LG_NS_PER_S)

static struct lg_error *launch_command(char *const *argv, const struct lg_user *user,
                                       bool trace_children, struct lg_launch **launch)
{
    LG_TRY(lg_launch_create(&(struct lg_launch_options){argv, user, -1, trace_children}, launch));
    return lg_launch_execute(*launch);
}

static struct lg_launch *launch_script(const char *script, const struct lg_user *user,
                                       bool trace_children)
{
    struct lg_launch *launch = nullptr;
    char *argv[] = {(char *)"sh", (char *)"-c", (char *)script, nullptr};
    CU_ASSERT_FATAL(unit_check_error(launch_command(argv, user, trace_children, &launch), nullptr,
                                     script, __FILE__, __LINE__));
    return launch;
}

struct event_log {
    char events[64];
};

/* Resumes every stop until the command exits or `timeout_ns` elapses. Returns one letter for each
 * stop: e for exec, f for fork, s for signal. */
static struct event_log resume_until_exit(struct lg_launch *launch, uint64_t timeout_ns)
{
    struct event_log event_log = {};
    size_t length = 0;
    for (uint64_t deadline_ns = lg_get_monotonic_ns() + timeout_ns;
         !lg_launch_has_exited(launch) && lg_get_monotonic_ns() < deadline_ns; usleep(200)) {
        for (struct lg_ptrace_stop stop;
             lg_launch_poll_stop(launch, &stop) && length + 1 < sizeof(event_log.events);) {
            event_log.events[length++] = "efs"[stop.reason];
            lg_launch_resume(launch, &stop, false);
        }
    }
    return event_log;
}

static void check_script(const char *script, bool trace_children, const char *expected_stops,
                         int status)
{
    LG_AUTO(lg_launch) launch = launch_script(script, nullptr, trace_children);
    ASSERT_STRING(resume_until_exit(launch, TIMEOUT_NS).events, expected_stops);
    ASSERT_NUMBER(lg_launch_finish(launch, true), status);
}

TEST(each_exec_and_fork_reports_one_stop)
{
    check_script("/bin/true; (exit 1); exec /bin/false", true, "efefe", 1);
    check_script("/bin/true; (exit 1); exec /bin/false", false, "ee", 1);
}

TEST(signals_are_forwarded)
{
    check_script("trap 'exit 7' USR1; kill -USR1 $$; exit 1", true, "e", 7);
    check_script("trap 'exit 8' URG; kill -URG $$; exit 1", true, "e", 8);
    check_script("trap 'exit 9' TRAP; kill -TRAP $$; exit 1", true, "e", 9);
    check_script("kill -KILL $$", true, "e", 128 + SIGKILL);
}

TEST(no_signal_is_blocked_in_the_command)
{
    sigset_t blocked, previous_mask;
    sigfillset(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous_mask);
    check_script("exec grep -q 'SigBlk:.0*$' /proc/self/status", true, "ee", 0);
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
}

TEST(a_stopped_command_stays_stopped_until_it_is_continued)
{
    LG_AUTO(lg_launch) launch = launch_script("kill -STOP $$; exit 4", nullptr, true);
    resume_until_exit(launch, 100 * LG_NS_PER_MS);
    CU_ASSERT_FATAL(!lg_launch_has_exited(launch));
    for (int attempt = 0; attempt < 1000 && !lg_launch_has_exited(launch); attempt++) {
        kill(lg_launch_get_pid(launch), SIGCONT);
        resume_until_exit(launch, 20 * LG_NS_PER_MS);
    }
    ASSERT_NUMBER(lg_launch_finish(launch, true), 4);
}

TEST(finish_terminates_a_ptrace_stopped_running_or_group_stopped_command)
{
    static const char *const scripts[] = {"exec sleep 60", "exec sleep 60",
                                          "kill -STOP $$; exec sleep 60"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(scripts); i++) {
        LG_AUTO(lg_launch) launch = launch_script(scripts[i], nullptr, true);
        resume_until_exit(launch, i ? 50 * LG_NS_PER_MS : 0);
        ASSERT_NUMBER(lg_launch_finish(launch, true), 128 + SIGTERM);
    }
}

TEST(a_detached_process_has_no_tracer)
{
    LG_AUTO(lg_launch)
    launch = launch_script("grep -q 'TracerPid:.0$' /proc/$$/status", nullptr, true);
    struct lg_ptrace_stop stop;
    CU_ASSERT_FATAL(lg_launch_poll_stop(launch, &stop));
    lg_launch_detach(launch, &stop);
    ASSERT_STRING(resume_until_exit(launch, TIMEOUT_NS).events, "");
    ASSERT_NUMBER(lg_launch_finish(launch, true), 0);
}

TEST(threads_report_stops_for_a_kernel_signal_a_fork_and_an_exec)
{
    LG_AUTO_FREE char *program = test_elf_get_path("symbols/threaded");
    LG_AUTO(lg_launch) launch = nullptr;
    ASSERT_OK(
        launch_command((char *[]){program, (char *)"/bin/false", nullptr}, nullptr, true, &launch));
    ASSERT_STRING(resume_until_exit(launch, TIMEOUT_NS).events, "esfe");
    ASSERT_NUMBER(lg_launch_finish(launch, true), 1);
}

TEST(destroy_kills_a_child_before_its_exec)
{
    struct lg_launch *launch;
    char *argv[] = {(char *)"true", nullptr};
    ASSERT_OK(lg_launch_create(&(struct lg_launch_options){argv, nullptr, -1, true}, &launch));
    pid_t pid = lg_launch_get_pid(launch);
    lg_launch_destroy(launch);
    CU_ASSERT(waitpid(pid, nullptr, WNOHANG) < 0 && errno == ECHILD);
}

TEST(exec_failures_have_the_same_error_kinds_as_env)
{
    static const struct {
        const char *program;
        enum lg_error_kind kind;
    } cases[] = {{"livegrind-no-such-command", LG_ERROR_COMMAND_NOT_FOUND},
                 {"/etc/passwd", LG_ERROR_CANNOT_EXECUTE}};
    for (size_t i = 0; i < LG_ARRAY_SIZE(cases); i++) {
        LG_AUTO(lg_launch) launch = nullptr;
        struct lg_error *error =
            launch_command((char *[]){(char *)cases[i].program, nullptr}, nullptr, true, &launch);
        CU_ASSERT(error && error->kind == cases[i].kind && error->hint);
        ASSERT_FAILS(error, cases[i].program);
    }
}

/* Kills the calling process while the command is in a signal-delivery-stop. */
[[noreturn]] static void trace_and_kill_self(const char *script)
{
    struct lg_launch *launch = launch_script(script, nullptr, true);
    struct lg_ptrace_stop stop;
    if (lg_launch_poll_stop(launch, &stop))
        lg_launch_resume(launch, &stop, false);
    siginfo_t info;
    waitid(P_PID, (id_t)lg_launch_get_pid(launch), &info, WSTOPPED | WNOWAIT);
    raise(SIGKILL);
    _exit(1);
}

TEST(a_pending_signal_is_delivered_after_the_tracer_is_killed)
{
    int pipe_fds[2];
    CU_ASSERT_FATAL(pipe(pipe_fds) == 0);
    pid_t tracer = fork();
    if (tracer == 0) {
        dup2(pipe_fds[1], STDOUT_FILENO);
        trace_and_kill_self("trap 'printf y' USR1; kill -USR1 $$");
    }
    close(pipe_fds[1]);
    char output[2] = "";
    ASSERT_NUMBER(read(pipe_fds[0], output, 1), 1);
    ASSERT_STRING(output, "y");
    close(pipe_fds[0]);
    waitpid(tracer, nullptr, 0);
}

TEST(under_sudo_the_command_and_new_files_belong_to_the_invoking_user)
{
    setenv("SUDO_UID", "65534", 1);
    setenv("SUDO_GID", "65534", 1);
    LG_AUTO(lg_user) user = nullptr;
    ASSERT_OK(lg_user_create(LG_USER_WITH_ACCOUNT, &user));
    unsetenv("SUDO_UID");
    /* SUDO_UID and SUDO_GID are ignored unless the effective user is root. */
    uid_t expected = geteuid() ? geteuid() : 65534;
    LG_AUTO(lg_launch)
    launch = launch_script(
        geteuid() ? "test $(id -u) != 65534"
                  : "test \"$(id -ru) $(id -G) $USER $HOME\" = '65534 65534 nobody /nonexistent'",
        user, true);
    resume_until_exit(launch, TIMEOUT_NS);
    ASSERT_NUMBER(lg_launch_finish(launch, true), 0);

    ASSERT_OK(lg_user_impersonate(user));
    LG_AUTO_FCLOSE FILE *user_file = tmpfile();
    lg_user_end_impersonation(user);
    LG_AUTO_FCLOSE FILE *root_file = tmpfile();
    struct stat file;
    CU_ASSERT(user_file && fstat(fileno(user_file), &file) == 0 && file.st_uid == expected);
    CU_ASSERT(root_file && fstat(fileno(root_file), &file) == 0 && file.st_uid == geteuid());
}

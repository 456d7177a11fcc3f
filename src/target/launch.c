/* SPDX-License-Identifier: BSD-2-Clause */
#include "launch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "user.h"

/* The message that the child sends if it cannot execute the command. */
struct exec_failure {
    int error_number;
    bool at_exec; /* if false, lg_user_drop_privileges failed */
};

/* Other threads may have held locks at the fork, so this must not allocate. The command inherits
 * the descriptors that livegrind inherited; all others are close-on-exec. */
[[noreturn]] static void run_child(const struct lg_launch_options *options, char **environment,
                                   int socket_fd)
{
    char start_byte;
    if (!lg_user_allow_ptrace() || send(socket_fd, "", 1, MSG_NOSIGNAL) != 1 ||
        read(socket_fd, &start_byte, 1) != 1)
        _exit(125);
    for (int fd = STDIN_FILENO; options->terminal_fd >= 0 && fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(options->terminal_fd, fd);
    struct exec_failure failure = {};
    if (lg_user_drop_privileges(options->user)) {
        sigset_t no_signals;
        sigemptyset(&no_signals);
        sigprocmask(SIG_SETMASK, &no_signals, nullptr);
        execvpe(options->argv[0], options->argv, environment);
        failure.at_exec = true;
    }
    failure.error_number = errno;
    send(socket_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(125);
}

struct lg_error *lg_launch_create(const struct lg_launch_options *options,
                                  struct lg_launch **launch)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return lg_error_create_errno(errno, "cannot launch %s", options->argv[0]);
    LG_AUTO_FREE char **environment = lg_user_build_environment(options->user).items;
    /* None of livegrind's handlers may run in the child while it waits. */
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    pid_t pid = fork();
    if (pid == 0) {
        close(sockets[0]);
        run_child(options, environment, sockets[1]);
    }
    int error_number = errno;
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    close(sockets[1]);
    if (pid < 0) {
        close(sockets[0]);
        return lg_error_create_errno(error_number, "cannot launch %s", options->argv[0]);
    }
    /* If SIGCHLD was inherited as ignored, stops would not be signalled and exit statuses would be
     * discarded. */
    signal(SIGCHLD, SIG_DFL);
    *launch = LG_NEW(struct lg_launch, 1);
    **launch = (struct lg_launch){
        .pid = pid,
        .program = lg_copy_string(options->argv[0]),
        .socket_fd = sockets[0],
        .trace_children = options->trace_children,
    };
    return nullptr;
}

pid_t lg_launch_get_pid(const struct lg_launch *launch)
{
    return launch->pid;
}

static struct lg_error *create_exec_error(const struct lg_launch *launch)
{
    const char *program = launch->program;
    struct exec_failure failure;
    if (recv(launch->socket_fd, &failure, sizeof(failure), MSG_DONTWAIT) != sizeof(failure))
        return lg_error_create("%s was terminated before its exec", program);
    if (!failure.at_exec)
        return lg_error_set_hint(lg_error_create_errno(failure.error_number,
                                                       "cannot run %s as the invoking user",
                                                       program),
                                 "pass --as-root to run it as root");
    struct lg_error *error = lg_error_create_errno(failure.error_number, "cannot run %s", program);
    if (failure.error_number != ENOENT) {
        error->kind = LG_ERROR_CANNOT_EXECUTE;
        return lg_error_set_hint(error,
                                 "check that it is a program that the invoking user may execute");
    }
    error->kind = LG_ERROR_COMMAND_NOT_FOUND;
    if (!strchr(program, '/'))
        return lg_error_set_hint(error, "give its path, as in ./%s; sudo sets a PATH of its own",
                                 program);
    return lg_error_set_hint(error, access(program, F_OK) == 0
                                        ? "install the interpreter that it names"
                                        : "check the path");
}

struct lg_error *lg_launch_execute(struct lg_launch *launch)
{
    /* The child sends one byte once it can be traced. */
    char is_traceable;
    if (TEMP_FAILURE_RETRY(read(launch->socket_fd, &is_traceable, 1)) != 1)
        return create_exec_error(launch);
    if (!lg_tracees_seize(launch))
        return lg_error_set_hint(
            lg_error_create_errno(errno, "cannot attach to %s with ptrace", launch->program),
            "run livegrind outside debuggers and with ptrace allowed, or start the "
            "command yourself and use -p");
    send(launch->socket_fd, "", 1, MSG_NOSIGNAL);
    while (!launch->has_exited) {
        struct lg_ptrace_stop stop;
        enum lg_launch_event event = lg_tracees_handle_event(launch, true, &stop);
        if (event == LG_LAUNCH_IDLE)
            break;
        if (event != LG_LAUNCH_STOPPED)
            continue;
        if (stop.reason == LG_PTRACE_STOP_EXEC) {
            launch->has_executed = launch->has_pending_exec_stop = true;
            return nullptr;
        }
        lg_launch_resume(launch, &stop, true);
    }
    return create_exec_error(launch);
}

bool lg_launch_poll_stop(struct lg_launch *launch, struct lg_ptrace_stop *stop)
{
    if (launch->has_pending_exec_stop) {
        launch->has_pending_exec_stop = false;
        *stop = (struct lg_ptrace_stop){LG_PTRACE_STOP_EXEC, launch->pid, launch->pid};
        return true;
    }
    enum lg_launch_event event;
    do
        event = lg_tracees_handle_event(launch, false, stop);
    while (event == LG_LAUNCH_HANDLED);
    return event == LG_LAUNCH_STOPPED;
}

bool lg_launch_has_exited(const struct lg_launch *launch)
{
    return launch->has_exited;
}

int lg_launch_finish(struct lg_launch *launch, bool should_terminate)
{
    /* Signal before detaching, so that a command in a ptrace stop executes as little as possible.
     */
    if (!launch->has_exited && should_terminate)
        kill(launch->pid, launch->has_executed ? SIGTERM : SIGKILL);
    launch->has_pending_exec_stop = false;
    lg_tracees_detach_all(launch);
    /* A command in a group-stop would not handle the signal. */
    if (!launch->has_exited)
        kill(launch->pid, SIGCONT);
    struct lg_ptrace_stop stop;
    while (!launch->has_exited && lg_tracees_handle_event(launch, true, &stop) != LG_LAUNCH_IDLE)
        continue;
    return launch->exit_status;
}

void lg_launch_destroy(struct lg_launch *launch)
{
    if (!launch)
        return;
    if (!launch->has_executed)
        lg_launch_finish(launch, true);
    else if (!launch->is_detaching_all)
        lg_tracees_detach_all(launch);
    close(launch->socket_fd);
    free(launch->tracees.items);
    free(launch->detached_pids.items);
    free(launch->program);
    free(launch);
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "job_control.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* The longest wait for the job's other processes to run their SIGTSTP handlers and stop. */
static constexpr uint64_t STOP_TIMEOUT_NS = 500 * LG_NS_PER_MS;

struct lg_job_control {
    struct lg_targets *targets;
    int terminal_fd; /* the controlling terminal, or -1 */
    bool has_screen;
    bool is_stop_requested;    /* a terminal stop signal has arrived since the last SIGCONT */
    uint64_t stop_deadline_ns; /* UINT64_MAX unless a stop is in progress */
};

static sigset_t get_terminal_stop_signals()
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGTTIN);
    sigaddset(&signals, SIGTTOU);
    return signals;
}

struct lg_job_control *lg_job_control_create(struct lg_targets *targets, int signal_fd,
                                             bool has_screen)
{
    sigset_t signals = get_terminal_stop_signals();
    sigaddset(&signals, SIGQUIT);
    lg_signal_fd_add(signal_fd, &signals);
    struct lg_job_control *job = LG_NEW(struct lg_job_control, 1);
    *job = (struct lg_job_control){
        .targets = targets,
        .terminal_fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC),
        .has_screen = has_screen,
        .stop_deadline_ns = UINT64_MAX,
    };
    return job;
}

void lg_job_control_destroy(struct lg_job_control *job)
{
    if (!job)
        return;
    sigset_t signals = get_terminal_stop_signals();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    lg_close_guard(&job->terminal_fd);
    free(job);
}

bool lg_job_control_has_hung_up(const struct lg_job_control *job)
{
    struct pollfd terminal = {.fd = job->terminal_fd};
    return poll(&terminal, 1, 0) > 0 && terminal.revents & POLLHUP;
}

/* Returns the process group that the command has created, as bash and timeout do, or 0. Untraced,
 * it would have been the leader of the job's group already, and would have stayed in it. */
static pid_t get_separate_group(const struct lg_job_control *job)
{
    const struct lg_launch *launch = job->targets->launch;
    pid_t pid = lg_launch_get_pid(launch);
    return !lg_launch_has_exited(launch) && getpgid(pid) == pid ? pid : 0;
}

static void signal_separate_group(const struct lg_job_control *job, int number)
{
    pid_t group = get_separate_group(job);
    if (group)
        killpg(group, number);
}

/* siginfo does not say whether kill() named livegrind or its whole process group. */
static struct lg_error *check_command_received(struct lg_job_control *job, int number,
                                               bool *has_received)
{
    /* In this order, as the signal moves from the pending set to a signal-delivery-stop. */
    *has_received = lg_launch_is_signal_pending(job->targets->launch, number);
    LG_TRY(lg_targets_handle_stops(job->targets));
    *has_received |= lg_launch_was_signal_just_delivered(job->targets->launch, number);
    return nullptr;
}

static struct lg_error *handle_termination_signal(struct lg_job_control *job, int number,
                                                  bool is_from_kernel,
                                                  enum lg_signal_action *action)
{
    /* The kernel reports a hang-up to the session leader alone. */
    if (is_from_kernel && (number != SIGHUP || getsid(0) != getpid())) {
        signal_separate_group(job, number);
        return nullptr;
    }
    bool has_received;
    LG_TRY(check_command_received(job, number, &has_received));
    const struct lg_launch *launch = job->targets->launch;
    if (has_received || lg_launch_has_exited(launch)) {
        *action = number == SIGTERM ? LG_SIGNAL_END_RUN : LG_SIGNAL_CONTINUE_RUN;
    } else if (number == SIGHUP && lg_job_control_has_hung_up(job)) {
        pid_t group = get_separate_group(job),
              recipient = group ? -group : lg_launch_get_pid(launch);
        kill(recipient, SIGHUP);
    } else {
        *action = LG_SIGNAL_TERMINATE_COMMAND;
    }
    return nullptr;
}

static void cancel_stop(struct lg_job_control *job)
{
    job->is_stop_requested = false;
    job->stop_deadline_ns = UINT64_MAX;
}

struct lg_error *lg_job_control_handle_signal(struct lg_job_control *job,
                                              const struct signalfd_siginfo *info,
                                              enum lg_signal_action *action)
{
    int number = (int)info->ssi_signo;
    *action = LG_SIGNAL_CONTINUE_RUN;
    if (lg_is_termination_signal(number))
        return handle_termination_signal(job, number, info->ssi_code == SI_KERNEL, action);
    sigset_t stop_signals = get_terminal_stop_signals();
    if (sigismember(&stop_signals, number) == 1) {
        job->is_stop_requested = true;
        signal_separate_group(job, number);
    } else if (number == SIGCONT) {
        cancel_stop(job);
    }
    return nullptr;
}

/* Makes the command's own group the foreground group, if the job is in the foreground. */
static bool transfer_terminal(const struct lg_job_control *job)
{
    pid_t group = get_separate_group(job);
    return group && !job->has_screen && tcgetpgrp(job->terminal_fd) == getpid() &&
           tcsetpgrp(job->terminal_fd, group) == 0;
}

/* Whether a process in the command's group has accessed the terminal from the background. */
static bool needs_terminal(const struct lg_launch *launch, int stop_signal)
{
    return stop_signal == SIGTTIN || stop_signal == SIGTTOU ||
           lg_launch_was_signal_just_delivered(launch, SIGTTIN) ||
           lg_launch_was_signal_just_delivered(launch, SIGTTOU);
}

static bool command_has_terminal(const struct lg_job_control *job)
{
    return tcgetpgrp(job->terminal_fd) == lg_launch_get_pid(job->targets->launch);
}

/* After `kill -STOP PID`, SIGCONT goes to the command alone, and would not resume livegrind. */
static bool should_stop(const struct lg_job_control *job, int stop_signal)
{
    if (job->is_stop_requested)
        return stop_signal || job->has_screen;
    if (stop_signal == SIGSTOP)
        return command_has_terminal(job);
    return stop_signal && job->terminal_fd >= 0;
}

/* Returns after SIGCONT, or at once in an orphaned process group. */
static void stop_self(int number)
{
    /* A stop signal would discard a SIGCONT that has resumed the job already. */
    sigset_t pending;
    if (sigpending(&pending) == 0 && !sigismember(&pending, SIGCONT))
        lg_raise_blocked_signal(number);
}

static void resume_command(struct lg_job_control *job)
{
    cancel_stop(job);
    lg_launch_clear_stop_signal(job->targets->launch);
    signal_separate_group(job, SIGCONT);
}

uint64_t lg_job_control_update(struct lg_job_control *job)
{
    struct lg_launch *launch = job->targets->launch;
    int stop_signal = lg_launch_get_stop_signal(launch);
    if (needs_terminal(launch, stop_signal) && transfer_terminal(job)) {
        resume_command(job);
    } else if (!should_stop(job, stop_signal)) {
        job->stop_deadline_ns = UINT64_MAX;
    } else {
        uint64_t now_ns = lg_get_monotonic_ns();
        job->stop_deadline_ns = LG_MIN(job->stop_deadline_ns, now_ns + STOP_TIMEOUT_NS);
        if (now_ns < job->stop_deadline_ns && !(stop_signal && lg_launch_are_all_stopped(launch)))
            return job->stop_deadline_ns;
        bool had_terminal = command_has_terminal(job);
        /* The screen's SIGTSTP handler restores the terminal. */
        stop_self(job->has_screen ? SIGTSTP : stop_signal);
        if (had_terminal)
            transfer_terminal(job);
        resume_command(job);
    }
    return UINT64_MAX;
}

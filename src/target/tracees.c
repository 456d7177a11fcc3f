/* SPDX-License-Identifier: BSD-2-Clause */
/* Handles ptrace events. Exec, fork and requested stops are reported to the caller; all others are
 * resumed transparently. */
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"

/* A thread in uninterruptible sleep cannot stop, so it may remain attached until livegrind exits.
 */
static constexpr uint64_t DETACH_TIMEOUT_NS = 200 * LG_NS_PER_MS;

/* A failure means that the thread was killed meanwhile, which a later wait reports. */
static void send_ptrace_request(enum __ptrace_request request, pid_t tid, int signal_number)
{
    ptrace(request, tid, nullptr, (void *)(intptr_t)signal_number);
}

static struct lg_tracee *find_tracee(struct lg_launch *launch, pid_t tid)
{
    LG_FOR_EACH (tracee, &launch->tracees)
        if (tracee->tid == tid)
            return tracee;
    return nullptr;
}

static void remove_tracee(struct lg_launch *launch, pid_t tid)
{
    struct lg_tracee *tracee = find_tracee(launch, tid);
    if (tracee)
        *tracee = launch->tracees.items[--launch->tracees.count];
}

static pid_t *find_detached_pid(struct lg_launch *launch, pid_t pid)
{
    LG_FOR_EACH (detached_pid, &launch->detached_pids)
        if (*detached_pid == pid)
            return detached_pid;
    return nullptr;
}

bool lg_tracees_seize(struct lg_launch *launch)
{
    intptr_t options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                       (launch->trace_children ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
    if (ptrace(PTRACE_SEIZE, launch->pid, nullptr, (void *)options) < 0)
        return false;
    LG_PUSH(&launch->tracees, (struct lg_tracee){.tid = launch->pid, .pid = launch->pid});
    return true;
}

/* A new thread is registered at its first stop, which may be reported before its creator's. */
static struct lg_tracee *register_tracee(struct lg_launch *launch, pid_t tid)
{
    struct lg_process_status status = {.pid = tid};
    if (tgkill(tid, tid, 0) < 0)
        lg_error_destroy(lg_process_get_status(tid, &status));
    pid_t *reused = find_detached_pid(launch, tid);
    if (reused)
        *reused = launch->detached_pids.items[--launch->detached_pids.count];
    uint32_t index = LG_PUSH(&launch->tracees, (struct lg_tracee){.tid = tid, .pid = status.pid});
    return &launch->tracees.items[index];
}

static bool should_trace(struct lg_launch *launch, pid_t pid)
{
    return !launch->is_detaching_all && !find_detached_pid(launch, pid) &&
           (launch->trace_children || pid == launch->pid);
}

static void resume_tracee(struct lg_launch *launch, struct lg_tracee *tracee, int signal_number)
{
    tracee->is_stopped = false;
    if (should_trace(launch, tracee->pid)) {
        send_ptrace_request(tracee->in_group_stop ? PTRACE_LISTEN : PTRACE_CONT, tracee->tid,
                            signal_number);
        return;
    }
    send_ptrace_request(PTRACE_DETACH, tracee->tid, signal_number);
    remove_tracee(launch, tracee->tid);
}

static bool is_stop_request(pid_t tid, int signal_number)
{
    siginfo_t info;
    return signal_number == LG_STOP_REQUEST_SIGNAL &&
           ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info) == 0 && info.si_code == SI_KERNEL;
}

/* A thread that calls exec takes over the leader's TID, and no exit is reported for its former TID.
 */
static void remove_former_tid(struct lg_launch *launch, pid_t tid)
{
    unsigned long former_tid;
    if (ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &former_tid) == 0 && (pid_t)former_tid != tid)
        remove_tracee(launch, (pid_t)former_tid);
}

/* A new thread or process is attached automatically, so it must be registered for
 * lg_tracees_detach_all to wait for it. */
static void register_new_child(struct lg_launch *launch, pid_t tid)
{
    unsigned long child;
    siginfo_t info;
    if (launch->is_detaching_all && ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &child) == 0 &&
        !find_tracee(launch, (pid_t)child) &&
        waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
        register_tracee(launch, (pid_t)child);
}

static bool handle_stop(struct lg_launch *launch, pid_t tid, int wait_status,
                        struct lg_ptrace_stop *stop)
{
    int event = wait_status >> 8, signal_number = wait_status & 0xff;
    if (event == PTRACE_EVENT_EXEC)
        remove_former_tid(launch, tid);
    else if (event && event != PTRACE_EVENT_STOP)
        register_new_child(launch, tid);
    struct lg_tracee *tracee = find_tracee(launch, tid);
    bool is_new = !tracee;
    if (is_new)
        tracee = register_tracee(launch, tid);
    tracee->in_group_stop = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    if (tracee->pid == launch->pid && event == PTRACE_EVENT_STOP)
        launch->stop_signal = tracee->in_group_stop ? signal_number : 0;
    else if (tracee->pid == launch->pid && !event && signal_number < NSIG)
        launch->delivery_ns[signal_number] = lg_get_monotonic_ns();

    *stop = (struct lg_ptrace_stop){.pid = tracee->pid, .tid = tid};
    bool should_report = should_trace(launch, tracee->pid);
    if (event == PTRACE_EVENT_EXEC)
        stop->reason = LG_PTRACE_STOP_EXEC;
    else if (is_new && tracee->pid == tid)
        stop->reason = LG_PTRACE_STOP_FORK;
    else if (!event && is_stop_request(tid, signal_number))
        stop->reason = LG_PTRACE_STOP_REQUESTED;
    else
        should_report = false;
    if (!should_report) {
        resume_tracee(launch, tracee, event ? 0 : signal_number);
        return false;
    }
    /* Consume this wait status, or waitid would return it in place of those of other threads. */
    siginfo_t info;
    waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG);
    tracee->is_stopped = true;
    return true;
}

static void handle_exit(struct lg_launch *launch, pid_t tid)
{
    siginfo_t info = {};
    waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG);
    remove_tracee(launch, tid);
    if (info.si_pid != launch->pid || launch->has_exited)
        return;
    launch->has_exited = true;
    launch->fatal_signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
    launch->exit_status = launch->fatal_signal ? 128 + launch->fatal_signal : info.si_status;
}

enum lg_launch_event lg_tracees_handle_event(struct lg_launch *launch, bool should_block,
                                             struct lg_ptrace_stop *stop)
{
    /* WNOWAIT, because consuming a stop clears its signal, which would be lost if livegrind were
     * killed before forwarding it. Tracees are reported without __WALL and WSTOPPED; omitting those
     * flags excludes livegrind's own clone children. */
    siginfo_t info = {};
    int options = WEXITED | WNOWAIT | (should_block ? 0 : WNOHANG);
    if (TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &info, options)) < 0 || !info.si_pid)
        return LG_LAUNCH_IDLE;
    if (info.si_code == CLD_TRAPPED)
        return handle_stop(launch, info.si_pid, info.si_status, stop) ? LG_LAUNCH_STOPPED
                                                                      : LG_LAUNCH_HANDLED;
    handle_exit(launch, info.si_pid);
    return LG_LAUNCH_HANDLED;
}

void lg_launch_resume(struct lg_launch *launch, const struct lg_ptrace_stop *stop, bool deliver)
{
    struct lg_tracee *tracee = find_tracee(launch, stop->tid);
    if (tracee && tracee->is_stopped)
        resume_tracee(launch, tracee,
                      deliver && stop->reason == LG_PTRACE_STOP_REQUESTED ? LG_STOP_REQUEST_SIGNAL
                                                                          : 0);
}

void lg_launch_detach(struct lg_launch *launch, const struct lg_ptrace_stop *stop)
{
    if (!find_detached_pid(launch, stop->pid))
        LG_PUSH(&launch->detached_pids, stop->pid);
    /* Only a stopped thread can be detached. */
    LG_FOR_EACH (tracee, &launch->tracees)
        if (tracee->pid == stop->pid && !tracee->is_stopped)
            send_ptrace_request(PTRACE_INTERRUPT, tracee->tid, 0);
    lg_launch_resume(launch, stop, false);
}

void lg_tracees_detach_all(struct lg_launch *launch)
{
    launch->is_detaching_all = true;
    for (uint32_t i = launch->tracees.count; i-- > 0;) {
        struct lg_tracee *tracee = &launch->tracees.items[i];
        if (tracee->is_stopped)
            resume_tracee(launch, tracee, 0);
        else
            send_ptrace_request(PTRACE_INTERRUPT, tracee->tid, 0);
    }
    uint64_t deadline_ns = lg_get_monotonic_ns() + DETACH_TIMEOUT_NS;
    for (struct lg_ptrace_stop stop;;) {
        if (lg_tracees_handle_event(launch, false, &stop) != LG_LAUNCH_IDLE)
            continue;
        if (!launch->tracees.count || lg_get_monotonic_ns() > deadline_ns)
            return;
        usleep(200);
    }
}

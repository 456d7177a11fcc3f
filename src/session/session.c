/* SPDX-License-Identifier: BSD-2-Clause */
#include "session.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#include "job_control.h"
#include "outputs.h"
#include "progress.h"
#include "report.h"
#include "tui.h"

enum {
    POLL_SIGNALS,
    POLL_CAPTURE,
    POLL_SCREEN,
};

struct session {
    const struct lg_session_options *options;
    struct lg_profile *profile;
    struct lg_tui *tui; /* or NULL */
    struct lg_targets *targets;
    struct lg_job_control *job; /* nullptr without a launched command */
    struct lg_outputs *outputs;
    int signal_fd;
    uint64_t next_tick_ns; /* 0 until counting has started */
    uint64_t deadline_ns;
    bool checkpoint_failed;
    bool is_stopping;
    bool command_has_sigterm; /* it was sent to the whole process group */
    bool has_received_sigint;
};

static void session_clear(struct session *session)
{
    lg_tui_destroy(session->tui);
    lg_job_control_destroy(session->job);
    lg_targets_destroy(session->targets);
    lg_outputs_destroy(session->outputs);
    lg_profile_destroy(session->profile);
    lg_close_guard(&session->signal_fd);
}

static struct lg_error *write_as_user(struct session *session,
                                      struct lg_error *(*write)(struct lg_outputs *,
                                                                const struct lg_profile *))
{
    LG_TRY(lg_user_impersonate(session->targets->user));
    struct lg_error *error = write(session->outputs, session->profile);
    lg_user_end_impersonation(session->targets->user);
    return error;
}

static struct lg_error *start_session(struct session *session, bool has_screen)
{
    const struct lg_session_options *options = session->options;
    struct lg_tui_options tui_options = {.is_live = true, .has_command = options->targets.command};
    if (has_screen)
        LG_TRY(lg_tui_create(session->profile, &tui_options, &session->tui));
    LG_TRY(lg_targets_create(&options->targets,
                             session->tui ? lg_tui_get_command_fd(session->tui) : -1,
                             session->profile, &session->targets));
    LG_TRY(lg_signal_fd_create(&session->signal_fd));
    LG_TRY(lg_user_impersonate(session->targets->user));
    struct lg_error *error =
        lg_outputs_create(options->outputs.items, options->outputs.count, options->format,
                          session->profile->run.pid, &session->outputs);
    lg_user_end_impersonation(session->targets->user);
    LG_TRY(error);
    if (!options->targets.requests.count)
        LG_TRY(lg_outputs_check_without_blocks(session->outputs));
    struct lg_capture_options capture_options = {.trace_calls = options->trace_calls,
                                                 .trace_keeps_last = options->trace_keeps_last,
                                                 .events = options->events,
                                                 .powercap_path = options->powercap_path,
                                                 .metric = options->metric,
                                                 .progress = lg_progress_update};
    LG_TRY(lg_targets_attach(session->targets, capture_options, session->profile));
    if (session->targets->launch)
        session->job =
            lg_job_control_create(session->targets, session->signal_fd,
                                  session->tui && lg_tui_get_command_fd(session->tui) >= 0);
    return nullptr;
}

static void show_status(struct session *session, char *message)
{
    lg_progress_end();
    LG_AUTO_FREE char *printable = lg_escape_unprintable(message);
    if (session->tui)
        lg_tui_show_status(session->tui, printable);
    else
        fprintf(stderr, "livegrind: %s\n", printable);
    free(message);
}

static void show_error(struct session *session, struct lg_error *error)
{
    show_status(session, lg_format_string("%s; %s", error->message,
                                          error->hint ? error->hint : "the run continues"));
    lg_error_destroy(error);
}

static void start_counting(struct session *session)
{
    lg_progress_end();
    lg_capture_start(session->targets->capture);
    session->targets->has_command_started = true;
    uint64_t now_ns = lg_get_monotonic_ns(), duration_ns = session->options->duration_ns;
    session->next_tick_ns = now_ns + session->options->interval_ns;
    session->deadline_ns = duration_ns ? now_ns + duration_ns : UINT64_MAX;
    if (session->tui) {
        lg_tui_update(session->tui);
        return;
    }
    uint64_t probed_count = 0;
    LG_FOR_EACH (function, &session->profile->functions)
        probed_count += function->flags & LG_FUNCTION_PROBED;
    uint32_t hz = session->profile->run.sample_hz;
    LG_AUTO_FREE char *sampling = hz ? lg_format_string(" and sampling at %u Hz", hz) : nullptr;
    show_status(session,
                lg_format_string("tracing %s function%s%s%s", lg_format_count(probed_count).chars,
                                 probed_count == 1 ? "" : "s", sampling ? sampling : "",
                                 session->job ? " until the command ends" : "; Ctrl-C stops"));
}

static void handle_tick(struct session *session)
{
    lg_capture_drain(session->targets->capture);
    if (session->tui)
        lg_tui_update(session->tui);
    /* The run continues after a failure, since disk space may be available again by its end. */
    struct lg_error *error = write_as_user(session, lg_outputs_checkpoint);
    if (error && !session->checkpoint_failed)
        show_error(session, error);
    else
        lg_error_destroy(error);
    session->checkpoint_failed = error;
    uint64_t now_ns = lg_get_monotonic_ns(), interval_ns = session->options->interval_ns;
    session->next_tick_ns += interval_ns;
    if (session->next_tick_ns <= now_ns)
        session->next_tick_ns = now_ns + interval_ns;
}

static void save_snapshot(struct session *session)
{
    if (!session->next_tick_ns)
        return;
    lg_capture_drain(session->targets->capture);
    struct lg_error *error = write_as_user(session, lg_outputs_write);
    LG_AUTO_FREE char *names = lg_outputs_format_names(session->outputs);
    if (error)
        show_error(session, error);
    else
        show_status(session, lg_format_string("saved a snapshot in %s", names));
}

static void set_selected_probe_state(struct session *session, enum lg_probe_change change)
{
    uint32_t function = lg_tui_get_selected_function(session->tui), count = 0;
    struct lg_error *error =
        function == LG_NONE
            ? nullptr
            : lg_capture_change_probes(session->targets->capture, function, change, &count);
    if (error)
        show_error(session, error);
    else
        show_status(session, lg_format_string("%s %u function%s",
                                              change == LG_CHANGE_MUTE ? "muted" : "pinned", count,
                                              count == 1 ? "" : "s"));
}

static void handle_request(struct session *session, enum lg_tui_request request)
{
    /* After a hang-up the run continues without a screen, while the command handles SIGHUP. */
    if (request == LG_TUI_QUIT && session->job && lg_job_control_has_hung_up(session->job))
        lg_tui_destroy(LG_MOVE(session->tui));
    else if (request == LG_TUI_QUIT)
        session->is_stopping = true;
    else if (request == LG_TUI_SAVE_SNAPSHOT)
        save_snapshot(session);
    else if (request == LG_TUI_PIN || request == LG_TUI_MUTE)
        set_selected_probe_state(session, request == LG_TUI_PIN ? LG_CHANGE_PIN : LG_CHANGE_MUTE);
    else if (request == LG_TUI_PIN_CALLEES)
        set_selected_probe_state(session, LG_CHANGE_PIN_CALLEES);
}

static struct lg_error *handle_job_signal(struct session *session,
                                          const struct signalfd_siginfo *info)
{
    enum lg_signal_action action;
    LG_TRY(lg_job_control_handle_signal(session->job, info, &action));
    session->is_stopping |= action != LG_SIGNAL_CONTINUE_RUN;
    session->command_has_sigterm |= action == LG_SIGNAL_END_RUN;
    if (info->ssi_signo != SIGINT || session->is_stopping)
        return nullptr;
    session->has_received_sigint = true;
    if (session->tui)
        show_status(session, lg_copy_string("the command received SIGINT; q ends the run"));
    return nullptr;
}

static struct lg_error *handle_signal(struct session *session, struct signalfd_siginfo info)
{
    int number = (int)info.ssi_signo;
    if (session->job)
        LG_TRY(handle_job_signal(session, &info));
    else
        session->is_stopping |= lg_is_termination_signal(number);
    if (number == SIGUSR1)
        save_snapshot(session);
    else if ((number == SIGWINCH || number == SIGCONT) && session->tui)
        lg_tui_resize(session->tui);
    return number == SIGCHLD ? lg_targets_handle_stops(session->targets) : nullptr;
}

static struct lg_error *poll_events(struct session *session)
{
    uint64_t wakeup_ns = session->job ? lg_job_control_update(session->job) : UINT64_MAX;
    if (session->next_tick_ns)
        wakeup_ns = LG_MIN(wakeup_ns, LG_MIN(session->next_tick_ns, session->deadline_ns));
    struct pollfd fds[POLL_SCREEN + LG_TUI_MAX_FDS] = {
        [POLL_SIGNALS] = {session->signal_fd, POLLIN, 0},
        [POLL_CAPTURE] = {lg_capture_get_fd(session->targets->capture), POLLIN, 0},
    };
    bool has_screen = session->tui && session->next_tick_ns;
    size_t count =
        POLL_SCREEN + (has_screen ? lg_tui_get_poll_fds(session->tui, fds + POLL_SCREEN) : 0);
    uint64_t now_ns = lg_get_monotonic_ns();
    uint64_t wait_ns = LG_MAX(wakeup_ns, now_ns) - now_ns;
    struct timespec timeout = {(time_t)(wait_ns / LG_NS_PER_S), (long)(wait_ns % LG_NS_PER_S)};
    ppoll(fds, count, wakeup_ns != UINT64_MAX ? &timeout : nullptr, nullptr);

    if (fds[POLL_CAPTURE].revents)
        lg_capture_handle_events(session->targets->capture);
    if (fds[POLL_SIGNALS].revents)
        LG_TRY(handle_signal(session, lg_signal_fd_read(session->signal_fd)));
    bool has_input = false;
    for (size_t i = POLL_SCREEN; i < count; i++)
        has_input |= fds[i].revents != 0;
    if (has_input)
        handle_request(session, lg_tui_handle_input(session->tui));
    return nullptr;
}

static struct lg_error *run_event_loop(struct session *session)
{
    const struct lg_targets *targets = session->targets;
    while (!session->is_stopping) {
        if (!session->next_tick_ns && lg_capture_is_ready(targets->capture))
            start_counting(session);
        if (targets->launch ? lg_launch_has_exited(targets->launch)
                            : !lg_capture_has_targets(targets->capture))
            break;
        LG_TRY(poll_events(session));
        uint64_t now_ns = lg_get_monotonic_ns();
        if (session->next_tick_ns && now_ns >= session->deadline_ns)
            break;
        if (session->next_tick_ns && now_ns >= session->next_tick_ns)
            handle_tick(session);
    }
    return nullptr;
}

static void show_summary(struct session *session)
{
    struct lg_costs totals =
        lg_compute_root_totals(&(struct lg_scope){.profile = session->profile});
    uint64_t calls = totals.costs[LG_CALLS];
    enum lg_metric samples = lg_profile_find_samples_metric(session->profile);
    LG_AUTO_FREE char *sampled =
        samples == LG_NONE
            ? lg_copy_string("")
            : lg_format_string(" and %s samples", lg_format_count(totals.costs[samples]).chars);
    LG_FOR_EACH (loss, &session->profile->losses)
        show_status(session, lg_format_string("%s %s: %s", lg_format_count(loss->count).chars,
                                              loss->name, loss->explanation));
    LG_AUTO_FREE char *names = lg_outputs_format_names(session->outputs);
    show_status(session, lg_format_string(
                             "%s call%s%s in %s; wrote %s", lg_format_count(calls).chars,
                             calls == 1 ? "" : "s", sampled,
                             lg_format_duration(session->profile->run.duration_ns).chars, names));
}

static int wait_for_command(struct session *session)
{
    lg_job_control_destroy(LG_MOVE(session->job));
    session->targets->has_command_started = true;
    return lg_launch_finish(session->targets->launch, !session->command_has_sigterm);
}

/* Ends a run whose command was never instrumented. It writes no output, and the exit status is
 * never 0. */
static struct lg_error *fail_unready_run(struct session *session, int *status)
{
    const char *program = session->options->targets.command[0];
    bool has_exited = lg_launch_has_exited(session->targets->launch);
    lg_capture_stop(session->targets->capture);
    lg_tui_destroy(LG_MOVE(session->tui));
    *status = wait_for_command(session);
    struct lg_error *error =
        has_exited
            ? lg_error_create("nothing was recorded: %s ended with status %d before its dynamic "
                              "linker reported that its libraries were loaded",
                              program, *status)
            : lg_error_create("nothing was recorded: the run was stopped before the dynamic linker "
                              "of %s reported that its libraries were loaded",
                              program);
    error =
        lg_error_set_hint(error, "check that it starts without livegrind; if it does, attach to it "
                                 "with -p PID, or trace its file with -b PATH");
    if (!has_exited || *status == 0)
        return error;
    session->options->report_error(error);
    return nullptr;
}

/* Writes the outputs before waiting for the command, which may be slow to exit. */
static struct lg_error *finish_session(struct session *session, int *status)
{
    struct lg_targets *targets = session->targets;
    if (targets->launch && !lg_capture_is_ready(targets->capture))
        return fail_unready_run(session, status);
    if (!session->tui)
        lg_progress_show("removing the probes");
    lg_capture_stop(targets->capture);
    lg_tui_destroy(LG_MOVE(session->tui));
    lg_progress_show("writing the profile");
    struct lg_error *error = write_as_user(session, lg_outputs_write);
    struct lg_error *unmatched = lg_capture_check_selection(targets->capture);
    if (unmatched)
        session->options->report_error(unmatched);
    if (!error)
        show_summary(session);
    if (targets->launch)
        *status = wait_for_command(session);
    return error;
}

static struct lg_error *run_session(const struct lg_session_options *options, bool has_screen,
                                    int *status, bool *was_interrupted)
{
    LG_CLEANUP(session_clear)
    struct session session = {.options = options, .profile = lg_profile_create(), .signal_fd = -1};
    LG_TRY(start_session(&session, has_screen));
    LG_TRY(run_event_loop(&session));
    LG_TRY(finish_session(&session, status));
    *was_interrupted =
        session.has_received_sigint && lg_launch_was_killed_by(session.targets->launch, SIGINT);
    return nullptr;
}

struct lg_error *lg_session_run(const struct lg_session_options *options, bool has_screen,
                                int *status)
{
    bool was_interrupted = false;
    LG_TRY(run_session(options, has_screen, status, &was_interrupted));
    /* A shell aborts a script or a loop at Ctrl-C only if SIGINT terminates its child. */
    if (was_interrupted) {
        fflush(nullptr);
        signal(SIGINT, SIG_DFL); /* ncurses leaves its handler installed */
        lg_raise_blocked_signal(SIGINT);
    }
    return nullptr;
}

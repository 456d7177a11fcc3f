/* SPDX-License-Identifier: BSD-2-Clause */
/* replay FILE INTERVAL_MS: shows a saved profile on the live screen. Each update adds one second
 * and the profile's original costs. The process has no capture, so its CPU time is the screen's
 * alone, and the displayed values are predictable. If INTERVAL_MS is 0, SIGUSR1 triggers each
 * update. */
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "report.h"
#include "store.h"
#include "tui.h"

static void add_interval(struct lg_profile *profile, const struct lg_snapshot *original)
{
    for (uint32_t node = 0; node < original->node_count; node++)
        lg_profile_add_costs(profile, node,
                             &original->costs[(size_t)node * original->metric_count]);
    profile->run.duration_ns += LG_NS_PER_S;
}

static void run_event_loop(struct lg_profile *profile, struct lg_tui *tui, int signal_fd,
                           int timer_fd)
{
    LG_AUTO(lg_snapshot) original = lg_snapshot_create(profile);
    profile->run.duration_ns = LG_NS_PER_S;
    lg_tui_update(tui);
    for (;;) {
        struct pollfd fds[2 + LG_TUI_MAX_FDS] = {{signal_fd, POLLIN, 0}, {timer_fd, POLLIN, 0}};
        poll(fds, 2 + lg_tui_get_poll_fds(tui, fds + 2), -1);
        struct signalfd_siginfo signal = {};
        uint64_t ticks;
        if (read(signal_fd, &signal, sizeof(signal)) > 0 && signal.ssi_signo != SIGUSR1) {
            lg_tui_resize(tui);
        } else if (signal.ssi_signo || read(timer_fd, &ticks, sizeof(ticks)) > 0) {
            add_interval(profile, original);
            lg_tui_update(tui);
        } else if (lg_tui_handle_input(tui) == LG_TUI_QUIT) {
            return;
        }
    }
}

static struct lg_error *replay_profile(const char *path, long interval_ms)
{
    sigset_t handled_signals;
    sigemptyset(&handled_signals);
    sigaddset(&handled_signals, SIGUSR1);
    sigaddset(&handled_signals, SIGWINCH);
    sigaddset(&handled_signals, SIGCONT);
    sigprocmask(SIG_BLOCK, &handled_signals, nullptr);
    LG_AUTO_CLOSE int signal_fd = signalfd(-1, &handled_signals, SFD_NONBLOCK);
    LG_AUTO_CLOSE int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    struct timespec period = {interval_ms / 1000, interval_ms % 1000 * 1000000};
    timerfd_settime(timer_fd, 0, &(struct itimerspec){period, period}, nullptr);

    LG_AUTO(lg_profile) profile = nullptr;
    LG_AUTO(lg_tui) tui = nullptr;
    LG_TRY(lg_store_load(path, &profile));
    LG_TRY(lg_tui_create(profile, &(struct lg_tui_options){.is_live = true}, &tui));
    run_event_loop(profile, tui, signal_fd, timer_fd);
    return nullptr;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    struct lg_error *error = argc == 3 ? replay_profile(argv[1], strtol(argv[2], nullptr, 10))
                                       : lg_error_create_usage("usage: replay FILE INTERVAL_MS");
    if (!error)
        return 0;
    fprintf(stderr, "replay: %s\n", error->message);
    lg_error_destroy(error);
    return 1;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* The event loop for a saved profile. */
#include "session.h"
#include "signals.h"
#include "tui.h"

struct lg_error *lg_session_browse(const struct lg_profile *profile)
{
    LG_AUTO(lg_tui) tui = nullptr;
    LG_AUTO_CLOSE int signal_fd = -1;
    LG_TRY(lg_tui_create(profile, &(struct lg_tui_options){}, &tui));
    LG_TRY(lg_signal_fd_create(&signal_fd));
    lg_tui_update(tui);
    struct pollfd fds[1 + LG_TUI_MAX_FDS] = {{signal_fd, POLLIN, 0}};
    for (size_t count; (count = lg_tui_get_poll_fds(tui, fds + 1));) {
        if (poll(fds, 1 + count, -1) < 0)
            continue;
        int number = (int)lg_signal_fd_read(signal_fd).ssi_signo;
        if (number == SIGWINCH || number == SIGCONT)
            lg_tui_resize(tui);
        if (lg_is_termination_signal(number) ||
            (!number && lg_tui_handle_input(tui) == LG_TUI_QUIT))
            break;
    }
    return nullptr;
}

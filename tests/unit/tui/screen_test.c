/* SPDX-License-Identifier: BSD-2-Clause */
/* Random keys and sizes on a growing profile, under the sanitizers. What the screen shows is
 * tested end to end, in tmux. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profile/simulation.h"
#include "tui/screen.h"
#include "unit.h"

#define EVENT_COUNT 3000

static bool is_consistent(struct lg_tui *tui)
{
    const struct lg_screen_line *selected = lg_get_selected_line(tui);
    const struct lg_view_state *state = lg_get_view_state(tui);
    for (uint32_t i = 0; i < tui->lines.count; i++) {
        const struct lg_screen_line *line = &tui->lines.items[i];
        if (line->depth &&
            (line->parent >= i || tui->lines.items[line->parent].depth + 1 != line->depth))
            return false;
    }
    return !selected || (state->top <= state->cursor && state->cursor < tui->lines.count &&
                         state->cursor - state->top < (uint32_t)LG_MAX(tui->page_height, 1));
}

static void send_random_event(struct lg_tui *tui, struct simulation *simulation, int master,
                              uint64_t *seed)
{
    static const char keys[] = "jjjkklllhgG<>ItbT\t\t\r\r\r\033\033\033eeci zowL?/f1\177\xc3\xa9";
    uint32_t choice = unit_draw_random(seed, 20);
    if (choice == 0) {
        struct winsize size = {.ws_row = (unsigned short)(1 + unit_draw_random(seed, 40)),
                               .ws_col = (unsigned short)(1 + unit_draw_random(seed, 170))};
        ioctl(master, TIOCSWINSZ, &size);
        lg_tui_resize(tui);
    } else if (choice == 1) {
        simulation_run(simulation, 1);
        simulation->profile->run.duration_ns += LG_NS_PER_S;
        lg_tui_update(tui);
    } else {
        lg_handle_key(tui, (unsigned char)keys[unit_draw_random(seed, sizeof(keys) - 1)]);
        lg_tui_handle_input(tui);
    }
}

/* Runs in a child process, since it redirects the standard streams. Returns the exit status. */
static int run_random_events(int master, int slave)
{
    dup2(slave, STDIN_FILENO);
    dup2(slave, STDOUT_FILENO);
    setenv("TERM", "xterm-256color", true);
    LG_AUTO(simulation) simulation = simulation_create(1, true);
    LG_AUTO(lg_tui) tui = nullptr;
    if (lg_tui_create(simulation->profile, &(struct lg_tui_options){true, true}, &tui) ||
        !tui->terminal)
        return 2;
    lg_tui_update(tui);
    uint64_t seed = 1;
    for (int event = 0; event < EVENT_COUNT; event++) {
        send_random_event(tui, simulation, master, &seed);
        if (!is_consistent(tui))
            return 3;
    }
    return 0;
}

TEST(the_cursor_stays_visible_for_random_keys_and_sizes)
{
    LG_AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY);
    CU_ASSERT_FATAL(master >= 0 && unlockpt(master) == 0);
    int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
    fflush(nullptr);
    pid_t child = fork();
    if (child == 0)
        _exit(run_random_events(master, slave));
    close(slave);
    char output[1 << 12];
    while (read(master, output, sizeof(output)) > 0)
        ;
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_NUMBER(status, 0);
}

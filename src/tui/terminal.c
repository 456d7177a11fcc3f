/* SPDX-License-Identifier: BSD-2-Clause */
#include "terminal.h"

#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

#include "canvas.h"

static constexpr int ESCAPE_DELAY_MS = 25;

/* The signals that stop or terminate a process, and that the caller does not read from its
 * signalfd. */
static const int restoring_signals[] = {SIGTSTP, SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                        SIGBUS,  SIGFPE,  SIGSEGV, SIGPIPE, SIGALRM,
                                        SIGUSR2, SIGXCPU, SIGXFSZ, SIGSYS};

/* For the signal handlers, the exit handler and tputs, which take no context argument. */
static struct {
    struct lg_terminal_modes *modes;
    pid_t owner;
    struct lg_terminal_mode *recording;
    sigset_t mask_before_frame;
} globals;

static void leave_screen(void)
{
    if (globals.modes && globals.owner == getpid())
        lg_terminal_modes_leave_screen(globals.modes);
}

static sigset_t mask_signal(int how, int number)
{
    sigset_t set, previous_mask;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(how, &set, &previous_mask);
    return previous_mask;
}

/* Restores the terminal, and takes the signal's default action. Returns only after a stop signal;
 * the next frame then re-enters the screen's mode. */
static void leave_screen_on_signal(int number)
{
    int saved_errno = errno;
    leave_screen();
    struct sigaction own_action;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &own_action);
    mask_signal(SIG_UNBLOCK, number);
    raise(number);
    sigaction(number, &own_action, nullptr);
    errno = saved_errno;
}

static void install_exit_handlers(struct lg_terminal_modes *modes)
{
    globals.modes = modes;
    globals.owner = getpid();
    atexit(leave_screen);
    struct sigaction action = {.sa_handler = leave_screen_on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < LG_ARRAY_SIZE(restoring_signals); i++) {
        struct sigaction previous;
        if (sigaction(restoring_signals[i], nullptr, &previous) == 0 &&
            previous.sa_handler == SIG_DFL)
            sigaction(restoring_signals[i], &action, nullptr);
    }
}

static bool is_in_foreground(int fd)
{
    pid_t group = tcgetpgrp(fd);
    return group < 0 || group == getpgrp();
}

static bool can_show_screen(int fd)
{
    int status;
    if (!isatty(fd) || !is_in_foreground(fd) || setupterm(nullptr, fd, &status) != OK)
        return false;
    bool has_cursor_addressing = cursor_address != nullptr;
    del_curterm(cur_term);
    return has_cursor_addressing;
}

struct lg_error *lg_terminal_create(bool has_command, struct lg_terminal **terminal)
{
    *terminal = nullptr;
    FILE *output = has_command && !isatty(STDOUT_FILENO) ? stderr : stdout;
    if (!can_show_screen(fileno(output)))
        return nullptr;
    LG_AUTO(lg_terminal) created = LG_NEW(struct lg_terminal, 1);
    created->output = output;
    created->input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!created->input)
        return nullptr;
    LG_TRY(lg_terminal_modes_create(fileno(output), &created->modes));
    LG_TRY(lg_pty_helper_create(created->modes, has_command, &created->helper));
    *terminal = LG_MOVE(created);
    return nullptr;
}

void lg_terminal_destroy(struct lg_terminal *terminal)
{
    if (!terminal)
        return;
    if (terminal->curses) {
        leave_screen();
        globals.modes = nullptr;
        delscreen(terminal->curses);
    }
    lg_pty_helper_destroy(terminal->helper);
    lg_terminal_modes_destroy(terminal->modes);
    if (terminal->input && terminal->input != stdin)
        fclose(terminal->input);
    free(terminal);
}

static int record_byte(int byte)
{
    struct lg_terminal_mode *mode = globals.recording;
    if (mode->length < sizeof(mode->sequence))
        mode->sequence[mode->length++] = (char)byte;
    return byte;
}

static void record_sequence(struct lg_terminal_mode *mode, const char *const *capabilities,
                            size_t count)
{
    globals.recording = mode;
    mode->length = 0;
    for (size_t i = 0; i < count; i++)
        if (capabilities[i])
            tputs(capabilities[i], 1, record_byte);
}

static void record_modes(struct lg_terminal_modes *modes)
{
    const char *enter[] = {enter_ca_mode, keypad_xmit, cursor_invisible};
    record_sequence(&modes->screen, enter, LG_ARRAY_SIZE(enter));
    /* Move to the last line, for the shell's prompt on a terminal without an alternate screen. */
    const char *leave[] = {exit_attribute_mode,
                           tiparm(cursor_address, LINES - 1, 0),
                           clr_eol,
                           cursor_normal,
                           keypad_local,
                           exit_ca_mode};
    record_sequence(&modes->shell, leave, LG_ARRAY_SIZE(leave));
}

static bool start_curses(struct lg_terminal *terminal)
{
    struct lg_terminal_modes *modes = terminal->modes;
    /* Before ncurses starts, or it would add its own handler for Ctrl-Z. */
    install_exit_handlers(modes);
    tcgetattr(modes->fd, &modes->shell.settings);
    fflush(terminal->output);
    use_tioctl(true);
    terminal->curses = newterm(nullptr, terminal->output, terminal->input);
    if (!terminal->curses)
        return false;
    record_modes(modes);
    modes->is_screen_active = true;
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    typeahead(-1);
    tcgetattr(modes->fd, &modes->screen.settings);
    lg_canvas_init();
    return true;
}

bool lg_terminal_is_active(const struct lg_terminal *terminal)
{
    return terminal->modes->is_screen_active && is_in_foreground(terminal->modes->fd);
}

bool lg_terminal_begin_frame(struct lg_terminal *terminal)
{
    /* A stop in mid-frame would leave the rest of the frame on the shell's screen. */
    globals.mask_before_frame = mask_signal(SIG_BLOCK, SIGTSTP);
    if (!is_in_foreground(terminal->modes->fd) || (!terminal->curses && !start_curses(terminal))) {
        pthread_sigmask(SIG_SETMASK, &globals.mask_before_frame, nullptr);
        return false;
    }
    if (!terminal->modes->is_screen_active) {
        lg_terminal_modes_enter_screen(terminal->modes);
        lg_terminal_resize(terminal);
    }
    erase();
    return true;
}

void lg_terminal_end_frame(void)
{
    refresh();
    pthread_sigmask(SIG_SETMASK, &globals.mask_before_frame, nullptr);
}

void lg_terminal_resize(struct lg_terminal *terminal)
{
    lg_pty_helper_resize(terminal->helper);
    if (!terminal->curses)
        return;
    struct winsize size;
    if (ioctl(terminal->modes->fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    record_modes(terminal->modes);
    clearok(curscr, true);
    /* After SIGSTOP, which cannot be caught, the shell has restored its own settings. */
    if (lg_terminal_is_active(terminal))
        tcsetattr(terminal->modes->fd, TCSADRAIN, &terminal->modes->screen.settings);
}

bool lg_terminal_has_input(const struct lg_terminal *terminal)
{
    return poll(&(struct pollfd){fileno(terminal->input), POLLIN, 0}, 1, 0) > 0;
}

int lg_terminal_read_key(struct lg_terminal *terminal)
{
    struct pollfd input = {fileno(terminal->input), POLLIN, 0};
    if (poll(&input, 1, 0) > 0 && input.revents & (POLLHUP | POLLERR | POLLNVAL))
        return LG_KEY_HANGUP;
    int key = lg_terminal_is_active(terminal) ? getch() : ERR;
    return key == ERR ? LG_NO_KEY : key;
}

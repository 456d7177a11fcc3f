/* SPDX-License-Identifier: BSD-2-Clause */
/* The terminal modes of the shell and of the screen. They are switched without ncurses, so that a
 * signal handler can switch them. They are in shared memory, so that the pty helper can restore the
 * shell's mode after livegrind is killed. */
#pragma once

#include <signal.h>
#include <termios.h>

#include "base.h"

struct lg_terminal_mode {
    struct termios settings;
    char sequence[256]; /* the escape sequence that enters this mode */
    size_t length;
};

struct lg_terminal_modes {
    int fd;
    volatile sig_atomic_t is_screen_active;
    struct lg_terminal_mode shell, screen;
};

[[nodiscard]] struct lg_error *lg_terminal_modes_create(int fd, struct lg_terminal_modes **modes);
void lg_terminal_modes_destroy(struct lg_terminal_modes *modes);

/* The remaining functions are async-signal-safe. */

void lg_terminal_modes_enter_screen(struct lg_terminal_modes *modes);
void lg_terminal_modes_leave_screen(struct lg_terminal_modes *modes);
/* Leaves the screen after livegrind was killed. Preserves settings that the shell has changed
 * since. */
void lg_terminal_modes_recover(struct lg_terminal_modes *modes);

/* Blocks until all `length` bytes are written or an error occurs. Returns the number written. */
size_t lg_terminal_write_all(int fd, const char *bytes, size_t length);

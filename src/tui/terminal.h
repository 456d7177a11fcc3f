/* SPDX-License-Identifier: BSD-2-Clause */
/* The terminal: ncurses, keyboard input, and restoring the terminal on every exit path. */
#pragma once

#include "pty_helper.h"

#define LG_NO_KEY (-1)
#define LG_KEY_HANGUP (-2)

struct lg_terminal {
    FILE *output;
    FILE *input;
    struct lg_terminal_modes *modes;
    struct lg_pty_helper *helper;
    struct screen *curses; /* NULL until the first frame */
};

/* Succeeds with `*terminal` set to NULL if no terminal can display the screen. */
[[nodiscard]] struct lg_error *lg_terminal_create(bool has_command, struct lg_terminal **terminal);
void lg_terminal_destroy(struct lg_terminal *terminal);
LG_DEFINE_GUARD(lg_terminal)

/* Whether the screen is displayed: false before the first frame, and in a background job. */
bool lg_terminal_is_active(const struct lg_terminal *terminal);
/* Enters the screen's mode if necessary. Returns false in a background job; then do not call
 * lg_terminal_end_frame. */
bool lg_terminal_begin_frame(struct lg_terminal *terminal);
void lg_terminal_end_frame(void);
/* Applies the terminal's current size. The next frame is drawn in full. */
void lg_terminal_resize(struct lg_terminal *terminal);
bool lg_terminal_has_input(const struct lg_terminal *terminal);
/* Returns a byte, an ncurses KEY_ code, LG_NO_KEY or LG_KEY_HANGUP. Does not block. */
int lg_terminal_read_key(struct lg_terminal *terminal);

/* SPDX-License-Identifier: BSD-2-Clause */
/* The interactive screen. It has no event loop: the caller polls its descriptors, and reports
 * changes to the profile. Without a usable terminal it prints plain snapshots instead, to standard
 * error if a launched command uses standard output. */
#pragma once

#include <poll.h>

#include "profile.h"

struct lg_tui_options {
    bool is_live;     /* the profile changes between updates */
    bool has_command; /* a launched command shares the terminal */
};

/* An action that the user requested, and that the caller performs. */
enum lg_tui_request : uint8_t {
    LG_TUI_NO_REQUEST,
    LG_TUI_QUIT,
    LG_TUI_SAVE_SNAPSHOT,
    /* These apply to lg_tui_get_selected_function. */
    LG_TUI_PIN,
    LG_TUI_MUTE,
    LG_TUI_PIN_CALLEES,
};

#define LG_TUI_MAX_FDS 2

struct lg_tui;

/**
 * Creates the screen. The terminal is not modified until the first lg_tui_update.
 *
 * @param profile borrowed; must outlive the screen
 * @param tui receives the screen, which the caller destroys
 */
[[nodiscard]] struct lg_error *lg_tui_create(const struct lg_profile *profile,
                                             const struct lg_tui_options *options,
                                             struct lg_tui **tui);
/* Restores the terminal, and then writes the command's spooled output to it. */
void lg_tui_destroy(struct lg_tui *tui);
LG_DEFINE_GUARD(lg_tui)

/* Returns the pseudo-terminal for a launched command's standard streams, which `tui` owns, or -1 if
 * the command can keep its streams. */
int lg_tui_get_command_fd(const struct lg_tui *tui);
/* Stores the descriptors to poll in `fds`, and returns their count: 0 only without a usable
 * terminal. Call before every poll, as they change. A descriptor may be -1. */
size_t lg_tui_get_poll_fds(const struct lg_tui *tui, struct pollfd fds[LG_TUI_MAX_FDS]);
/* Handles pending keys, up to the first that makes a request. Call when a descriptor is ready. */
enum lg_tui_request lg_tui_handle_input(struct lg_tui *tui);
/* Returns the selected function's index in the profile, or LG_NONE. */
uint32_t lg_tui_get_selected_function(struct lg_tui *tui);
/* Ends an interval, and redraws. Call when the profile has changed. */
void lg_tui_update(struct lg_tui *tui);
/* Reads the terminal's size, and redraws. Call on SIGWINCH and SIGCONT. */
void lg_tui_resize(struct lg_tui *tui);
/* Shows a copy of `message` on the bottom line until the next key press. */
void lg_tui_show_status(struct lg_tui *tui, const char *message);

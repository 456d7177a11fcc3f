/* SPDX-License-Identifier: BSD-2-Clause */
/* The pty helper: a small process that outlives livegrind, even after SIGKILL. It holds the master
 * of the pseudo-terminal that a launched command writes to, and spools the output to a file. When
 * the screen is destroyed or livegrind is killed, it restores the terminal, writes the spool to it,
 * and forwards output until the command exits. The pseudo-terminal is not a controlling terminal,
 * so it generates no signals. */
#pragma once

#include "terminal_modes.h"

struct lg_pty_helper {
    int socket_fd;      /* connected to the helper; -1 after it has exited */
    int terminal_fd;    /* the user's terminal; not owned */
    int slave_fd;       /* the pseudo-terminal's slave, for the command; or -1 */
    FILE *spool;        /* or NULL */
    bool is_spool_full; /* the command blocks on output until the screen is destroyed */
};

[[nodiscard]] struct lg_error *lg_pty_helper_create(struct lg_terminal_modes *modes,
                                                    bool has_command,
                                                    struct lg_pty_helper **helper);
/* Returns once all output of the command so far is written to the terminal. */
void lg_pty_helper_destroy(struct lg_pty_helper *helper);
LG_DEFINE_GUARD(lg_pty_helper)

/* Reads a status message from `socket_fd`. Does not block. */
void lg_pty_helper_poll_status(struct lg_pty_helper *helper);
/* Writes `input` to the command's terminal input. */
void lg_pty_helper_send_input(const struct lg_pty_helper *helper, const char *input);
/* Copies the size of the user's terminal to the pseudo-terminal. */
void lg_pty_helper_resize(const struct lg_pty_helper *helper);
uint64_t lg_pty_helper_get_spool_size(const struct lg_pty_helper *helper);

/* Shared by pty_helper.c and pty_helper_process.c. */

#define LG_PTY_HELPER_SPOOL_FULL 'F'
#define LG_PTY_HELPER_FLUSHED 'D'

struct lg_pty_helper_fds {
    int socket_fd, terminal_fd, master_fd, spool_fd;
};

void lg_pty_helper_write_spool(int spool_fd, int terminal_fd, bool on_new_line);
[[noreturn]] void lg_pty_helper_run(struct lg_pty_helper_fds fds, struct lg_terminal_modes *modes);

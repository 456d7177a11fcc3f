/* SPDX-License-Identifier: BSD-2-Clause */
/* The signalfd of an event loop. */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

#include "base.h"

/* Blocks the signals that an event loop handles. `*fd` receives a signalfd for them, which the
 * caller closes. */
[[nodiscard]] struct lg_error *lg_signal_fd_create(int *fd);
/* Blocks `signals`, and adds them to those that `fd` reports. */
void lg_signal_fd_add(int fd, const sigset_t *signals);
/* Returns the next pending signal; ssi_signo is 0 if there is none. */
struct signalfd_siginfo lg_signal_fd_read(int fd);
/* Sends livegrind signal `number`, and unblocks it while its disposition takes effect. */
void lg_raise_blocked_signal(int number);
/* Returns whether signal `number` requests that livegrind exit. */
bool lg_is_termination_signal(int number);

/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading /proc. */
#pragma once

#include "target.h"

struct lg_proc_path {
    char string[96];
};

struct lg_proc_path lg_proc_format_path(pid_t pid, const char *name);
/* Returns the contents of /proc/PID/NAME, null-terminated, or NULL with errno set. The caller frees
 * them. `size` may be NULL. */
char *lg_proc_read(pid_t pid, const char *name, size_t *size);
/* Appends the numeric entry names of `directory` to `ids`. */
void lg_proc_list_ids(const char *directory, lg_pids *ids);
/* Returns a thread whose /proc entry shows the process's memory and files: the leader, unless that
 * has exited. */
pid_t lg_proc_find_live_thread(pid_t pid);
/* Returns the error for a failure with errno `error_number` to read `subject` of `pid`. ENOENT
 * becomes ESRCH. */
LG_NEW_ERROR struct lg_error *lg_proc_create_error(int error_number, pid_t pid,
                                                   const char *subject);

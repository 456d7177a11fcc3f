/* SPDX-License-Identifier: BSD-2-Clause */
/* The operations on the invoking user that only a launch uses. */
#pragma once

#include "target.h"

typedef LG_VECTOR(char *) lg_environment;

/* Returns livegrind's environment with the user's HOME, USER and LOGNAME, terminated by NULL. The
 * caller frees `items`; the strings are borrowed. `user` may be NULL. */
lg_environment lg_user_build_environment(const struct lg_user *user);
/* File capabilities make a process non-dumpable, and only CAP_SYS_PTRACE may then trace it. In such
 * a process this drops every capability, and then makes it dumpable. The user's other processes can
 * trace it too, so it must hold no privileged descriptor or shared mapping. Safe between fork and
 * exec. Returns false with errno set. */
bool lg_user_allow_ptrace();
/* Permanently switches to the user's credentials, so that the next program inherits none of
 * livegrind's capabilities. Does nothing if `user` is NULL. Safe between fork and exec. Returns
 * false with errno set. */
bool lg_user_drop_privileges(const struct lg_user *user);

/* SPDX-License-Identifier: BSD-2-Clause */
/* libiberty's demanglers. The archive may be GCC's own copy, which is newer than this header: the
 * three functions and the DMGL_ flags that this module uses are the same in both. */
#pragma once

/* Prevents a conflicting declaration of basename in libiberty.h. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

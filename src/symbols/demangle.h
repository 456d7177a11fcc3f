/* SPDX-License-Identifier: BSD-2-Clause */
/* Demangling with a chosen level of detail. */
#pragma once

#include "symbols.h"

enum lg_name_detail : uint8_t {
    LG_DETAIL_NAME,
    LG_DETAIL_PARAMETERS,
    LG_DETAIL_RETURN_TYPE,
};

/* Returns a string that the caller frees, or NULL if `symbol` is not mangled or exceeds a limit. */
char *lg_demangle_with_detail(const char *symbol, enum lg_name_detail detail);

/* SPDX-License-Identifier: BSD-2-Clause */
#include "profile.h"

const char *lg_profile_intern_string(struct lg_profile *profile, const char *string)
{
    /* Printable ASCII, the common case, needs no escaped copy. */
    const char *end = string = string ? string : "";
    while (*end >= ' ' && *end <= '~')
        end++;
    LG_AUTO_FREE char *escaped = *end ? lg_escape_unprintable(string) : nullptr;
    return lg_string_pool_intern(&profile->strings, escaped ? escaped : string);
}

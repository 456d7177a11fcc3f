/* SPDX-License-Identifier: BSD-2-Clause */
#include "analysis.h"

const struct lg_accuracy_flag lg_accuracy_flags[] = {
    {"skipped", "not probed, so never counted", LG_FUNCTION_SKIPPED, true},
    {"calls missing", "counts and times are lower bounds", LG_FUNCTION_CALLS_INEXACT, true},
    {"returns missing", "times are lower bounds", LG_FUNCTION_TIME_INEXACT, true},
    {"rough", "probes cost more than it took, so times are estimates", LG_FUNCTION_TIME_ROUGH,
     false},
    {"untimed", "counted exactly; the time is part of the caller's", LG_FUNCTION_UNTIMED, false},
    {"sampled", "seen only in samples, so calls and times are not known", LG_FUNCTION_SAMPLED,
     false},
    {nullptr, nullptr, 0, false},
};

const struct lg_accuracy_flag *lg_find_accuracy_flag(uint32_t flags)
{
    for (const struct lg_accuracy_flag *accuracy = lg_accuracy_flags; accuracy->name; accuracy++)
        if (flags & accuracy->flag)
            return accuracy;
    return nullptr;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Resolves the event names that perf uses. */
#pragma once

#include "abi/counters.h"
#include "profile.h"

struct counter_event {
    char name[48]; /* the primary name, also if it was found by an alias */
    enum lg_counter_source source;
    enum lg_unit unit;
    /* As in perf_event_attr. Only LG_SOURCE_PERF_EVENT uses them. */
    uint32_t type;
    uint64_t config;
};

/* Returns a usage error if `name` is unknown. */
[[nodiscard]] struct lg_error *resolve_event_name(const char *name, struct counter_event *event);

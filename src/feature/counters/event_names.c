/* SPDX-License-Identifier: BSD-2-Clause */
#include "event_names.h"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdlib.h>
#include <string.h>

static constexpr size_t MAX_RAW_DIGITS = 16;

static const struct counter_event software_events[] = {
    /* The kernel counts these for each thread anyway, so they need no perf event. */
    {.name = "page-faults", .source = LG_SOURCE_FAULTS, .unit = LG_UNIT_EVENTS},
    {.name = "minor-faults", .source = LG_SOURCE_MINOR_FAULTS, .unit = LG_UNIT_EVENTS},
    {.name = "major-faults", .source = LG_SOURCE_MAJOR_FAULTS, .unit = LG_UNIT_EVENTS},
    {.name = "context-switches", .source = LG_SOURCE_SWITCHES, .unit = LG_UNIT_EVENTS},
    {.name = "cpu-migrations", .source = LG_SOURCE_MIGRATIONS, .unit = LG_UNIT_EVENTS},
    /* A CPU's clock, counted only while the thread is on that CPU, equals the task clock. */
    {"task-clock", LG_SOURCE_PERF_EVENT, LG_UNIT_NS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"cpu-clock", LG_SOURCE_PERF_EVENT, LG_UNIT_NS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
};

/* An event's column is named after its primary name. */
static const struct {
    const char *alias, *primary_name;
} aliases[] = {
    {"faults", "page-faults"},
    {"cs", "context-switches"},
    {"migrations", "cpu-migrations"},
    {"cpu-cycles", "cycles"},
    {"branch-instructions", "branches"},
    {"idle-cycles-frontend", "stalled-cycles-frontend"},
    {"idle-cycles-backend", "stalled-cycles-backend"},
};

/* Indexed by the kernel's IDs: of the cache, and of the operation and its result. libpfm lacks some
 * combinations, such as iTLB-stores. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const accesses[][2] = {
    {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

static bool parse_cache_event(const char *name, struct counter_event *event)
{
    event->type = PERF_TYPE_HW_CACHE;
    for (uint64_t cache = 0; cache < LG_ARRAY_SIZE(caches); cache++) {
        for (uint64_t access = 0; access < 2 * LG_ARRAY_SIZE(accesses); access++) {
            LG_AUTO_FREE char *candidate =
                lg_format_string("%s-%s", caches[cache], accesses[access / 2][access % 2]);
            event->config = cache | access / 2 << 8 | access % 2 << 16;
            if (strcmp(candidate, name) == 0)
                return true;
        }
    }
    return false;
}

static bool parse_raw_event(const char *name, struct counter_event *event)
{
    size_t digit_count = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    if (!digit_count || digit_count > MAX_RAW_DIGITS || name[digit_count + 1])
        return false;
    event->type = PERF_TYPE_RAW;
    event->config = strtoull(name + 1, nullptr, 16);
    return true;
}

static struct lg_error *create_unknown_event_error(const char *name)
{
    return lg_error_set_hint(lg_error_create_usage("there is no event '%s'", name),
                             "-e takes cpu, alloc, energy, and perf's names such as page-faults, "
                             "context-switches, cycles, instructions, cache-misses and rNNN");
}

/* libpfm is loaded on demand: linking it would add 41,000 relocations to every start-up. */
static struct lg_error *resolve_hardware_event(const char *name, struct counter_event *event)
{
    /* libpfm would also accept other cases, modifiers and tracepoints. */
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz-")])
        return create_unknown_event_error(name);
    void *library = dlopen("libpfm.so.4", RTLD_LAZY);
    if (!library)
        return lg_error_set_hint(lg_error_create("cannot resolve event '%s': %s", name, dlerror()),
                                 "install libpfm4");
    typeof(&pfm_initialize) initialize = dlsym(library, "pfm_initialize");
    typeof(&pfm_get_os_event_encoding) encode = dlsym(library, "pfm_get_os_event_encoding");
    if (!initialize || !encode || initialize() != PFM_SUCCESS)
        return lg_error_create("cannot resolve event '%s': libpfm failed to initialize", name);
    LG_AUTO_FREE char *qualified_name = lg_format_string("perf::%s", name);
    struct perf_event_attr attributes = {};
    pfm_perf_encode_arg_t encoding = {.attr = &attributes, .size = sizeof(encoding)};
    if (encode(qualified_name, PFM_PLM3, PFM_OS_PERF_EVENT, &encoding) != PFM_SUCCESS ||
        attributes.type != PERF_TYPE_HARDWARE)
        return create_unknown_event_error(name);
    event->type = attributes.type;
    event->config = attributes.config;
    return nullptr;
}

struct lg_error *resolve_event_name(const char *name, struct counter_event *event)
{
    for (size_t i = 0; i < LG_ARRAY_SIZE(aliases); i++)
        if (strcmp(name, aliases[i].alias) == 0)
            name = aliases[i].primary_name;
    for (size_t i = 0; i < LG_ARRAY_SIZE(software_events); i++) {
        *event = software_events[i];
        if (strcmp(name, event->name) == 0)
            return nullptr;
    }
    *event = (struct counter_event){.source = LG_SOURCE_PERF_EVENT, .unit = LG_UNIT_EVENTS};
    snprintf(event->name, sizeof(event->name), "%s", name);
    if (parse_cache_event(name, event) || parse_raw_event(name, event))
        return nullptr;
    return resolve_hardware_event(name, event);
}

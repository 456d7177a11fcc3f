/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks exports of random recursive runs against the sums of the simulation. The end-to-end tests
 * use the real readers. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "export.h"
#include "profile/simulation.h"
#include "unit.h"

#define SEEDS 20

static char *export_to_string(const char *name, const struct lg_profile *profile)
{
    char *output = nullptr;
    size_t length = 0;
    FILE *stream = open_memstream(&output, &length);
    for (const struct lg_export_format *format = lg_export_formats; format->name; format++)
        if (strcmp(format->name, name) == 0)
            CU_ASSERT_PTR_NULL(format->write(profile, stream));
    fclose(stream);
    CU_ASSERT(length > 0);
    return output;
}

static struct simulation *simulate_run(uint64_t seed)
{
    struct simulation *simulation = simulation_create(seed, true);
    simulation_run(simulation, 20);
    return simulation;
}

static void assert_sums(const uint64_t *actual, const uint64_t *expected)
{
    for (size_t function = 0; function < SIMULATED_FUNCTIONS; function++)
        ASSERT_NUMBER(actual[function], expected[function]);
}

TEST(every_format_is_deterministic)
{
    LG_AUTO(simulation) simulation = simulate_run(1);
    for (const struct lg_export_format *format = lg_export_formats; format->name; format++) {
        if (format->needs_blocks)
            continue;
        LG_AUTO_FREE char *first = export_to_string(format->name, simulation->profile);
        LG_AUTO_FREE char *second = export_to_string(format->name, simulation->profile);
        ASSERT_STRING(second, first);
    }
}

/* The number in "fn=(N)" is one more than the function's. */
TEST(callgrind_calls_add_up_to_each_functions_count_and_total)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        LG_AUTO(simulation) simulation = simulate_run(seed);
        LG_AUTO_FREE char *output = export_to_string("callgrind", simulation->profile);
        uint64_t calls[SIMULATED_FUNCTIONS] = {}, total_ns[SIMULATED_FUNCTIONS] = {};
        for (char *position = output; (position = strstr(position, "\ncfn=("));) {
            size_t callee = strtoul(position + strlen("\ncfn=("), &position, 10) - 1;
            uint64_t count = strtoull(strchr(position, '=') + 1, &position, 10);
            CU_ASSERT_FATAL(callee < SIMULATED_FUNCTIONS && count > 0);
            calls[callee] += count;
            total_ns[callee] += strtoull(strchr(strchr(position, '\n'), ' '), &position, 10);
        }
        assert_sums(calls, simulation->calls);
        assert_sums(total_ns, simulation->total_ns);
    }
}

TEST(speedscope_events_balance_and_leave_each_function_its_self_time)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        LG_AUTO(simulation) simulation = simulate_run(seed);
        LG_AUTO_FREE char *output = export_to_string("speedscope", simulation->profile);
        json_auto_t *file = json_loads(output, 0, nullptr);
        json_t *events =
            json_object_get(json_array_get(json_object_get(file, "profiles"), 0), "events");
        uint64_t self_ns[SIMULATED_FUNCTIONS] = {}, now_ns = 0;
        json_int_t stack[SIMULATED_FUNCTIONS] = {};
        size_t depth = 0;
        for (size_t i = 0; i < json_array_size(events); i++) {
            const char *type = "";
            json_int_t frame = 0, position = 0;
            json_unpack(json_array_get(events, i), "{ss sI sI}", "type", &type, "frame", &frame,
                        "at", &position);
            CU_ASSERT((uint64_t)position >= now_ns);
            if (depth)
                self_ns[stack[depth - 1]] += (uint64_t)position - now_ns;
            now_ns = (uint64_t)position;
            if (*type == 'O')
                stack[depth++] = frame;
            else if (!ASSERT_NUMBER(depth && stack[--depth] == frame, true))
                return;
        }
        ASSERT_NUMBER(depth, 0);
        assert_sums(self_ns, simulation->self_ns);
    }
}

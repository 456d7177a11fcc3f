/* SPDX-License-Identifier: BSD-2-Clause */
/* Arena to profile: whatever bytes a target writes, a drain ends, and the profile's indices are
 * valid.
 *
 * The input is a list of 4-byte commands. Most store one word, usually a small one, as random words
 * would seldom be valid indices. Others fill an array with arbitrary bytes, or drain. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect.h"
#include "fuzz.h"
#include "uprobe_placement.h"

static constexpr uint32_t CAPACITY = 8;
static constexpr uint32_t COUNTER_COUNT = 2;
static constexpr uint8_t FILL_COMMAND = 0xf0;
static constexpr uint8_t DRAIN_COMMAND = 0xf8;

struct command {
    uint8_t array, element, word, value;
};

static const size_t element_sizes[LG_ARRAY_COUNT] = {
    [LG_ARRAY_NODES] = sizeof(struct lg_node_record),
    [LG_ARRAY_FRAMES] = sizeof(struct lg_frame),
    [LG_ARRAY_STACKS] = sizeof(struct lg_stack),
    [LG_ARRAY_THREADS] = sizeof(struct lg_thread_record),
    [LG_ARRAY_PROCESSES] = sizeof(struct lg_process_record),
    [LG_ARRAY_STATS] = sizeof(struct lg_stats_record),
    [LG_ARRAY_FREE_LISTS] = sizeof(uint64_t),
    [LG_ARRAY_ACTIONS] = sizeof(struct lg_action),
    [LG_ARRAY_HITS] = sizeof(uint64_t),
    [LG_ARRAY_FUNCTIONS] = sizeof(struct lg_function_record),
    [LG_ARRAY_TRACE] = sizeof(struct lg_trace_record),
    [LG_ARRAY_CONTROL] = sizeof(struct lg_control),
    [LG_ARRAY_NODE_COUNTERS] = COUNTER_COUNT * sizeof(struct lg_node_counter),
    [LG_ARRAY_FRAME_COUNTERS] = COUNTER_COUNT * sizeof(uint64_t),
    [LG_ARRAY_STACK_COUNTERS] = COUNTER_COUNT * sizeof(uint64_t),
    [LG_ARRAY_THREAD_COUNTERS] = sizeof(struct lg_thread_counters),
    [LG_ARRAY_PROCESS_COUNTERS] = sizeof(uint64_t),
};

static uint32_t get_capacity(int kind)
{
    if (kind == LG_ARRAY_ACTIONS || kind == LG_ARRAY_FREE_LISTS)
        return 64 * CAPACITY;
    return kind == LG_ARRAY_CONTROL ? 1 : CAPACITY;
}

/* Every record is in use, so that each command has an effect. */
static void create_arena(struct lg_arena *arena)
{
    for (int kind = 0; kind < LG_ARRAY_COUNT; kind++) {
        struct lg_shared_array *array = &arena->arrays[kind];
        REQUIRE(fuzz_check_success(lg_shared_array_init(array, memfd_create("arena", 0),
                                                        get_capacity(kind), element_sizes[kind])));
        REQUIRE(ftruncate(array->fd, (off_t)array->reserved_size) == 0);
    }
    lg_arena_init_pools(arena);
    for (int pool = 0; pool < LG_POOL_COUNT; pool++)
        arena->control->pools[pool].high_water = CAPACITY - 1;
}

static void destroy_arena(struct lg_arena *arena)
{
    lg_arena_clear(arena);
    for (int kind = 0; kind < LG_ARRAY_COUNT; kind++)
        close(arena->arrays[kind].fd);
}

/* Gives ids to the first few functions of a real program. */
static void load_functions(struct lg_registry *registry)
{
    const char *path = getenv("FUZZ_PROGRAM");
    REQUIRE(path);
    struct lg_error *error = nullptr;
    struct lg_code_object *object =
        lg_registry_add_file(registry, open(path, O_RDONLY), path, -1, &error);
    REQUIRE(fuzz_check_success(error));
    uint32_t first = lg_elf_find_function(object->elf, "main");
    uint32_t elf_functions[] = {first, first + 2, first + 3, first + 4};
    struct lg_plan_request request = {
        .object = object,
        .elf_functions = &(lg_u32_vector){elf_functions, LG_ARRAY_SIZE(elf_functions),
                                          LG_ARRAY_SIZE(elf_functions)},
        .options = {.placement = &lg_uprobe_placement, .emulated_ns = 300, .stepped_ns = 1000},
    };
    struct lg_loaded_plan *loaded;
    REQUIRE(fuzz_check_success(lg_registry_load_plan(registry, &request, &loaded)));
}

static void write_arena(struct lg_arena *arena, struct command command)
{
    bool fills = command.array >= FILL_COMMAND;
    struct lg_shared_array *array =
        &arena->arrays[(fills ? command.element : command.array) % LG_ARRAY_COUNT];
    uint32_t word_count = (uint32_t)(array->element_size / sizeof(uint32_t));
    if (!fills) {
        static const uint32_t extremes[] = {UINT32_MAX, INT32_MAX, 1U << 31, 1U << 24};
        uint32_t *words = lg_shared_array_get(array, command.element % array->capacity);
        words[command.word % word_count] = command.value >= 0xf0
                                               ? extremes[command.value % LG_ARRAY_SIZE(extremes)]
                                               : command.value % (CAPACITY + 2);
        return;
    }
    for (uint32_t index = 0; index < array->capacity; index++) {
        uint32_t *words = lg_shared_array_get(array, index);
        for (uint32_t word = 0; word < word_count; word++) {
            uint32_t random = lg_hash_pair((uint64_t)command.word << 8 | command.value,
                                           index * word_count + word);
            words[word] = command.array % 2 ? random : random % CAPACITY;
        }
    }
}

static void check_profile(const struct lg_profile *profile)
{
    for (uint32_t index = 0; index < profile->nodes.count; index++) {
        const struct lg_node *node = &profile->nodes.items[index];
        REQUIRE(node->thread < profile->threads.count);
        REQUIRE(node->parent == LG_NONE ||
                (node->parent < index && node->function < profile->functions.count));
        REQUIRE(node->site == LG_NONE || node->site < profile->sites.count);
    }
    LG_FOR_EACH (call, &profile->trace)
        REQUIRE(call->function < profile->functions.count && call->thread < profile->threads.count);
}

static void drain(struct lg_collector *collector)
{
    lg_collector_begin_drain(collector);
    lg_collector_end_drain(collector);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LG_CLEANUP(destroy_arena) struct lg_arena arena = {};
    create_arena(&arena);
    LG_AUTO(lg_profile) profile = lg_profile_create();
    struct lg_capture_options options = {.no_probes = true,
                                         .plan_only = true,
                                         .trace_calls = CAPACITY,
                                         .trace_keeps_last = size % 2};
    struct lg_trace_scope scope = {.start_ns = 1};
    struct lg_counter_config counters = {
        .layout = {.count = COUNTER_COUNT, .sources = {LG_SOURCE_CPU, LG_SOURCE_ALLOCATIONS}},
        .metrics = {lg_profile_add_measure(profile, lg_measures[LG_CPU_NS]),
                    lg_profile_add_measure(profile, lg_measures[LG_ALLOCATIONS])}};
    LG_AUTO(lg_registry)
    registry =
        lg_registry_create(&(struct lg_registry_config){.options = &options,
                                                        .scope = &scope,
                                                        .profile = profile,
                                                        .arena = &arena,
                                                        .hooks.placement = &lg_uprobe_placement});
    load_functions(registry);
    LG_AUTO(lg_collector)
    collector = lg_collector_create(&(struct lg_collector_config){.options = &options,
                                                                  .scope = &scope,
                                                                  .counters = &counters,
                                                                  .profile = profile,
                                                                  .arena = &arena,
                                                                  .registry = registry});
    for (struct command command; size >= sizeof(command);
         data += sizeof(command), size -= sizeof(command)) {
        memcpy(&command, data, sizeof(command));
        if (command.array >= DRAIN_COMMAND)
            drain(collector);
        else
            write_arena(&arena, command);
    }
    scope.stop_ns = lg_get_monotonic_ns();
    drain(collector);
    check_profile(profile);
    return 0;
}

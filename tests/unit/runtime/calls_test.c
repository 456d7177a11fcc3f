/* SPDX-License-Identifier: BSD-2-Clause */
/* Compares the runtime's call accounting with a model that keeps every call on a plain stack. */
#include <stdlib.h>

#define LG_ATOMIC_COUNTERS 1
#include "host_engine.h"

#define STEP_COUNT 3000
#define STACK_TOP (MEMORY_SIZE - FRAME_BYTES)
#define FRAME_BYTES 64
#define PROBE_NS 7

struct call {
    uint32_t function, depth;
};

/* Index FUNCTION_COUNT stands for the root. */
struct totals {
    uint64_t edges[FUNCTION_COUNT + 1][FUNCTION_COUNT];
    uint64_t self_ns[FUNCTION_COUNT], total_ns[FUNCTION_COUNT];
    struct lg_node_counter counters[FUNCTION_COUNT][LG_COUNTER_COUNT];
};

struct model {
    uint64_t seed, now_ns;
    struct call open[STEP_COUNT];
    uint32_t count;
    uint32_t absent_percent; /* of the hits at which the stack cannot be read */
    struct totals totals;
};

/* Simulates a random amount of work, and then a hit for the frame at `depth`. */
static struct lg_thread_record *simulate_hit(struct model *model, uint32_t depth)
{
    uint64_t work_ns = unit_draw_random(&model->seed, 1000);
    bool is_open[FUNCTION_COUNT] = {};
    for (uint32_t i = 0; i < model->count; i++)
        is_open[model->open[i].function] = true;
    for (uint32_t function = 0; function < FUNCTION_COUNT; function++)
        model->totals.total_ns[function] += is_open[function] ? work_ns : 0;
    if (model->count)
        model->totals.self_ns[model->open[model->count - 1].function] += work_ns;
    for (uint32_t counter = 0; counter < LG_COUNTER_COUNT; counter++) {
        uint64_t delta = unit_draw_random(&model->seed, 3);
        engine.counter_values[1].current[counter] += delta;
        for (uint32_t function = 0; function < FUNCTION_COUNT; function++)
            model->totals.counters[function][counter].total += is_open[function] ? delta : 0;
        if (model->count)
            model->totals.counters[model->open[model->count - 1].function][counter].self += delta;
    }
    engine.is_memory_absent = unit_draw_random(&model->seed, 100) < model->absent_percent;
    model->now_ns += work_ns + PROBE_NS;
    engine.stacks[1].pending_overhead_ns += PROBE_NS;
    engine.threads[1].event.now_ns = model->now_ns;
    engine.threads[1].event.frame_address = engine.threads[1].event.frame_key =
        STACK_TOP - depth * FRAME_BYTES;
    return &engine.threads[1];
}

static void pop_model_frames(struct model *model, uint32_t depth)
{
    while (model->count && model->open[model->count - 1].depth >= depth)
        model->count--;
}

static void simulate_entry(struct model *model, uint32_t depth, bool by_jump, bool is_untimed)
{
    uint32_t function = unit_draw_random(&model->seed, FUNCTION_COUNT);
    if (!by_jump)
        write_word(STACK_TOP - depth * FRAME_BYTES, 0x4000 + unit_draw_random(&model->seed, 2));
    struct lg_thread_record *thread = simulate_hit(model, depth);
    thread->event.function = function;
    thread->event.flags = is_untimed ? LG_UNTIMED : 0;
    thread->event.return_address = lg_read_word(thread->event.frame_address);
    lg_enter_function(thread);
    model->totals
        .edges[model->count ? model->open[model->count - 1].function : FUNCTION_COUNT][function]++;
    model->open[model->count++] = (struct call){function, depth};
    if (is_untimed)
        pop_model_frames(model, depth);
}

static void count_block_hit(struct model *model)
{
    uint32_t depth = model->count ? model->open[model->count - 1].depth : 0;
    uint32_t choice = unit_draw_random(&model->seed, depth ? 20 : 7);
    if (choice < 7) {
        simulate_entry(model, depth + 1, false, choice == 0);
    } else if (choice < 11) {
        simulate_entry(model, depth, true, choice == 7);
    } else if (choice < 12) {
        /* A last call to a leaf, which ends its caller too. */
        struct lg_thread_record *thread = simulate_hit(model, depth);
        thread->event.tail_target = thread->event.frame_key - FRAME_BYTES;
        lg_set_tail_target(thread, LG_FRAME_LAST_CALL);
        simulate_entry(model, depth + 1, false, true);
        pop_model_frames(model, depth);
    } else if (choice < 13) {
        depth -= unit_draw_random(&model->seed, LG_MIN(depth, 4));
        lg_unwind_frames(simulate_hit(model, depth));
        pop_model_frames(model, depth);
    } else {
        lg_leave_function(simulate_hit(model, depth));
        pop_model_frames(model, depth);
    }
}

static struct totals sum_engine_nodes(void)
{
    struct totals totals = {};
    for (const struct lg_node_record *node = engine.nodes; node < engine.nodes + RECORD_COUNT;
         node++) {
        if (!node->flags || node->flags & LG_NODE_IS_ROOT)
            continue;
        uint32_t caller = node->parent;
        if (!(node->flags & LG_NODE_IN_EDGE_TABLE))
            caller =
                caller == engine.threads[1].root ? FUNCTION_COUNT : engine.nodes[caller].function;
        totals.edges[caller][node->function] += node->calls;
        totals.self_ns[node->function] += node->self_ns;
        totals.total_ns[node->function] += node->total_ns;
        for (uint32_t counter = 0; counter < LG_COUNTER_COUNT; counter++) {
            const struct lg_node_counter *node_counter =
                &engine.node_totals[node - engine.nodes][counter];
            totals.counters[node->function][counter].total += node_counter->total;
            totals.counters[node->function][counter].self += node_counter->self;
        }
    }
    return totals;
}

static void check_random_runs(uint32_t tree_capacity, uint32_t absent_percent)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        LG_AUTO_FREE struct model *model = LG_NEW(struct model, 1);
        model->seed = seed << 32;
        reset_engine(tree_capacity);
        model->absent_percent = absent_percent;
        for (int step = 1; step < STEP_COUNT / 2; step++)
            count_block_hit(model);
        lg_unwind_frames(simulate_hit(model, 0));
        struct totals actual = sum_engine_nodes();
        for (uint32_t function = 0; function < FUNCTION_COUNT; function++) {
            for (uint32_t caller = 0; caller <= FUNCTION_COUNT; caller++)
                ASSERT_NUMBER(actual.edges[caller][function],
                              model->totals.edges[caller][function]);
            ASSERT_NUMBER(actual.self_ns[function], model->totals.self_ns[function]);
            ASSERT_NUMBER(actual.total_ns[function], model->totals.total_ns[function]);
        }
        CU_ASSERT(memcmp(actual.counters, model->totals.counters, sizeof(actual.counters)) == 0);
        ASSERT_NUMBER(engine.control.drops[LG_DROP_EXIT] + engine.control.drops[LG_DROP_CALL], 0);
        ASSERT_NUMBER(engine.control.drops[LG_DROP_CONTEXT] > 0, tree_capacity < RECORD_COUNT);
        ASSERT_NUMBER(engine.control.drops[LG_DROP_CALL_SITE] > 0, absent_percent > 0);
        ASSERT_NUMBER(engine.control.drops[LG_DROP_READ], 0);
    }
}

TEST(edges_times_and_counters_equal_the_models)
{
    check_random_runs(RECORD_COUNT, 0);
}

TEST(a_full_tree_changes_no_edge_or_time)
{
    check_random_runs(8, 0);
}

TEST(a_stack_that_cannot_be_read_changes_no_edge_or_time)
{
    check_random_runs(RECORD_COUNT, 30);
}

TEST(an_unbounded_tail_call_chain_uses_few_frames)
{
    LG_AUTO_FREE struct model *model = LG_NEW(struct model, 1);
    reset_engine(RECORD_COUNT);
    for (int step = 0; step < STEP_COUNT; step++)
        simulate_entry(model, 1, step > 0, false);
    CU_ASSERT(engine.control.pools[LG_POOL_FRAMES].used <= 2 * FUNCTION_COUNT);
}

TEST(a_frame_with_an_overwritten_return_address_is_popped_and_marked)
{
    LG_AUTO_FREE struct model *model = LG_NEW(struct model, 1);
    reset_engine(RECORD_COUNT);
    simulate_entry(model, 1, false, false);
    uint32_t returned_function = model->open[0].function;
    lg_set_tail_target(simulate_hit(model, 1), LG_FRAME_TAIL_JUMPED);
    model->count = 0;
    write_word(STACK_TOP - FRAME_BYTES, 0x5000);
    simulate_entry(model, 2, false, true);
    struct totals actual = sum_engine_nodes();
    CU_ASSERT(memcmp(actual.edges, model->totals.edges, sizeof(actual.edges)) == 0);
    CU_ASSERT(engine.functions[returned_function].lost_time);
    ASSERT_NUMBER(engine.control.drops[LG_DROP_EXIT], 1);
}

TEST(an_unreadable_return_address_after_a_tail_jump_counts_as_a_drop)
{
    LG_AUTO_FREE struct model *model = LG_NEW(struct model, 1);
    reset_engine(RECORD_COUNT);
    simulate_entry(model, 1, false, false);
    lg_set_tail_target(simulate_hit(model, 1), LG_FRAME_TAIL_JUMPED);
    model->absent_percent = 100;
    simulate_entry(model, 2, false, true);
    ASSERT_NUMBER(engine.control.drops[LG_DROP_READ], 1);
}

TEST(an_untraced_exit_adds_no_time_to_a_frame_that_may_have_returned)
{
    LG_AUTO_FREE struct model *model = LG_NEW(struct model, 1);
    reset_engine(RECORD_COUNT);
    simulate_entry(model, 1, false, false);
    uint32_t function = model->open[0].function;
    lg_set_tail_target(simulate_hit(model, 1), LG_FRAME_TAIL_JUMPED);
    model->count = 0;
    lg_leave_function(simulate_hit(model, 3));
    lg_set_tail_target(simulate_hit(model, 3), LG_FRAME_TAIL_JUMPED);
    lg_leave_function(simulate_hit(model, 0));
    ASSERT_NUMBER(sum_engine_nodes().total_ns[function], model->totals.total_ns[function]);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Executes actions through the runtime's entry points. The including file defines
 * LG_ATOMIC_COUNTERS, and ACTION_TEST to give each test a distinct name. */
#pragma once

#include "host_engine.h"

enum {
    MAIN = 1,
    WORKER,
    LEAF
};

#define PROBE_COST_NS 7
#define MAIN_SP 0x80000
#define FRAME_SIZE 64

static struct lg_thread_record *start_test(void)
{
    struct lg_thread_record *thread = reset_engine(RECORD_COUNT);
    engine.control.costs.emulated_ns = PROBE_COST_NS;
    return thread;
}

/* Advances the clock by the cost of the previous hit, and `work_ns` of the program's own time. */
static void advance_time(uint64_t work_ns)
{
    engine.now_ns += PROBE_COST_NS + work_ns;
}

/* Fires a probe that has the single action `action`. */
static void fire_probe(struct lg_thread_record *thread, uint64_t sp, struct lg_action action)
{
    action.condition = LG_ALWAYS;
    action.operand.index = LG_NO_REGISTER;
    engine.actions[thread->index] = action;
    thread->registers[LG_SP] = sp;
    struct lg_stack *stack = lg_select_stack(thread, &action);
    if (stack)
        lg_execute_actions(thread, stack, &engine.control, &action, thread->index, 1);
}

static void enter_function(struct lg_thread_record *thread, uint32_t function, uint64_t sp,
                           uint32_t flags)
{
    uint64_t return_address = 0x4000 + function;
#if LG_ARM64
    thread->registers[LG_LR] = return_address;
#endif
    write_word(sp, return_address);
    fire_probe(
        thread, sp,
        (struct lg_action){
            .kind = LG_ACTION_ENTER, .flags = flags, .operand.base = LG_SP, .function = function});
}

static void leave_function(struct lg_thread_record *thread, uint64_t sp, uint32_t flags)
{
    fire_probe(thread, sp,
               (struct lg_action){.kind = LG_ACTION_LEAVE, .flags = flags, .operand.base = LG_SP});
}

/* `kind` is LG_ACTION_SWITCH or LG_ACTION_UNWIND. */
static void set_stack_pointer(struct lg_thread_record *thread, uint8_t kind, uint64_t sp,
                              uint64_t new_sp)
{
    thread->registers[LG_ARGUMENT_0] = new_sp;
    fire_probe(thread, sp, (struct lg_action){.kind = kind, .operand.base = LG_ARGUMENT_0});
}

/* Checks the child of `parent` for `function`, and returns its index. */
static uint32_t check_node(uint32_t parent, uint32_t function, uint64_t calls, uint64_t self_ns,
                           uint64_t total_ns)
{
    for (uint32_t index = 1; index < RECORD_COUNT; index++) {
        const struct lg_node_record *node = &engine.nodes[index];
        if (node->flags != LG_NODE_IN_USE || node->parent != parent || node->function != function)
            continue;
        ASSERT_NUMBER(node->calls, calls);
        ASSERT_NUMBER(node->self_ns, self_ns);
        ASSERT_NUMBER(node->total_ns, total_ns);
        return index;
    }
    CU_FAIL("the parent has no node for the function");
    return 0;
}

static void check_no_drops(void)
{
    for (int reason = 0; reason < LG_DROP_REASON_COUNT; reason++)
        ASSERT_NUMBER(engine.control.drops[reason], 0);
}

ACTION_TEST(entry_and_exit_count_calls_and_subtract_the_overhead)
{
    struct lg_thread_record *thread = start_test();
    advance_time(1);
    enter_function(thread, MAIN, MAIN_SP, 0);
    for (uint64_t leaf_ns = 100; leaf_ns <= 200; leaf_ns += 100) {
        advance_time(10);
        enter_function(thread, LEAF, MAIN_SP - FRAME_SIZE, 0);
        advance_time(leaf_ns);
        leave_function(thread, MAIN_SP - FRAME_SIZE, 0);
    }
    advance_time(5);
    leave_function(thread, MAIN_SP, 0);

    uint32_t main_node = check_node(thread->root, MAIN, 1, 25, 325);
    check_node(main_node, LEAF, 2, 300, 300);
    ASSERT_NUMBER(engine.nodes[main_node].raw_total_ns, 325 + 5 * PROBE_COST_NS);
    ASSERT_NUMBER(engine.stats[engine.functions[LEAF].stats].sum_ns, 300);
    ASSERT_NUMBER(engine.stats[engine.functions[LEAF].stats].max_ns, 200);
    ASSERT_NUMBER(thread->hits, 6);
    ASSERT_NUMBER(thread->overhead_ns, 6 * PROBE_COST_NS);
    ASSERT_NUMBER(engine.stacks[thread->stack].sequence, 2 * 6);
    check_no_drops();
}

ACTION_TEST(a_fiber_switch_parks_the_stack_and_resumes_it)
{
    constexpr uint64_t fiber_sp = 0x40000;
    struct lg_thread_record *thread = start_test();
    advance_time(1);
    enter_function(thread, MAIN, MAIN_SP, 0);
    uint32_t main_stack = thread->stack;
    advance_time(10);
    set_stack_pointer(thread, LG_ACTION_SWITCH, MAIN_SP - FRAME_SIZE, fiber_sp);
    ASSERT_NUMBER(engine.stacks[main_stack].thread, 0);
    advance_time(1);
    enter_function(thread, WORKER, fiber_sp - FRAME_SIZE, 0);
    CU_ASSERT(thread->stack != main_stack);
    advance_time(100);
    leave_function(thread, fiber_sp - FRAME_SIZE, 0);
    advance_time(1);
    /* The saved stack pointer is not exactly the one at the first switch. */
    set_stack_pointer(thread, LG_ACTION_SWITCH, fiber_sp, MAIN_SP);
    ASSERT_NUMBER(engine.control.pools[LG_POOL_STACKS].used, 1);
    advance_time(1);
    enter_function(thread, LEAF, MAIN_SP - FRAME_SIZE, LG_UNTIMED);

    ASSERT_NUMBER(thread->stack, main_stack);
    check_node(thread->root, WORKER, 1, 100, 100);
    check_node(engine.frames[engine.stacks[main_stack].top].node, LEAF, 1, 0, 0);
    check_no_drops();
}

ACTION_TEST(longjmp_ends_the_skipped_frames)
{
    struct lg_thread_record *thread = start_test();
    advance_time(1);
    enter_function(thread, MAIN, MAIN_SP, 0);
    advance_time(10);
    enter_function(thread, WORKER, MAIN_SP - 2 * FRAME_SIZE, 0);
    advance_time(100);
    set_stack_pointer(thread, LG_ACTION_UNWIND, MAIN_SP - 3 * FRAME_SIZE, MAIN_SP - FRAME_SIZE);
    advance_time(5);
    leave_function(thread, MAIN_SP, 0);

    check_node(check_node(thread->root, MAIN, 1, 15, 115), WORKER, 1, 100, 100);
    check_no_drops();
}

/* Makes `goroutine` the current one, with a 4096-byte stack that ends at `top`. */
static void run_goroutine(struct lg_thread_record *thread, uint64_t goroutine, uint64_t top)
{
    write_word(goroutine, top - 4096);
    write_word(goroutine + sizeof(uint64_t), top);
    thread->registers[LG_GOROUTINE_REGISTER] = goroutine;
}

ACTION_TEST(a_goroutine_keeps_its_frames_when_its_stack_moves)
{
    const uint64_t goroutine = 0x1000, old_top = 0x20000, new_top = 0x60000;
    struct lg_thread_record *thread = start_test();
    run_goroutine(thread, goroutine, old_top);
    advance_time(1);
    enter_function(thread, MAIN, old_top - FRAME_SIZE, LG_GOROUTINE);

    /* Another goroutine runs on the thread, at lower addresses. */
    run_goroutine(thread, 0x2000, 0x10000);
    enter_function(thread, WORKER, 0x10000 - 2 * FRAME_SIZE, LG_GOROUTINE | LG_UNTIMED);

    run_goroutine(thread, goroutine, new_top);
    advance_time(10);
    enter_function(thread, LEAF, new_top - 2 * FRAME_SIZE, LG_GOROUTINE);
    advance_time(100);
    leave_function(thread, new_top - 2 * FRAME_SIZE, LG_GOROUTINE);
    advance_time(5);
    leave_function(thread, new_top - FRAME_SIZE, LG_GOROUTINE);

    check_node(check_node(thread->root, MAIN, 1, 15, 115), LEAF, 1, 100, 100);
    check_node(thread->root, WORKER, 1, 0, 0);
    check_no_drops();
}

ACTION_TEST(a_forked_child_inherits_the_open_frames_without_counting_them)
{
    struct lg_thread_record *parent = start_test();
    advance_time(1);
    enter_function(parent, MAIN, MAIN_SP, 0);
    advance_time(10);
    enter_function(parent, WORKER, MAIN_SP - FRAME_SIZE, 0);
    advance_time(20);
    struct lg_thread_record *child = create_thread(2);
    lg_handle_fork(parent, child);
    engine.now_ns += 100;
    leave_function(child, MAIN_SP - FRAME_SIZE, 0);
    advance_time(5);
    enter_function(child, LEAF, MAIN_SP - FRAME_SIZE, LG_UNTIMED);
    advance_time(5);
    leave_function(child, MAIN_SP, 0);

    uint32_t main_node = check_node(child->root, MAIN, 0, 10, 110);
    check_node(main_node, WORKER, 0, 100, 100);
    check_node(main_node, LEAF, 1, 0, 0);
    ASSERT_NUMBER(engine.functions[WORKER].stats, 0);
    /* The parent's calls are still open. */
    check_node(check_node(parent->root, MAIN, 1, 10, 0), WORKER, 1, 0, 0);
    check_no_drops();
}

ACTION_TEST(a_handler_on_a_higher_signal_stack_is_a_callee)
{
    constexpr uint64_t handler_sp = MAIN_SP + 0x10800;
    struct lg_thread_record *thread = start_test();
    engine.signal_stack = (struct lg_signal_stack){MAIN_SP + 0x10000, 0x1000, true};
    advance_time(1);
    enter_function(thread, MAIN, MAIN_SP, 0);
    /* SS_AUTODISARM disables the signal stack while the handler runs. */
    engine.signal_stack = (struct lg_signal_stack){};
    lg_handle_signal(thread, MAIN_SP - FRAME_SIZE);
    advance_time(10);
    enter_function(thread, LEAF, handler_sp, 0);
    advance_time(100);
    leave_function(thread, handler_sp, 0);
    advance_time(5);
    leave_function(thread, MAIN_SP, 0);

    check_node(check_node(thread->root, MAIN, 1, 15, 115), LEAF, 1, 100, 100);
    check_no_drops();
}

ACTION_TEST(a_feature_receives_the_operand_converted_to_its_type)
{
    static const struct {
        struct lg_operand_type type;
        uint64_t expected;
    } cases[] = {
        {{}, 0x1122334455668899},
        {{LG_OPERAND_SIGNED, 8}, 0x1122334455668899},
        {{LG_OPERAND_SIGNED, 4}, 0x55668899},
        {{LG_OPERAND_SIGNED, 2}, 0xffffffffffff8899},
        {{LG_OPERAND_UNSIGNED, 1}, 0x99},
    };
    struct lg_thread_record *thread = start_test();
    thread->registers[LG_ARGUMENT_1] = 0x1122334455668899;
    for (size_t i = 0; i < LG_ARRAY_SIZE(cases); i++) {
        fire_probe(thread, MAIN_SP,
                   (struct lg_action){.kind = LG_ACTION_VALUE,
                                      .operand_type = cases[i].type,
                                      .operand.base = LG_ARGUMENT_1});
        ASSERT_NUMBER(engine.last_feature_value, cases[i].expected);
    }
}

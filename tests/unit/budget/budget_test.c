/* SPDX-License-Identifier: BSD-2-Clause */
/* The budget, driven by a simulated target that is always on a CPU and calls each function at a
 * fixed rate of its own time. */
#include <stdlib.h>

#include "budget.h"
#include "unit.h"

static constexpr uint32_t FUNCTION_COUNT = 64;
static constexpr double CALL_COST_NS = 2000;

struct simulation {
    struct lg_budget budget;
    lg_budget_functions functions;
    double calls_per_second[FUNCTION_COUNT];
    uint64_t now_ns, interval_ns;
    double probe_ns, elapsed_ns;          /* since the last call of simulate_for */
    double trigger_ns, credit_per_cpu_ns; /* the wakeup condition of an idle budget */
    uint32_t idle_tick_count;
};

static void simulation_clear(struct simulation *simulation)
{
    free(simulation->functions.items);
}

#define SIMULATION LG_CLEANUP(simulation_clear) struct simulation

static struct simulation create_simulation(double percent, enum lg_probe_state state)
{
    struct simulation simulation = {.budget = lg_budget_init(percent, LG_NS_PER_S),
                                    .now_ns = LG_NS_PER_S,
                                    .interval_ns = LG_BUDGET_MIN_INTERVAL_NS};
    for (uint32_t id = 0; id < FUNCTION_COUNT; id++) {
        LG_PUSH(&simulation.functions,
                (struct lg_budget_function){.state = state, .batch = id % LG_MAX_BATCHES});
        simulation.calls_per_second[id] = 10;
    }
    return simulation;
}

/* The probes' cost for each nanosecond of the target's own time. */
static double get_slowdown(const struct simulation *simulation)
{
    double slowdown = 0;
    for (uint32_t id = 0; id < FUNCTION_COUNT; id++)
        if (lg_has_probes(simulation->functions.items[id].state))
            slowdown += simulation->calls_per_second[id] * CALL_COST_NS / 1e9;
    return slowdown;
}

static void simulate_tick(struct simulation *simulation)
{
    double slowdown = get_slowdown(simulation), interval_ns = (double)simulation->interval_ns;
    double excess = slowdown / (1 + slowdown) - simulation->credit_per_cpu_ns;
    if (simulation->trigger_ns > 0 && excess * interval_ns > simulation->trigger_ns) {
        interval_ns = simulation->trigger_ns / excess;
        lg_budget_wake(&simulation->budget, simulation->now_ns + (uint64_t)interval_ns);
    }
    double target_ns = interval_ns / (1 + slowdown);
    for (uint32_t id = 0; id < FUNCTION_COUNT; id++) {
        struct lg_budget_function *function = &simulation->functions.items[id];
        double call_count =
            lg_has_probes(function->state) ? simulation->calls_per_second[id] * target_ns / 1e9 : 0;
        function->hit_count += call_count;
        function->cost_ns += call_count * CALL_COST_NS;
    }
    simulation->now_ns += (uint64_t)interval_ns;
    simulation->elapsed_ns += interval_ns;
    simulation->probe_ns += interval_ns - target_ns;
    lg_budget_account(&simulation->budget, simulation->now_ns, interval_ns,
                      interval_ns - target_ns);
    struct lg_budget_decision decision =
        lg_budget_decide(&simulation->budget, &simulation->functions, simulation->now_ns);
    struct lg_budget_schedule schedule =
        lg_budget_finish_tick(&simulation->budget, &simulation->functions, decision,
                              decision.muted_count || get_slowdown(simulation) != slowdown,
                              !lg_budget_is_warming_up(&simulation->budget));
    simulation->interval_ns = schedule.interval_ns;
    simulation->trigger_ns = (double)schedule.trigger_ns;
    if (schedule.trigger_ns > 0)
        simulation->credit_per_cpu_ns = 1 / (double)schedule.cpu_ns_per_credit_ns;
    simulation->idle_tick_count += schedule.trigger_ns > 0;
}

/* Returns the slowdown over that time, in percent. */
static double simulate_for(struct simulation *simulation, double seconds)
{
    simulation->probe_ns = simulation->elapsed_ns = 0;
    while (simulation->elapsed_ns < seconds * 1e9)
        simulate_tick(simulation);
    return 100 * simulation->probe_ns / (simulation->elapsed_ns - simulation->probe_ns);
}

static uint32_t count_in_state(const struct simulation *simulation, enum lg_probe_state state)
{
    uint32_t count = 0;
    LG_FOR_EACH (function, &simulation->functions)
        count += function->state == state;
    return count;
}

TEST(a_cheap_load_keeps_every_probe_and_the_budget_idles)
{
    SIMULATION simulation = create_simulation(10, LG_STATE_PROBED);
    simulate_for(&simulation, 10);
    ASSERT_NUMBER(count_in_state(&simulation, LG_STATE_PROBED), FUNCTION_COUNT);
    /* Ten seconds of idle ticks. */
    CU_ASSERT(simulation.idle_tick_count >= 39 && simulation.idle_tick_count <= 41);
}

TEST(only_the_hot_functions_are_muted)
{
    SIMULATION simulation = create_simulation(10, LG_STATE_PROBED);
    simulation.calls_per_second[3] = simulation.calls_per_second[40] = 5e6;
    simulate_for(&simulation, 0.1);
    ASSERT_NUMBER(simulation.functions.items[3].state, LG_STATE_MUTED);
    ASSERT_NUMBER(simulation.functions.items[40].state, LG_STATE_MUTED);
    ASSERT_NUMBER(count_in_state(&simulation, LG_STATE_MUTED), 2);
}

TEST(random_loads_stay_within_the_budget)
{
    for (uint64_t round = 1; round <= 50; round++) {
        uint64_t seed = round << 32;
        double percent = 1 + unit_draw_random(&seed, 30);
        SIMULATION simulation = create_simulation(percent, LG_STATE_PROBED);
        for (int phase = 0; phase < 3; phase++) {
            for (uint32_t id = 0; id < FUNCTION_COUNT; id++)
                simulation.calls_per_second[id] = 1 << unit_draw_random(&seed, 22);
            simulate_for(&simulation, 1);
            CU_ASSERT(simulate_for(&simulation, 3) < percent);
        }
    }
}

TEST(a_pinned_function_keeps_its_probes_and_costs_the_others_nothing)
{
    SIMULATION simulation = create_simulation(10, LG_STATE_PROBED);
    simulation.calls_per_second[7] = 1e5;
    simulation.functions.items[7].state = LG_STATE_PINNED;
    simulate_for(&simulation, 10);
    ASSERT_NUMBER(simulation.functions.items[7].state, LG_STATE_PINNED);
    ASSERT_NUMBER(count_in_state(&simulation, LG_STATE_PROBED), FUNCTION_COUNT - 1);
}

TEST(an_untimed_function_is_muted_before_a_timed_one_of_equal_cost)
{
    SIMULATION simulation = create_simulation(10, LG_STATE_PROBED);
    simulation.calls_per_second[1] = simulation.calls_per_second[2] =
        simulation.calls_per_second[3] = 8000;
    simulation.functions.items[2].is_untimed = simulation.functions.items[3].is_untimed = true;
    simulate_for(&simulation, 4);
    ASSERT_NUMBER(simulation.functions.items[1].state, LG_STATE_PROBED);
    ASSERT_NUMBER(count_in_state(&simulation, LG_STATE_MUTED), 2);
}

TEST(a_muted_function_is_probed_again_unless_that_is_permanent)
{
    SIMULATION simulation = create_simulation(10, LG_STATE_PROBED);
    simulation.calls_per_second[5] = 1e5;
    simulation.functions.items[6].state = LG_STATE_MUTED_PERMANENTLY;
    simulate_for(&simulation, 1);
    ASSERT_NUMBER(simulation.functions.items[5].state, LG_STATE_MUTED);
    simulation.calls_per_second[5] = 10;
    simulate_for(&simulation, 60);
    ASSERT_NUMBER(simulation.functions.items[5].state, LG_STATE_PROBED);
    ASSERT_NUMBER(simulation.functions.items[6].state, LG_STATE_MUTED_PERMANENTLY);
}

TEST(the_warmup_never_probes_all_hot_functions_at_once)
{
    SIMULATION simulation = create_simulation(10, LG_STATE_WAITING);
    for (uint32_t batch = 0; batch < LG_MAX_BATCHES; batch++)
        simulation.calls_per_second[batch] = 1e6;
    lg_budget_begin_warmup(&simulation.budget);
    double max_slowdown = 0;
    while (lg_budget_is_warming_up(&simulation.budget) && simulation.elapsed_ns < 5e9) {
        simulate_tick(&simulation);
        max_slowdown = LG_MAX(max_slowdown, get_slowdown(&simulation));
    }
    CU_ASSERT(simulation.elapsed_ns < 1e9 && !simulation.budget.probes_entries_only);
    /* Each hot function alone adds 2. */
    CU_ASSERT(max_slowdown < 5);
    ASSERT_NUMBER(count_in_state(&simulation, LG_STATE_MUTED), LG_MAX_BATCHES);
    ASSERT_NUMBER(count_in_state(&simulation, LG_STATE_PROBED), FUNCTION_COUNT - LG_MAX_BATCHES);
}

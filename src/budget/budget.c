/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the cost of probes within the budget, with a token bucket.
 *
 * The target's own CPU time adds credit, and each hit subtracts its cost. When the credit is
 * negative, the functions that have cost the most since it was last full are muted. While probes
 * dominate, the target's own time cannot be separated from the calibration's error, so one tick
 * mutes what is clearly too expensive, and the next, a few milliseconds later, measures again.
 *
 * Each tick takes a CPU from a busy target: 50 a second cost nginx 1%. So while the credit is full
 * the budget is idle, and the probes wake it. */
#include "budget.h"

#include <stdlib.h>

static constexpr uint64_t IDLE_INTERVAL_NS = 250 * LG_NS_PER_MS;
static constexpr uint64_t STABLE_INTERVAL_NS = 20 * LG_NS_PER_MS;
/* How long the minimum interval lasts after a change or a wakeup. Also the length of a warm-up
 * stage. */
static constexpr uint64_t STABILIZATION_NS = 12 * LG_NS_PER_MS;
/* About what replacing a batch's probes costs the target. The warm-up mutes a few functions at a
 * time, and leaves their probes in place until they have cost as much. */
static constexpr double RELINK_COST_NS = 2e6;
static constexpr uint32_t BATCHES_PER_STAGE = 2;
/* After this long, a stage no longer waits for the previous one to stabilize. */
static constexpr uint64_t MAX_WARMUP_NS = 3 * LG_NS_PER_S;
static constexpr uint64_t RETRY_INTERVAL_NS = 5 * LG_NS_PER_S;

/* In a real program a hit costs more than in the calibration's loop, as it disturbs the caches: in
 * nginx, nearly three times as much. So muting starts at one share of the budget, and goes down to
 * a smaller one. */
static constexpr double TRIGGER_SHARE = 0.33;
static constexpr double TARGET_SHARE = 0.2;
static constexpr double CACHE_COST_FACTOR = 1.3;
/* The bucket holds the budget for this much time, which a burst may use at once. */
static constexpr double CREDIT_SPAN_NS = 100e6;
/* Probes wake an idle budget when this share of the credit is used. */
static constexpr double WAKEUP_SHARE = 0.5;
/* Even an idle target may use this share of the budget, by the wall clock. */
static constexpr double IDLE_TARGET_SHARE = 0.05;
/* The kernel updates a thread's CPU time once a tick. */
static constexpr double KERNEL_TICK_NS = 4e6;
/* With fewer hits, a function's rate is unknown. */
static constexpr double MIN_HIT_COUNT = 4;

/* Small during the warm-up, so that a stage that costs too much ends early. */
static double get_max_credit_ns(const struct lg_budget *budget)
{
    return budget->fraction * (lg_budget_is_warming_up(budget) ? KERNEL_TICK_NS : CREDIT_SPAN_NS);
}

struct lg_budget lg_budget_init(double percent, uint64_t now_ns)
{
    struct lg_budget budget = {
        .fraction = percent / 100, .accounted_ns = now_ns, .retried_ns = now_ns};
    budget.credit_ns = get_max_credit_ns(&budget);
    return budget;
}

void lg_budget_begin_warmup(struct lg_budget *budget)
{
    budget->warmup_deadline_ns = UINT64_MAX;
    budget->probes_entries_only = true;
    budget->credit_ns = get_max_credit_ns(budget);
}

void lg_budget_wake(struct lg_budget *budget, uint64_t now_ns)
{
    budget->changed_ns = now_ns;
}

void lg_budget_account(struct lg_budget *budget, uint64_t now_ns, double cpu_ns, double cost_ns)
{
    double eligible_ns = TRIGGER_SHARE * cpu_ns / (1 + budget->fraction) +
                         IDLE_TARGET_SHARE * (double)(now_ns - budget->accounted_ns);
    budget->credit_ns += budget->fraction * eligible_ns - cost_ns;
    budget->window_target_ns += cpu_ns - CACHE_COST_FACTOR * cost_ns;
    budget->accounted_ns = now_ns;
}

struct candidate {
    double weight;
    struct lg_budget_function *function;
};

static int compare_by_descending_weight(const void *a, const void *b)
{
    return LG_COMPARE(((const struct candidate *)b)->weight, ((const struct candidate *)a)->weight);
}

/* Returns the number muted. The cost of pinned functions comes on top of the budget. */
static uint32_t mute_most_expensive(const struct lg_budget *budget, lg_budget_functions *functions)
{
    double target_ns = LG_MAX(budget->window_target_ns, 0) + KERNEL_TICK_NS;
    /* The early stages leave budget for the later ones. */
    double share =
        lg_budget_is_warming_up(budget) ? (double)budget->admitted_batch_count / LG_MAX_BATCHES : 1;
    double excess_ns = -TARGET_SHARE * LG_MIN(share, 1) * budget->fraction * target_ns;
    LG_VECTOR(struct candidate) candidates = {};
    LG_FOR_EACH (function, functions) {
        if (function->state != LG_STATE_PROBED)
            continue;
        excess_ns += function->cost_ns;
        /* A count without a time is worth half as much. */
        if (function->hit_count >= MIN_HIT_COUNT)
            LG_PUSH(&candidates, (struct candidate){
                                     function->cost_ns * (function->is_untimed ? 2 : 1), function});
    }
    LG_SORT(&candidates, compare_by_descending_weight);
    uint32_t muted_count = 0;
    for (; muted_count < candidates.count && excess_ns > 0; muted_count++) {
        struct lg_budget_function *function = candidates.items[muted_count].function;
        excess_ns -= function->cost_ns;
        function->muted_cost_ratio = function->cost_ns / target_ns;
        function->state = LG_STATE_MUTED;
    }
    free(candidates.items);
    return muted_count;
}

/* The load may have changed since a function was muted, so each retry halves its recorded cost. */
static uint32_t retry_muted(const struct lg_budget *budget, lg_budget_functions *functions)
{
    double available_ratio = TARGET_SHARE * budget->fraction / 2;
    uint32_t retried_count = 0;
    LG_FOR_EACH (function, functions) {
        if (function->state != LG_STATE_MUTED ||
            (function->muted_cost_ratio /= 2) > available_ratio / 2)
            continue;
        available_ratio -= function->muted_cost_ratio;
        function->state = LG_STATE_PROBED;
        retried_count++;
    }
    return retried_count;
}

static bool admit_waiting(lg_budget_functions *functions, uint32_t batch_count)
{
    bool has_admitted = false;
    LG_FOR_EACH (function, functions) {
        if (function->state == LG_STATE_WAITING && function->batch < batch_count) {
            function->state = LG_STATE_PROBED;
            has_admitted = true;
        }
    }
    return has_admitted;
}

/* Returns false once the last stage is over. That one has all the probes of the remaining
 * functions, as a function that is seldom called can have an exit probe on its caller's hot path.
 */
static bool begin_stage(struct lg_budget *budget, lg_budget_functions *functions, uint64_t now_ns)
{
    budget->warmup_deadline_ns = LG_MIN(budget->warmup_deadline_ns, now_ns + MAX_WARMUP_NS);
    do {
        budget->admitted_batch_count += BATCHES_PER_STAGE;
        if (admit_waiting(functions, budget->admitted_batch_count))
            return true;
    } while (budget->admitted_batch_count < LG_MAX_BATCHES);
    bool has_last_stage = budget->probes_entries_only;
    budget->probes_entries_only = false;
    return has_last_stage;
}

struct lg_budget_decision lg_budget_decide(struct lg_budget *budget, lg_budget_functions *functions,
                                           uint64_t now_ns)
{
    struct lg_budget_decision decision = {
        .had_full_credit = budget->credit_ns >= get_max_credit_ns(budget),
        .was_stable = now_ns - budget->changed_ns >= STABILIZATION_NS,
        .muted_count = budget->credit_ns < 0 ? mute_most_expensive(budget, functions) : 0,
    };
    bool was_warming_up = lg_budget_is_warming_up(budget), adds_probes = false;
    if (was_warming_up && (decision.was_stable || now_ns > budget->warmup_deadline_ns)) {
        adds_probes = begin_stage(budget, functions, now_ns);
        if (!adds_probes) {
            decision.muted_count += mute_most_expensive(budget, functions);
            budget->warmup_deadline_ns = 0;
        }
        budget->credit_ns = get_max_credit_ns(budget);
    } else if (!decision.muted_count && decision.had_full_credit &&
               now_ns - budget->retried_ns >= RETRY_INTERVAL_NS) {
        decision.retried_count = retry_muted(budget, functions);
        adds_probes = decision.retried_count;
        budget->retried_ns = now_ns;
    }
    decision.has_changes = decision.muted_count || adds_probes || was_warming_up;
    decision.max_wasted_ns = lg_budget_is_warming_up(budget) ? RELINK_COST_NS : 0;
    decision.starts_window = adds_probes || decision.had_full_credit;
    return decision;
}

struct lg_budget_schedule lg_budget_finish_tick(struct lg_budget *budget,
                                                lg_budget_functions *functions,
                                                struct lg_budget_decision decision,
                                                bool was_applied, bool can_idle)
{
    if (was_applied)
        budget->changed_ns = budget->accounted_ns;
    if (decision.starts_window) {
        budget->window_target_ns = 0;
        LG_FOR_EACH (function, functions)
            function->cost_ns = function->hit_count = 0;
    }
    budget->credit_ns = LG_MIN(LG_MAX(budget->credit_ns, 0), get_max_credit_ns(budget));
    if (was_applied || !decision.was_stable)
        return (struct lg_budget_schedule){.interval_ns = LG_BUDGET_MIN_INTERVAL_NS};
    if (!decision.had_full_credit || !can_idle)
        return (struct lg_budget_schedule){.interval_ns = STABLE_INTERVAL_NS};
    return (struct lg_budget_schedule){
        .interval_ns = IDLE_INTERVAL_NS,
        .trigger_ns = (int64_t)(WAKEUP_SHARE * get_max_credit_ns(budget)) + 1,
        .cpu_ns_per_credit_ns =
            (uint64_t)((1 + budget->fraction) / (TRIGGER_SHARE * budget->fraction)),
    };
}

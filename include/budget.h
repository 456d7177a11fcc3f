/* SPDX-License-Identifier: BSD-2-Clause */
/* The overhead budget: costs and rates in, probe states out. It reads no clock and makes no system
 * call, so a test can drive it with a simulated load.
 *
 * Each tick is lg_budget_account, then lg_budget_decide, then the caller applies the new states,
 * and then lg_budget_finish_tick. */
#pragma once

#include "base.h"

enum lg_probe_state : uint8_t {
    LG_STATE_PROBED,
    LG_STATE_PINNED, /* probed at any cost */
    /* A function in one of these states has no probes. */
    LG_STATE_WAITING, /* for its stage of the warm-up */
    LG_STATE_MUTED,   /* by the budget, which may probe it again */
    LG_STATE_MUTED_PERMANENTLY,
};

static inline bool lg_has_probes(enum lg_probe_state state)
{
    return state < LG_STATE_WAITING;
}

/* The functions of a plan are divided into at most this many batches, which warm up in order. */
constexpr uint32_t LG_MAX_BATCHES = 16;

/* What the budget knows of one function. */
struct lg_budget_function {
    enum lg_probe_state state; /* an input and an output */
    bool is_untimed;
    uint32_t batch;
    /* Of its probes, since the window began. The caller adds to these, and the budget resets them.
     */
    double cost_ns, hit_count;
    double muted_cost_ratio; /* cost_ns over the target's own time, when it was muted */
};

typedef LG_VECTOR(struct lg_budget_function) lg_budget_functions;

struct lg_budget {
    double fraction; /* the allowed slowdown */
    double credit_ns;
    double window_target_ns; /* the target's own CPU time since the window began */
    uint64_t accounted_ns, changed_ns, retried_ns;
    uint64_t warmup_deadline_ns; /* 0 outside the warm-up */
    uint32_t admitted_batch_count;
    bool probes_entries_only; /* true for all but the last stage of the warm-up */
};

struct lg_budget_decision {
    uint32_t muted_count, retried_count;
    bool has_changes;     /* the states must be applied */
    double max_wasted_ns; /* the cost that muted functions' probes may add up before removal */
    bool starts_window, had_full_credit, was_stable;
};

/* When the next tick is due. */
struct lg_budget_schedule {
    uint64_t interval_ns;
    /* If not 0, the budget is idle, and probes must wake it once their cost exceeds the target's
     * CPU time over `cpu_ns_per_credit_ns` by this much. */
    int64_t trigger_ns;
    uint64_t cpu_ns_per_credit_ns;
};

constexpr uint64_t LG_BUDGET_MIN_INTERVAL_NS = 4 * LG_NS_PER_MS;

struct lg_budget lg_budget_init(double percent, uint64_t now_ns);
/* Makes the following ticks probe LG_STATE_WAITING functions in stages. */
void lg_budget_begin_warmup(struct lg_budget *budget);

static inline bool lg_budget_is_warming_up(const struct lg_budget *budget)
{
    return budget->warmup_deadline_ns;
}

/* Records that probes have woken an idle budget. */
void lg_budget_wake(struct lg_budget *budget, uint64_t now_ns);

/**
 * Adds what happened since the last call.
 * @param cpu_ns the CPU time of the threads that hit probes, the probes' cost included
 * @param cost_ns the cost of all probes
 */
void lg_budget_account(struct lg_budget *budget, uint64_t now_ns, double cpu_ns, double cost_ns);
/* Updates the `state` of each of `functions`. */
struct lg_budget_decision lg_budget_decide(struct lg_budget *budget, lg_budget_functions *functions,
                                           uint64_t now_ns);
/**
 * Ends the tick of `decision`.
 * @param was_applied applying the states changed the attached probes; call lg_budget_account first
 * @param can_idle probes are counting, and so are able to wake the budget
 */
struct lg_budget_schedule lg_budget_finish_tick(struct lg_budget *budget,
                                                lg_budget_functions *functions,
                                                struct lg_budget_decision decision,
                                                bool was_applied, bool can_idle);

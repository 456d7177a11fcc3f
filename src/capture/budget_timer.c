/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs the budget: gives it the engine's measurements on each tick, and applies its decisions. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "state.h"

#define MUTED_REMARK "muted to save time; name it with -f, or use --budget off, to count every call"

struct budget_timer {
    const struct lg_feature_context *context;
    struct lg_budget budget;
    lg_budget_functions functions; /* by id */
    struct lg_budget_schedule schedule;
    int timer_fd;
    uint64_t accounted_cpu_ns;
};

void change_probe_state(struct lg_registry *registry, uint32_t id, enum lg_probe_state state)
{
    lg_registry_set_probe_state(registry, id, state);
    if (state >= LG_STATE_MUTED)
        lg_record_loss(registry, LG_LOSS_MUTED_FUNCTIONS,
                       lg_mark_missed_calls(registry, id, MUTED_REMARK));
}

static void set_schedule(struct budget_timer *timer, struct lg_budget_schedule schedule)
{
    if (schedule.trigger_ns) {
        struct lg_overhead_trigger *trigger = &timer->context->arena->control->overhead_trigger;
        trigger->excess_ns = 0;
        trigger->cpu_ns_per_overhead_ns = schedule.cpu_ns_per_credit_ns;
        LG_BARRIER();
        LG_SHARED(trigger->limit_ns) = schedule.trigger_ns;
    }
    struct timespec period = {0, (long)schedule.interval_ns};
    if (schedule.interval_ns != timer->schedule.interval_ns)
        timerfd_settime(timer->timer_fd, 0, &(struct itimerspec){period, period}, nullptr);
    timer->schedule = schedule;
}

struct lg_error *budget_timer_create(const struct lg_feature_context *context,
                                     struct budget_timer **result)
{
    struct budget_timer *timer = *result = LG_NEW(struct budget_timer, 1);
    *timer = (struct budget_timer){
        .context = context,
        .budget = lg_budget_init(context->options->budget_percent, lg_get_monotonic_ns()),
        .timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
    };
    if (timer->timer_fd < 0 || epoll_ctl(context->epoll_fd, EPOLL_CTL_ADD, timer->timer_fd,
                                         &(struct epoll_event){.events = EPOLLIN}) != 0)
        return lg_error_create_errno(errno, "cannot create a timer");
    context->arena->control->has_budget = true;
    set_schedule(timer, (struct lg_budget_schedule){.interval_ns = LG_BUDGET_MIN_INTERVAL_NS});
    return nullptr;
}

void budget_timer_destroy(struct budget_timer *timer)
{
    if (!timer)
        return;
    lg_close_guard(&timer->timer_fd);
    free(timer->functions.items);
    free(timer);
}

void begin_warmup(struct budget_timer *timer)
{
    if (!timer)
        return;
    lg_budget_begin_warmup(&timer->budget);
    timer->context->engine->ops->set_entries_only(timer->context->engine, true);
}

bool is_warming_up(const struct budget_timer *timer)
{
    return timer && lg_budget_is_warming_up(&timer->budget);
}

/* Returns whether the timer has expired, or probes have cleared the trigger of an idle budget. */
static bool is_tick_due(struct budget_timer *timer, uint64_t now_ns)
{
    uint64_t expiration_count;
    bool has_expired = read(timer->timer_fd, &expiration_count, sizeof(expiration_count)) > 0;
    if (!timer->schedule.trigger_ns ||
        LG_SHARED(timer->context->arena->control->overhead_trigger.limit_ns))
        return has_expired;
    lg_log("the probes' cost is rising");
    lg_budget_wake(&timer->budget, now_ns);
    return true;
}

static void read_states(struct budget_timer *timer)
{
    const lg_traced_functions *traced = lg_registry_get_functions(timer->context->registry);
    LG_GROW_TO_INDEX(&timer->functions, traced->count - 1);
    for (uint32_t id = 0; id < traced->count; id++) {
        struct lg_budget_function *function = &timer->functions.items[id];
        function->state = traced->items[id].state;
        function->batch = traced->items[id].batch;
        function->is_untimed = traced->items[id].is_untimed;
    }
}

static void write_states(struct budget_timer *timer)
{
    struct lg_registry *registry = timer->context->registry;
    for (uint32_t id = LG_FIRST_FUNCTION_ID; id < timer->functions.count; id++)
        if (timer->functions.items[id].state != lg_registry_get_function(registry, id)->state)
            change_probe_state(registry, id, timer->functions.items[id].state);
}

static void account_costs(struct budget_timer *timer, uint64_t now_ns)
{
    struct lg_engine *engine = timer->context->engine;
    uint64_t cpu_ns = 0;
    lg_add_delta(&cpu_ns, &timer->accounted_cpu_ns, LG_SHARED(engine->arena.control->cpu_ns));
    lg_budget_account(&timer->budget, now_ns, (double)cpu_ns,
                      engine->ops->measure_costs(engine, &timer->functions));
}

void budget_timer_handle_events(struct budget_timer *timer)
{
    uint64_t now_ns = lg_get_monotonic_ns();
    if (!timer || !is_tick_due(timer, now_ns))
        return;
    struct lg_engine *engine = timer->context->engine;
    read_states(timer);
    account_costs(timer, now_ns);
    struct lg_budget_decision decision =
        lg_budget_decide(&timer->budget, &timer->functions, now_ns);
    if (decision.muted_count)
        lg_log("muted %u functions", decision.muted_count);
    if (decision.retried_count)
        lg_log("trying %u muted functions again", decision.retried_count);
    bool was_applied = false;
    if (decision.has_changes) {
        write_states(timer);
        engine->ops->set_entries_only(engine, timer->budget.probes_entries_only);
        was_applied = engine->ops->apply_probe_states(
            engine, (struct lg_probe_update){&timer->functions, decision.max_wasted_ns});
    }
    if (was_applied)
        account_costs(timer, lg_get_monotonic_ns());
    set_schedule(timer, lg_budget_finish_tick(&timer->budget, &timer->functions, decision,
                                              was_applied, timer->context->scope->start_ns));
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Measures what each function's probes cost, and applies changes of probe state. */
#include "state.h"

static double get_hit_cost_ns(const struct lg_loaded_plan *loaded, const struct lg_probe *probe)
{
    bool is_stepped = loaded->plan->actions.items[probe->first_action].flags & LG_SINGLE_STEPPED;
    return is_stepped ? loaded->options.stepped_ns : loaded->options.emulated_ns;
}

/* Stores each probe's hits since the last call in `new_hits`, and returns their cost. */
static double read_new_hits(struct uprobe_engine *engine, const struct lg_loaded_plan *loaded,
                            uint64_t *new_hits)
{
    const struct lg_plan *plan = loaded->plan;
    struct plan_state *state = get_plan_state(engine, loaded);
    if (!state->counted_hits)
        state->counted_hits = LG_NEW(uint64_t, plan->probes.count);
    double total_ns = 0;
    for (uint32_t index = 0; index < plan->probes.count; index++) {
        const struct lg_probe *probe = &plan->probes.items[index];
        uint64_t *hits = lg_arena_get(&engine->base.arena, LG_ARRAY_HITS,
                                      loaded->first_action + probe->first_action);
        new_hits[index] = LG_SHARED(*hits) - state->counted_hits[index];
        state->counted_hits[index] += new_hits[index];
        total_ns += (double)new_hits[index] * get_hit_cost_ns(loaded, probe);
    }
    return total_ns;
}

/* A probe's cost is added to every function that uses it, and once to the result. With entry probes
 * alone, a hit stands for the cost of the whole call. */
static double measure_plan(struct uprobe_engine *engine, const struct lg_loaded_plan *loaded,
                           lg_budget_functions *functions)
{
    const struct lg_plan *plan = loaded->plan;
    LG_AUTO_FREE uint64_t *new_hits = LG_NEW(uint64_t, plan->probes.count);
    double total_ns = read_new_hits(engine, loaded, new_hits), expected_ns = 0;
    for (uint32_t index = 0; total_ns > 0 && index < plan->functions.count; index++) {
        const struct lg_planned_function *planned = &plan->functions.items[index];
        uint32_t id = loaded->function_ids.items[index];
        double *wasted_ns = &get_plan_state(engine, loaded)->wasted_ns[lg_get_batch(loaded, index)];
        bool is_probed = has_probes(engine, id);
        double *sum_ns = is_probed ? &functions->items[id].cost_ns : wasted_ns;
        uint32_t use_count =
            is_probed || *wasted_ns > 0 ? count_linked_uses(engine, loaded, index) : 0;
        for (uint32_t use = 0, previous = LG_NONE; use < use_count; use++) {
            uint32_t probe = plan->probe_indices.items[planned->first_probe + use];
            double hit_count = probe == previous ? 0 : (double)new_hits[probe];
            double cost_ns =
                hit_count * (engine->entries_only
                                 ? planned->cost_ns
                                 : get_hit_cost_ns(loaded, &plan->probes.items[probe]));
            functions->items[id].hit_count += hit_count;
            *sum_ns += cost_ns;
            expected_ns += cost_ns;
            previous = probe;
        }
    }
    return engine->entries_only ? LG_MAX(total_ns, expected_ns) : total_ns;
}

double measure_probe_costs(struct lg_engine *base, lg_budget_functions *functions)
{
    double total_ns = 0;
    LG_FOR_EACH (loaded, lg_registry_get_plans(base->registry))
        total_ns += measure_plan(get_uprobe_engine(base), *loaded, functions);
    return total_ns;
}

void set_entries_only(struct lg_engine *base, bool entries_only)
{
    struct uprobe_engine *engine = get_uprobe_engine(base);
    if (engine->entries_only == entries_only)
        return;
    engine->entries_only = entries_only;
    LG_FOR_EACH (loaded, lg_registry_get_plans(base->registry))
        get_plan_state(engine, *loaded)->stale_batches = UINT32_MAX;
}

/* Returns whether `loaded` has any stale batch. */
static bool find_stale_batches(struct uprobe_engine *engine, const struct lg_loaded_plan *loaded,
                               struct lg_probe_update update)
{
    struct plan_state *state = get_plan_state(engine, loaded);
    for (uint32_t index = 0; index < loaded->function_ids.count; index++) {
        uint32_t id = loaded->function_ids.items[index], batch = lg_get_batch(loaded, index);
        if (has_probes(engine, id) && !engine->is_linked.items[id])
            state->stale_batches |= 1U << batch;
        else if (!has_probes(engine, id) && engine->is_linked.items[id])
            state->wasted_ns[batch] +=
                LG_MAX(update.costs ? update.costs->items[id].cost_ns : 0, 1);
    }
    for (uint32_t batch = 0; batch < loaded->batch_count; batch++)
        if (state->wasted_ns[batch] > update.max_wasted_ns)
            state->stale_batches |= 1U << batch;
    return state->stale_batches;
}

/* A probe that two functions share stays for the one, and must not begin calls of the other. */
static void update_conditions(struct uprobe_engine *engine, const struct lg_loaded_plan *loaded)
{
    for (uint32_t index = 0; index < loaded->plan->actions.count; index++) {
        const struct lg_action *planned = &loaded->plan->actions.items[index];
        if (planned->function == LG_NONE)
            continue;
        struct lg_action *action =
            lg_arena_get(&engine->base.arena, LG_ARRAY_ACTIONS, loaded->first_action + index);
        LG_SHARED(action->condition) =
            has_probes(engine, loaded->function_ids.items[planned->function]) ? planned->condition
                                                                              : 0;
    }
}

bool apply_probe_states(struct lg_engine *base, struct lg_probe_update update)
{
    struct uprobe_engine *engine = get_uprobe_engine(base);
    const lg_loaded_plans *plans = lg_registry_get_plans(base->registry);
    uint32_t function_count = lg_registry_get_functions(base->registry)->count;
    LG_GROW_TO_INDEX(&engine->is_linked, function_count - 1);
    bool replaces_links = false;
    LG_FOR_EACH (loaded, plans)
        replaces_links |= find_stale_batches(engine, *loaded, update);
    for (uint32_t id = LG_FIRST_FUNCTION_ID; id < function_count; id++) {
        struct lg_function_record *record = lg_arena_get(&base->arena, LG_ARRAY_FUNCTIONS, id);
        record->is_muted |= !has_probes(engine, id);
    }
    replace_stale_links(engine);
    /* A function's calls begin to count only once its exits have their probes. */
    LG_FOR_EACH (loaded, plans)
        update_conditions(engine, *loaded);
    for (uint32_t id = LG_FIRST_FUNCTION_ID; id < function_count; id++) {
        struct lg_function_record *record = lg_arena_get(&base->arena, LG_ARRAY_FUNCTIONS, id);
        engine->is_linked.items[id] = has_probes(engine, id);
        record->is_muted = !engine->is_linked.items[id];
    }
    LG_SHARED(base->arena.control->mute_generation) = base->arena.control->mute_generation + 1;
    return replaces_links;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* The operation table of the blocks feature. Passes the profiling requests to the planner, and
 * records what each resulting action counts. */
#include <stdlib.h>

#include "blocks.h"
#include "programs.skel.h"

static struct lg_error *create_state(struct lg_feature_context *context, void **state)
{
    if (context->options->profiling_request_count) {
        struct blocks *blocks = *state = LG_NEW(struct blocks, 1);
        blocks->context = context;
    }
    return nullptr;
}

static void destroy_state(void *state)
{
    struct blocks *blocks = state;
    LG_FOR_EACH (entry, &blocks->cfg_states) {
        struct cfg_state *cfg_state = *entry;
        free(cfg_state->transitions.items);
        free(cfg_state->drained_edges);
        free(cfg_state->drained_table_jumps.items);
        lg_map_clear(&cfg_state->table_jump_indices);
        free(cfg_state);
    }
    free(blocks->requests.items);
    free(blocks->cfg_states.items);
    free(blocks->action_infos.items);
    lg_map_clear(&blocks->action_info_indices);
    free(blocks->counters.items);
    lg_hash_index_clear(&blocks->counter_index);
    lg_map_clear(&blocks->counter_by_history);
    block_trace_destroy(blocks->trace);
    free(blocks);
}

static void configure_programs(void *state, const struct lg_feature_context *context)
{
    struct programs *programs = context->engine->programs;
    const struct lg_capture_options *options = context->options;
    bool is_enabled = state != nullptr;
    programs->rodata->has_profiling_actions = is_enabled;
    programs->rodata->max_optional_counters = options->limits.probes / 2;
    bpf_map__set_autocreate(programs->maps.block_counters, is_enabled);
    bpf_map__set_autocreate(programs->maps.last_block_hits, is_enabled);
    bpf_map__set_autocreate(programs->maps.block_hit_records, is_enabled);
    bpf_map__set_max_entries(programs->maps.block_counters, options->limits.probes);
    bpf_map__set_max_entries(programs->maps.last_block_hits,
                             lg_bpf_compute_lru_size(options->limits.frames));
    if (options->trace_calls)
        bpf_map__set_max_entries(programs->maps.block_hit_records, LG_BLOCK_TRACE_BYTES);
}

static struct lg_error *on_load(void *state)
{
    struct blocks *blocks = state;
    return blocks->context->options->trace_calls ? block_trace_create(blocks) : nullptr;
}

static int compare_requests(const void *a, const void *b)
{
    return LG_COMPARE(((const struct lg_function_request *)a)->elf_function,
                      ((const struct lg_function_request *)b)->elf_function);
}

/* Fills `blocks->requests` with those that match functions of `object`, sorted by function. */
static void match_requests(struct blocks *blocks, const struct lg_code_object *object,
                           bool as_main_executable)
{
    const struct lg_capture_options *options = blocks->context->options;
    lg_u32_vector elf_functions = {};
    blocks->requests.count = 0;
    for (uint32_t i = 0; i < options->profiling_request_count; i++) {
        elf_functions.count = 0;
        lg_selection_apply(options->profiling_requests[i].selection, object->elf,
                           as_main_executable || object->is_explicit_binary, &elf_functions,
                           nullptr);
        LG_FOR_EACH (elf_function, &elf_functions)
            LG_PUSH(&blocks->requests,
                    (struct lg_function_request){*elf_function,
                                                 options->profiling_requests[i].profiling_request});
    }
    free(elf_functions.items);
    LG_SORT(&blocks->requests, compare_requests);
}

static void prepare_plan(void *state, struct lg_plan_request *request)
{
    struct blocks *blocks = state;
    const struct lg_feature_context *context = blocks->context;
    match_requests(blocks, request->object, request->as_main_executable);
    /* In a system-wide run, the other files that the processes map are unknown. */
    bool has_nonlocal_jumps = lg_is_system_wide(context->scope);
    bool handles_signals = false, uses_longjmp = false;
    LG_FOR_EACH (object, lg_registry_get_objects(context->registry)) {
        has_nonlocal_jumps |= (*object)->properties.uses_nonlocal_jumps;
        handles_signals |= (*object)->properties.handles_signals;
        uses_longjmp |= (*object)->properties.uses_longjmp;
    }
    request->options.profiling = (struct lg_profiling_options){
        .requests = blocks->requests.items,
        .request_count = blocks->requests.count,
        .calls_may_not_return = has_nonlocal_jumps,
        .keeps_order = context->options->trace_calls > 0,
        .is_interruptible = handles_signals && uses_longjmp,
    };
}

static void on_plan_loaded(void *state, const struct lg_loaded_plan *loaded)
{
    struct blocks *blocks = state;
    struct lg_plan *plan = loaded->plan;
    lg_record_loss(blocks->context->registry, LG_LOSS_UNREADABLE_VALUES,
                   plan->profiling.unplaced_count);
    LG_CLEANUP(lg_map_clear) struct lg_map cfg_indices = {}; /* by the plan's function */
    LG_FOR_EACH (cfg, &plan->profiling.graphs) {
        struct cfg_state *cfg_state = LG_NEW(struct cfg_state, 1);
        *cfg_state = (struct cfg_state){.cfg = cfg,
                                        .object = loaded->object,
                                        .function_id = loaded->function_ids.items[cfg->function],
                                        .first_block = LG_NONE};
        *lg_map_get_or_insert(&cfg_indices, cfg->function) =
            LG_PUSH(&blocks->cfg_states, cfg_state);
    }
    for (uint32_t index = 0; index < plan->actions.count; index++) {
        const struct lg_action *action = &plan->actions.items[index];
        if (!lg_is_profiling_action(action))
            continue;
        struct action_info info = {.function_id = loaded->function_ids.items[action->function]};
        if (action->kind == LG_ACTION_BLOCK_HIT) {
            info.cfg_state = blocks->cfg_states.items[lg_map_get(&cfg_indices, action->function)];
            info.edge = action->plan_index;
            info.ends_path = action->flags & LG_ENDS_PATH;
        } else {
            info.site = &plan->profiling.sites.items[action->plan_index];
        }
        *lg_map_get_or_insert(&blocks->action_info_indices, loaded->first_action + index) =
            LG_PUSH(&blocks->action_infos, info);
    }
}

static bool handle_events(void *state)
{
    struct blocks *blocks = state;
    block_trace_read(blocks->trace);
    return false;
}

static void drain_counts(void *state)
{
    struct blocks *blocks = state;
    block_trace_read(blocks->trace);
    blocks_read_counters(blocks);
    blocks_add_block_counts(blocks);
    blocks_add_path_counts(blocks);
    if (lg_collector_get_drain(blocks->context->collector).is_final)
        block_trace_finish(blocks->trace);
}

const struct lg_feature_ops lg_blocks_feature = {
    .create = create_state,
    .configure = configure_programs,
    .on_load = on_load,
    .prepare_plan = prepare_plan,
    .on_plan_loaded = on_plan_loaded,
    .handle_events = handle_events,
    .drain = drain_counts,
    .destroy = destroy_state,
};

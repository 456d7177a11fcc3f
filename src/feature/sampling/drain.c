/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds sampled stacks to the profile. Their nodes are separate from those of probed calls. */
#include "sampler.h"

/* Samples may add this multiple of --max-nodes to the profile. */
static constexpr uint32_t PROFILE_NODE_FACTOR = 8;

/* A position in a thread's tree, which moves from the root towards a leaf. */
struct tree_cursor {
    struct sampler *sampler;
    uint32_t node; /* LG_NONE once a node was missing and `adds_nodes` is false */
    uint64_t sample_count;
    bool adds_nodes;
};

static bool is_kernel_location(uint64_t location)
{
    return (int64_t)location < 0;
}

static void move_to_child(struct tree_cursor *cursor, uint32_t function, uint32_t site,
                          enum lg_node_kind kind)
{
    struct sampler *sampler = cursor->sampler;
    struct lg_profile *profile = sampler->context->profile;
    if (cursor->node == LG_NONE)
        return;
    uint32_t previous_count = profile->nodes.count;
    cursor->node = cursor->adds_nodes
                       ? lg_profile_add_node(profile, cursor->node, function, site, kind)
                       : lg_profile_find_node(profile, cursor->node, function, site, kind);
    sampler->profile_node_count += profile->nodes.count - previous_count;
    LG_GROW_TO_INDEX(&sampler->last_stack_ids, function);
    uint64_t *last_stack_id = &sampler->last_stack_ids.items[function];
    if (cursor->sample_count && *last_stack_id != sampler->stack_id)
        *lg_profile_get_cost_pointer(profile, cursor->node, sampler->total_metric) +=
            cursor->sample_count;
    *last_stack_id = sampler->stack_id;
}

/* Adds the inclusive samples along `locations`, and returns the node for the self samples. */
static uint32_t walk_to_leaf(struct tree_cursor cursor, const uint64_t *locations, uint32_t count)
{
    struct sampler *sampler = cursor.sampler;
    struct symbolized_location symbolized = {.call_site = LG_NONE, .line_site = LG_NONE};
    uint32_t outer_function = LG_NONE;
    sampler->stack_id++;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t site = symbolized.call_site;
        symbolized = sampler_symbolize(sampler, locations[i]);
        const struct symbolized_frame *frames = &sampler->frames.items[symbolized.first_frame];
        /* Without kernel symbols, the kernel is one frame. */
        if (frames[0].function == outer_function && is_kernel_location(locations[i]) &&
            !sampler->has_kernel_symbols)
            continue;
        outer_function = frames[0].function;
        move_to_child(&cursor, outer_function, site, LG_NODE_SAMPLED);
        for (uint32_t level = 1; level < symbolized.frame_count; level++)
            move_to_child(&cursor, frames[level].function, frames[level].site, LG_NODE_INLINED);
    }
    if (symbolized.line_site != LG_NONE && (cursor.sample_count || !cursor.adds_nodes))
        move_to_child(&cursor, outer_function, symbolized.line_site, LG_NODE_LINE);
    return cursor.node;
}

static bool is_probe_overhead(struct sampler *sampler, const uint64_t *locations, uint32_t count)
{
    bool is_in_probe = locations[0] == LG_LOCATION_PROBE, begins_in_bpf = false;
    for (uint32_t i = count; i-- && is_kernel_location(locations[i]);) {
        struct symbolized_location symbolized = sampler_symbolize(sampler, locations[i]);
        is_in_probe |= symbolized.is_probe_handler;
        /* The kernel cannot always unwind to a BPF program's callers. */
        begins_in_bpf = symbolized.is_bpf_program;
    }
    return (is_in_probe || begins_in_bpf) && !sampler->context->options->no_probes;
}

static void add_stack(struct sampler *sampler, const struct pending_stack *stack)
{
    const struct lg_feature_context *context = sampler->context;
    const uint64_t *locations = sampler->locations.items + stack->first_location;
    uint32_t count = stack->location_count;
    uint32_t root = context->profile->threads.items[stack->thread].root;
    bool is_full =
        sampler->profile_node_count / PROFILE_NODE_FACTOR >= context->options->limits.nodes;
    const uint64_t truncated_stack[] = {LG_LOCATION_TRUNCATED, locations[count - 1]};
    if (is_probe_overhead(sampler, locations, count)) {
        context->profile->run.probe_samples += stack->sample_count;
        return;
    }
    if (is_full &&
        walk_to_leaf((struct tree_cursor){sampler, root, 0, false}, locations, count) == LG_NONE) {
        lg_record_loss(context->registry, LG_LOSS_SAMPLES_WITHOUT_CONTEXT, stack->sample_count);
        locations = truncated_stack;
        count = LG_ARRAY_SIZE(truncated_stack);
    } else if (locations[0] == LG_LOCATION_TRUNCATED || locations[0] == LG_LOCATION_PROBE) {
        lg_record_loss(context->registry, LG_LOSS_TRUNCATED_SAMPLES, stack->sample_count);
    }
    struct tree_cursor cursor = {sampler, root, stack->sample_count, true};
    uint32_t leaf = walk_to_leaf(cursor, locations, count);
    *lg_profile_get_cost_pointer(context->profile, leaf, sampler->total_metric + 1) +=
        stack->sample_count;
}

void sampler_drain_samples(struct sampler *sampler)
{
    const struct lg_feature_context *context = sampler->context;
    sampler_read_deferred_samples(sampler);
    sampler_read_sample_tree(sampler);
    /* Symbolization can be slow, and a new process's mappings must be read before it exits. */
    for (uint32_t i = 0, initial_count = sampler->stacks.count; i < sampler->stacks.count; i++) {
        add_stack(sampler, &sampler->stacks.items[i]);
        if (i < initial_count)
            sampler_read_deferred_samples(sampler);
    }
    sampler->stacks.count = sampler->locations.count = 0;
    uint64_t dropped = 0, throttled = 0, period_ns = LG_NS_PER_S / context->options->sample_hz;
    lg_add_delta(&dropped, &sampler->dropped_count, LG_SHARED(sampler->control->dropped));
    lg_record_loss(context->registry, LG_LOSS_DROPPED_SAMPLES, dropped);
    lg_add_delta(&throttled, &sampler->throttled_count,
                 (LG_SHARED(sampler->control->throttled_ns) + period_ns / 2) / period_ns);
    lg_record_loss(context->registry, LG_LOSS_THROTTLED_SAMPLES, throttled);
}

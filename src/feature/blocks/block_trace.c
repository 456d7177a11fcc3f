/* SPDX-License-Identifier: BSD-2-Clause */
/* The order of blocks under --trace. Probes write their transitions to a ring buffer, and wake the
 * capture as it fills. The blocks between two probes are derived from the CFG. */
#include <errno.h>
#include <stdlib.h>

#include "blocks.h"
#include "programs.skel.h"

/* Keeps a target that fills the buffer continuously from starving the event loop. */
static constexpr uint64_t MAX_VISITS_PER_READ = LG_BLOCK_TRACE_BYTES / 8;

struct block_trace {
    const struct blocks *blocks;
    struct ring_buffer *ring_buffer;
    lg_u32_vector edges;                              /* scratch space */
    LG_VECTOR(struct lg_block_execution) last_visits; /* a circular buffer, under --trace-last */
    uint64_t visit_count;
    uint64_t max_visit_count; /* at which the current read stops */
};

static void add_execution(struct block_trace *trace, struct lg_block_execution visit)
{
    const struct lg_feature_context *context = trace->blocks->context;
    uint32_t limit = context->options->trace_calls;
    bool keeps_last = context->options->trace_keeps_last;
    uint64_t index = trace->visit_count++;
    if (!keeps_last && index < limit)
        LG_PUSH(&context->profile->block_profile.visits, visit);
    else if (keeps_last && index < limit)
        LG_PUSH(&trace->last_visits, visit);
    else if (keeps_last)
        trace->last_visits.items[index % limit] = visit;
}

static int handle_record(void *context, void *data, size_t size)
{
    struct block_trace *trace = context;
    const struct blocks *blocks = trace->blocks;
    const struct lg_block_hit_record *record = data;
    const struct action_info *info =
        size >= sizeof(*record) ? find_action_info(blocks, record->action) : nullptr;
    if (!info || !info->cfg_state)
        return 0;
    struct cfg_state *state = info->cfg_state;
    blocks_intern_cfg(blocks->context, state);
    struct lg_transition_count transition = get_transition(blocks, record->previous, info);
    trace->edges.count = 0;
    lg_block_cfg_expand_transition(state->cfg, transition.from, transition.to, &trace->edges);
    uint64_t time_ns = record->raw_ns - LG_MIN(record->raw_ns, blocks->context->scope->start_ns);
    LG_FOR_EACH (edge, &trace->edges)
        if (*edge < state->cfg->blocks.count && state->first_block != LG_NONE)
            add_execution(trace, (struct lg_block_execution){state->first_block + *edge,
                                                             record->tid, time_ns});
    return trace->visit_count < trace->max_visit_count ? 0 : -EAGAIN;
}

struct lg_error *block_trace_create(struct blocks *blocks)
{
    struct block_trace *trace = blocks->trace = LG_NEW(struct block_trace, 1);
    int map_fd = bpf_map__fd(blocks->context->engine->programs->maps.block_hit_records);
    trace->blocks = blocks;
    trace->ring_buffer = ring_buffer__new(map_fd, handle_record, trace, nullptr);
    if (!trace->ring_buffer)
        return lg_error_set_hint(
            lg_error_create_errno(errno, "cannot map the ring buffer for the block trace"),
            "free some memory, or omit --trace");
    return nullptr;
}

void block_trace_destroy(struct block_trace *trace)
{
    if (!trace)
        return;
    ring_buffer__free(trace->ring_buffer);
    free(trace->edges.items);
    free(trace->last_visits.items);
    free(trace);
}

void block_trace_read(struct block_trace *trace)
{
    if (!trace)
        return;
    bool has_stopped = trace->blocks->context->scope->stop_ns;
    trace->max_visit_count = has_stopped ? UINT64_MAX : trace->visit_count + MAX_VISITS_PER_READ;
    ring_buffer__consume(trace->ring_buffer);
}

void block_trace_finish(const struct block_trace *trace)
{
    if (!trace)
        return;
    const struct lg_feature_context *context = trace->blocks->context;
    uint32_t count = trace->last_visits.count;
    for (uint32_t i = 0; i < count; i++)
        LG_PUSH(&context->profile->block_profile.visits,
                trace->last_visits.items[(trace->visit_count + i) % count]);
    lg_record_loss(context->registry, LG_LOSS_BLOCKS_NOT_IN_TRACE,
                   trace->visit_count - context->profile->block_profile.visits.count);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads sampled stacks from their two sources: the tree that BPF builds, and the deferred samples,
 * for which BPF had no unwind rows. Those are unwound here, from a copy of the stack memory. */
#include <errno.h>
#include <sched.h>
#include <string.h>

#include "programs.skel.h"
#include "runtime_unwind.h"
#include "sampler.h"

/* Appends a pending stack for thread record `thread_index`, and returns its locations for the
 * caller to fill. Returns nullptr if the stack is discarded. */
static uint64_t *add_pending_stack(struct sampler *sampler, uint32_t thread_index,
                                   uint32_t location_count, uint64_t sample_count)
{
    const struct lg_feature_context *context = sampler->context;
    const struct lg_thread_record *record =
        lg_arena_get(context->arena, LG_ARRAY_THREADS, thread_index);
    bool is_registered = LG_SHARED(record->process);
    uint32_t thread = lg_collector_intern_thread(context->collector, thread_index);
    /* A thread that the collector excludes from the profile is not a loss. */
    if (thread == LG_NONE && is_registered)
        return nullptr;
    if (thread == LG_NONE || !location_count) {
        lg_record_loss(context->registry, LG_LOSS_DROPPED_SAMPLES, sample_count);
        return nullptr;
    }
    uint32_t first = sampler->locations.count;
    LG_PUSH(&sampler->stacks, (struct pending_stack){thread, first, location_count, sample_count});
    LG_GROW_TO_INDEX(&sampler->locations, first + location_count - 1);
    return &sampler->locations.items[first];
}

/* Deferred samples ---------------------------------------------------------------------------- */

struct deferred_walk {
    struct lg_walk walk;
    const struct lg_deferred_sample *sample;
};

static bool lg_read_stack_word(struct lg_walk *walk, uint64_t address, uint64_t *word)
{
    const struct lg_deferred_sample *sample = ((const struct deferred_walk *)walk)->sample;
    uint64_t offset = address - sample->stack_start;
    if (offset >= sample->stack_size || sample->stack_size - offset < sizeof(*word))
        return false;
    memcpy(word, sample->stack + offset, sizeof(*word));
    return true;
}

static void finish_walk(struct sampler *sampler, struct lg_process *process,
                        struct deferred_walk *deferred)
{
    struct lg_process_record *record = lg_get_process_record(sampler->context->arena, process);
    sampler_get_address_space(sampler, process->index)->vdso_address = deferred->sample->vdso;
    if (record->code_size != deferred->sample->code_size) {
        sampler_refresh_pages(sampler, process);
        LG_SHARED(record->code_size) = deferred->sample->code_size;
    }
    struct lg_walk *walk = &deferred->walk;
    struct lg_vma current_vma = {};
    uint64_t previous_page = UINT64_MAX;
    for (uint32_t page_index = 0; walk->status == LG_WALK_IN_PROGRESS;) {
        /* Only walk->vma is from the time of the sample. Any other mapping is read now. */
        uint64_t address = lg_walk_get_address(walk);
        bool is_sampled_vma = lg_vma_contains(&walk->vma, address);
        if (!is_sampled_vma && !lg_vma_contains(&current_vma, address)) {
            current_vma = sampler_query_vma(sampler, walk->mm, address);
            if (LG_SHARED(record->ended_ns))
                current_vma = (struct lg_vma){};
        }
        if (address / LG_PAGE_SIZE != previous_page)
            page_index = sampler_resolve_page(sampler, process, address,
                                              is_sampled_vma ? &walk->vma : &current_vma);
        previous_page = address / LG_PAGE_SIZE;
        if (!is_sampled_vma && sampler_was_page_replaced(sampler, walk)) {
            walk->status = LG_WALK_TRUNCATED;
            return;
        }
        struct lg_unwind_rule rule = sampler_find_unwind_rule(sampler, page_index, address);
        lg_walk_add_frame(walk, page_index, &rule);
    }
}

static void unwind_deferred_sample(struct sampler *sampler, const struct lg_deferred_sample *sample)
{
    struct lg_registry *registry = sampler->context->registry;
    struct deferred_walk deferred = {sample->walk, sample};
    const struct lg_walk *walk = &deferred.walk;
    const struct lg_thread_record *thread =
        lg_arena_get(sampler->context->arena, LG_ARRAY_THREADS, walk->thread);
    if (!lg_registry_get_process(registry, walk->process))
        lg_registry_update_processes(registry);
    struct lg_process *process = lg_registry_get_process(registry, walk->process);
    /* The thread record can have been reused, if the sample was queued behind an uncommitted one.
     */
    if (LG_SHARED(thread->process) != walk->process || !process) {
        lg_record_loss(registry, LG_LOSS_DROPPED_SAMPLES, sample->samples);
        return;
    }
    finish_walk(sampler, process, &deferred);
    if (!sample->samples && walk->status != LG_WALK_COMPLETE)
        return;
    uint32_t count = lg_walk_get_length(walk);
    uint64_t *locations = add_pending_stack(sampler, walk->thread, count, sample->samples);
    for (uint32_t i = 0; locations && i < count; i++)
        locations[i] = lg_walk_get_location(walk, i);
}

int sampler_handle_deferred_sample(void *state, void *data, [[maybe_unused]] size_t size)
{
    struct sampler *sampler = state;
    unwind_deferred_sample(sampler, data);
    return --sampler->remaining_batch_size ? 0 : -EAGAIN;
}

void sampler_read_deferred_samples(struct sampler *sampler)
{
    /* The limit is more than the buffer holds. Without one, this would never return while samples
     * arrive as fast as they are consumed. */
    uint32_t size = bpf_map__max_entries(sampler->context->engine->programs->maps.deferred_samples);
    sampler->remaining_batch_size = (uint32_t)(size / MIN_DEFERRED_SAMPLE_SIZE) + 1;
    ring_buffer__consume(sampler->deferred_samples);
}

/* The sample tree ----------------------------------------------------------------------------- */

static const struct lg_sample_node *get_sample_node(struct sampler *sampler, uint32_t index)
{
    return lg_shared_array_get(&sampler->node_array, index);
}

static void read_tree_stack(struct sampler *sampler, const struct lg_sample_node *leaf)
{
    uint32_t depth = 0;
    const struct lg_sample_node *node = leaf;
    for (; node->parent; node = get_sample_node(sampler, node->parent))
        depth++;
    uint32_t thread_index = (uint32_t)node->location;
    const struct lg_thread_record *thread =
        lg_arena_get(sampler->context->arena, LG_ARRAY_THREADS, thread_index);
    sampler_get_address_space(sampler, thread->process)->was_sampled = true;
    uint64_t *locations = add_pending_stack(sampler, thread_index, depth, leaf->samples);
    for (node = leaf; locations && depth; node = get_sample_node(sampler, node->parent))
        locations[--depth] = node->location;
}

void sampler_read_sample_tree(struct sampler *sampler)
{
    struct lg_sampler_control *control = sampler->control;
    uint32_t half = __atomic_fetch_add(&control->epoch, 1, __ATOMIC_SEQ_CST) % 2;
    while (LG_SHARED(control->buffers[half].writers))
        sched_yield();
    uint32_t node_count = (uint32_t)LG_MIN(control->buffers[half].used, control->buffer_capacity);
    for (uint32_t i = 1; i <= node_count; i++) {
        const struct lg_sample_node *node =
            get_sample_node(sampler, half * control->buffer_capacity + i);
        if (node->samples)
            read_tree_stack(sampler, node);
    }
    LG_SHARED(control->buffers[half].used) = 0;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Marks the callers that may be wrong.
 *
 * After a jump into code without probes, a call counts as open while its return address is intact
 * on the stack. Where the code that it returns to can leave that address in place, later calls may
 * have been counted under a call that had ended. */
#include "state.h"

static constexpr int MAX_TAIL_CALLS = 256;

/* Whether the call instruction of `node`, at `vaddr` in `object`, lies in the nearest traced
 * caller. A chain of tail calls shares one call instruction. */
static bool is_caller_traced(const struct lg_collector *collector, struct lg_node_record node,
                             const struct lg_code_object *object, uint64_t vaddr)
{
    uint64_t return_address = node.return_address;
    for (int i = 0;
         i < MAX_TAIL_CALLS && !(node.flags & (LG_NODE_IS_ROOT | LG_NODE_IN_EDGE_TABLE)) &&
         node.return_address == return_address;
         i++)
        node = read_node(collector, node.parent);
    const struct lg_traced_function *caller =
        lg_registry_get_function(collector->config.registry, node.function);
    return caller && node.return_address != return_address && caller->object == object &&
           caller->elf_function == lg_image_find_function(lg_elf_get_image(object->elf), vaddr);
}

static bool was_surely_open(const struct lg_collector *collector, const struct lg_node_record *node)
{
    uint64_t vaddr;
    const struct lg_code_object *object = find_call_site(collector, node, &vaddr);
    return object && lg_is_return_slot_reliable(object->elf, vaddr + 1,
                                                is_caller_traced(collector, *node, object, vaddr));
}

void mark_uncertain_callers(struct lg_collector *collector)
{
    const struct lg_collector_config *config = &collector->config;
    for (uint32_t index = lg_arena_get_max_index(config->arena, LG_POOL_NODES); index; index--) {
        struct lg_node_record *shared = get_record(collector, LG_ARRAY_NODES, index);
        if (!LG_SHARED(shared->unverified_exits))
            continue;
        uint32_t count = __atomic_exchange_n(&shared->unverified_exits, 0, __ATOMIC_RELAXED);
        struct lg_node_record node = read_node(collector, index);
        const struct lg_traced_function *function =
            lg_registry_get_function(config->registry, node.function);
        struct lg_function_record *record =
            get_record(collector, LG_ARRAY_FUNCTIONS, node.function);
        if (!function || (!record->has_uncertain_callees && was_surely_open(collector, &node)))
            continue;
        record->has_uncertain_callees = true;
        config->profile->functions.items[function->profile_index].flags |=
            LG_FUNCTION_CALLEES_UNCERTAIN;
        lg_record_loss(config->registry, LG_LOSS_UNCERTAIN_CALLERS, count);
    }
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds the counts of arguments, results and indirect call targets to the profile. */
#include "blocks.h"

/* Returns the `source` of an lg_value, which the caller frees. */
static char *format_source(struct lg_profiling_request request)
{
    if (request.kind == LG_REQUEST_TARGETS)
        return lg_copy_string("targets");
    LG_AUTO_FREE char *name = request.kind == LG_REQUEST_RESULT
                                  ? lg_copy_string("ret")
                                  : lg_format_string("arg%u", request.argument);
    if (request.is_signed && !request.width_shift)
        return LG_MOVE(name);
    return lg_format_string("%s.%c%u", name, request.is_signed ? 'i' : 'u',
                            64U >> request.width_shift);
}

static uint32_t intern_containing_function(struct lg_registry *registry,
                                           struct lg_code_object *object, uint64_t vaddr)
{
    uint32_t elf_function =
        object->is_stale ? LG_NONE : lg_image_find_function(lg_elf_get_image(object->elf), vaddr);
    return elf_function == LG_NONE
               ? LG_NONE
               : lg_registry_intern_elf_function(registry, object, elf_function);
}

/* Returns the profile's function for a call target, or LG_NONE. A target in the caller's own object
 * is found without the mappings of its process, which may be gone. */
static uint32_t intern_target(struct lg_registry *registry, const struct action_info *info,
                              const struct lg_block_counter_key *key,
                              const struct lg_block_counter *counter)
{
    struct lg_code_object *object = lg_registry_get_function(registry, info->function_id)->object;
    uint32_t target = intern_containing_function(registry, object, info->site->vaddr + key->value);
    if (target != LG_NONE || counter->process > UINT32_MAX)
        return target;
    uint64_t vaddr;
    object = lg_process_find_object(lg_registry_get_process(registry, (uint32_t)counter->process),
                                    counter->address, &vaddr);
    return object ? intern_containing_function(registry, object, vaddr) : LG_NONE;
}

void blocks_add_value_count(const struct lg_feature_context *context,
                            const struct action_info *info, const struct lg_block_counter_key *key,
                            const struct lg_block_counter *counter, uint64_t count)
{
    struct lg_registry *registry = context->registry;
    const struct lg_value_site *site = info->site;
    LG_AUTO_FREE char *source = format_source(site->request);
    bool is_listed = key->previous == LG_COUNTS_VALUE;
    struct lg_value value = {.function = lg_registry_intern_function(registry, info->function_id),
                             .source = source,
                             .kind = LG_VALUE_UNKNOWN,
                             .is_signed = site->request.is_signed,
                             .target = LG_NONE,
                             .count = count};
    if (site->request.kind == LG_REQUEST_TARGETS) {
        value.site = site->vaddr;
        value.target = is_listed ? intern_target(registry, info, key, counter) : LG_NONE;
        value.kind = value.target == LG_NONE ? LG_VALUE_UNKNOWN : LG_VALUE_TARGET;
    } else if (!site->is_tail_call) {
        value.kind = is_listed ? LG_VALUE_NUMBER : LG_VALUE_BUCKET;
        value.value = key->value;
    }
    lg_record_loss(registry, LG_LOSS_UNLISTED_VALUES, is_listed ? 0 : count);
    lg_profile_add_value(context->profile, value);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks that two profiles are of the same build. Block addresses are comparable only then. */
#include <string.h>

#include "internal.h"

/* Excludes the " <name>" after a call target, which depends on the available symbols. */
static size_t get_length_without_target_name(const char *instruction)
{
    const char *name = strstr(instruction, " <");
    return name ? (size_t)(name - instruction) : strlen(instruction);
}

static bool is_same_block(const struct lg_block_profile *a, const struct lg_block *block_a,
                          const struct lg_block_profile *b, const struct lg_block *block_b)
{
    bool is_same = block_a->address == block_b->address && block_a->size == block_b->size &&
                   block_a->instruction_count == block_b->instruction_count;
    for (uint32_t i = 0; is_same && i < block_a->instruction_count; i++) {
        const char *left = a->instructions.items[block_a->first_instruction + i].text;
        const char *right = b->instructions.items[block_b->first_instruction + i].text;
        size_t length = get_length_without_target_name(left);
        is_same =
            length == get_length_without_target_name(right) && memcmp(left, right, length) == 0;
    }
    return is_same;
}

bool lg_is_same_code(const struct lg_profile *a, struct lg_block_range range_a,
                     const struct lg_profile *b, struct lg_block_range range_b)
{
    bool is_same = range_a.end - range_a.first == range_b.end - range_b.first;
    for (uint32_t i = 0; is_same && range_a.first + i < range_a.end; i++)
        is_same =
            is_same_block(&a->block_profile, &a->block_profile.blocks.items[range_a.first + i],
                          &b->block_profile, &b->block_profile.blocks.items[range_b.first + i]);
    return is_same;
}

/* Returns a flag for each function: whether it has blocks or call targets, which are keyed by
 * address. The caller frees the array. */
static bool *find_address_dependent_functions(const struct lg_profile *profile)
{
    bool *is_dependent = LG_NEW(bool, profile->functions.count);
    LG_FOR_EACH (block, &profile->block_profile.blocks)
        is_dependent[block->function] = true;
    LG_FOR_EACH (value, &profile->block_profile.values)
        is_dependent[value->function] |= value->site != 0;
    return is_dependent;
}

static const struct lg_object *get_object(const struct lg_profile *profile, uint32_t function)
{
    return &profile->objects.items[profile->functions.items[function].object];
}

static bool is_same_build(const struct lg_profile *a, uint32_t function_a,
                          const struct lg_profile *b, uint32_t function_b)
{
    struct lg_block_range left = lg_profile_get_blocks(a, function_a);
    struct lg_block_range right = lg_profile_get_blocks(b, function_b);
    return strcmp(get_object(a, function_a)->build_id, get_object(b, function_b)->build_id) == 0 &&
           a->functions.items[function_a].address == b->functions.items[function_b].address &&
           (!left.end || !right.end || lg_is_same_code(a, left, b, right));
}

static bool is_same_name(const struct lg_profile *a, uint32_t function_a,
                         const struct lg_profile *b, uint32_t function_b)
{
    return strcmp(a->functions.items[function_a].name, b->functions.items[function_b].name) == 0;
}

static bool is_same_file_name(const struct lg_object *a, const struct lg_object *b)
{
    return strcmp(basename(a->path), basename(b->path)) == 0;
}

/* Returns true if `a` has another build of `function` of `b`: one with the same name, and the
 * same object file name or source file. An identical function in `a` rules that out. Functions
 * in an object that `b` has too are ignored. `by_name` indexes the functions of `a`. */
static bool has_other_build(const struct lg_profile *a, const struct lg_hash_index *by_name,
                            const struct lg_profile *b, uint32_t function)
{
    const struct lg_object *object = get_object(b, function);
    bool found = false;
    struct lg_hash_lookup lookup =
        lg_hash_index_lookup(by_name, lg_hash_string(b->functions.items[function].name));
    for (uint32_t candidate; (candidate = lg_hash_lookup_next(&lookup)) != LG_NONE;) {
        if (!is_same_name(a, candidate, b, function))
            continue;
        if (is_same_build(a, candidate, b, function))
            return false;
        const struct lg_object *object_a = get_object(a, candidate);
        bool is_shared = false;
        LG_FOR_EACH (object_b, &b->objects)
            is_shared |= *object_b->build_id && strcmp(object_b->build_id, object_a->build_id) == 0;
        found |= !is_shared && (is_same_file_name(object, object_a) ||
                                strcmp(a->functions.items[candidate].file,
                                       b->functions.items[function].file) == 0);
    }
    return found;
}

struct lg_error *lg_check_same_builds(const struct lg_profile *a, const struct lg_profile *b)
{
    LG_AUTO_FREE bool *is_dependent_a = find_address_dependent_functions(a);
    LG_AUTO_FREE bool *is_dependent_b = find_address_dependent_functions(b);
    LG_CLEANUP(lg_hash_index_clear) struct lg_hash_index by_name = {};
    for (uint32_t function = 0; function < a->functions.count; function++)
        if (is_dependent_a[function])
            lg_hash_index_add(&by_name, lg_hash_string(a->functions.items[function].name),
                              function);
    for (uint32_t function = 0; function < b->functions.count; function++)
        if (is_dependent_b[function] && has_other_build(a, &by_name, b, function))
            return lg_create_build_mismatch_error(b, function);
    return nullptr;
}

struct lg_error *lg_create_build_mismatch_error(const struct lg_profile *profile, uint32_t function)
{
    return lg_error_set_hint(
        lg_error_create("the blocks of %s in %s come from different builds",
                        profile->functions.items[function].name,
                        get_object(profile, function)->path),
        "record every run with the same binary, or without --blocks, --paths and "
        "targets");
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds OpenMP parallel regions, with or without symbols. The compiler outlines each region into a
 * function, and passes that function's address to the runtime. */
#include <stdlib.h>
#include <string.h>

#include "isa.h"
#include "profile_runtimes.h"

/* The maximum offset, in a PLT entry, of the reference to its slot. */
static constexpr int MAX_PLT_REFERENCE_OFFSET = 7;

struct region_search {
    struct lg_code code;
    lg_u64_vector targets; /* the addresses that a call to the runtime can reference */
    bool *is_candidate;    /* by ELF function */
};

static bool is_region_start(const char *symbol)
{
    return symbol && (strstr(symbol, "GOMP_") || strstr(symbol, "kmpc_")) &&
           lg_classify_runtime_call(symbol).signature.kind == LG_OPERATION_OMP_FORK;
}

static void visit_reference(void *context, enum lg_reference_kind kind, uint64_t vaddr,
                            uint64_t target)
{
    struct region_search *search = context;
    uint32_t elf_function = lg_image_find_function(search->code.image, vaddr);
    if (elf_function != LG_NONE)
        search->is_candidate[elf_function] = true;
    for (uint64_t distance = 0; kind == LG_REFERENCE_VALUE && distance <= MAX_PLT_REFERENCE_OFFSET;
         distance++)
        if (get_plt_slot(search->code.image, vaddr - distance) == target)
            LG_PUSH(&search->targets, vaddr - distance);
}

static void find_candidates(struct region_search *search)
{
    uint64_t low = UINT64_MAX, high = 0;
    LG_FOR_EACH (address, &search->targets) {
        low = LG_MIN(low, *address);
        high = LG_MAX(high, *address);
    }
    if (low > high || high - low > UINT32_MAX || high == UINT64_MAX)
        return;
    LG_CLEANUP(lg_address_set_clear)
    struct lg_address_set set = lg_address_set_create(low, high + 1);
    LG_FOR_EACH (address, &search->targets)
        lg_address_set_add(&set, *address);
    search->targets.count = 0;
    const struct lg_image *image = search->code.image;
    for (const struct lg_span *span = image->spans; span < image->spans + image->span_count; span++)
        if (span->is_code)
            lg_scan_references(span, &set, visit_reference, search);
}

static bool is_runtime_call(const struct lg_image *image, struct lg_destination to)
{
    const struct lg_import *import = lg_image_find_import(image, to.slot_vaddr);
    return is_region_start(import                       ? import->name
                           : to.elf_function != LG_NONE ? image->functions[to.elf_function].symbol
                                                        : nullptr);
}

static bool may_be_body(const struct lg_elf_function *elf_function, uint64_t vaddr)
{
    const char *symbol = elf_function->symbol;
    return elf_function->vaddr == vaddr && !(elf_function->flags & LG_ELF_FUNCTION_FRAGMENT) &&
           (!symbol || strstr(symbol, "omp_fn") || strstr(symbol, "omp_outlined"));
}

/* The address may be loaded long before the call, so every unnamed function that the parent
 * references is included. A false positive never runs under the runtime, so it is not reported as a
 * region. */
static void analyze_candidate(struct region_search *search, uint32_t elf_function,
                              lg_u32_vector *parents, lg_u32_vector *bodies)
{
    const struct lg_image *image = search->code.image;
    LG_CLEANUP(lg_cfg_clear) struct lg_cfg cfg;
    lg_cfg_init(&cfg, &search->code, elf_function);
    bool starts_region = false;
    uint32_t old_count = bodies->count;
    LG_FOR_EACH (node, &cfg.nodes) {
        if (node->instruction.control == LG_CONTROL_CALL || node->may_tail_call)
            starts_region |= is_runtime_call(image, node->destination);
        uint32_t referenced = lg_image_find_function(image, node->instruction.reference);
        if (referenced != LG_NONE &&
            may_be_body(&image->functions[referenced], node->instruction.reference))
            LG_PUSH(bodies, referenced);
    }
    if (!starts_region)
        bodies->count = old_count;
    else if (!(image->functions[elf_function].flags & LG_ELF_FUNCTION_FRAGMENT))
        LG_PUSH(parents, elf_function);
}

void lg_find_parallel_regions(const struct lg_elf *elf, lg_u32_vector *parents,
                              lg_u32_vector *bodies)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    LG_AUTO_FREE bool *is_candidate = LG_NEW(bool, image->function_count);
    struct region_search search = {.code = lg_code_create(elf), .is_candidate = is_candidate};
    for (uint32_t i = 0; i < image->import_count; i++)
        if (is_region_start(image->imports[i].name))
            LG_PUSH(&search.targets, image->imports[i].slot_vaddr);
    /* The runtime's functions call each other, and are parents only if it is statically linked. */
    for (uint32_t i = 0; i < image->function_count && !image->soname[0]; i++)
        if (is_region_start(image->functions[i].symbol))
            LG_PUSH(&search.targets, image->functions[i].vaddr);
    /* Once for the slots, and once for the PLT entries that jump through them. */
    find_candidates(&search);
    find_candidates(&search);
    for (uint32_t elf_function = 0; elf_function < image->function_count; elf_function++)
        if (is_candidate[elf_function] &&
            !(image->soname[0] && is_region_start(image->functions[elf_function].symbol)))
            analyze_candidate(&search, elf_function, parents, bodies);
    free(search.targets.items);
    lg_code_clear(&search.code);
}

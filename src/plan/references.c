/* SPDX-License-Identifier: BSD-2-Clause */
/* Analyzes the references to the selected functions from anywhere in their object.
 *
 * An entry probe must not be moved past an address that other code jumps to. A function that has no
 * cheap entry or exit can be probed at its callers, if every reference to it is a direct call or
 * jump. */
#include <stdlib.h>
#include <string.h>

#include "planner.h"

/* Above this count, attaching a probe to every caller takes more time than it saves. */
static constexpr int MAX_CALLERS = 2048;

struct reference_search {
    struct planner *planner;
    struct lg_address_set set;
    struct lg_insn cursor; /* the last instruction decoded, from which the sweep resumes */
    uint32_t cursor_function;
};

/* Returns the instruction that contains `vaddr`, by a linear sweep of `elf_function`; or null. */
static const struct lg_insn *find_containing_instruction(struct reference_search *search,
                                                         uint32_t elf_function, uint64_t vaddr)
{
    const struct lg_image *image = search->planner->code.image;
    struct lg_insn *insn = &search->cursor;
    if (elf_function == LG_NONE)
        return nullptr;
    if (elf_function != search->cursor_function)
        *insn = (struct lg_insn){.vaddr = image->functions[elf_function].vaddr};
    search->cursor_function = elf_function;
    while (insn->vaddr + insn->length <= vaddr)
        if (!lg_decode_instruction(image, insn->vaddr + insn->length, insn))
            return nullptr;
    return insn;
}

static void reject_entry(struct entry_site *entry, uint64_t jump_target)
{
    if (entry->vaddr >= jump_target)
        entry->probe_kind = LG_PROBE_REFUSED;
}

static void add_caller(const struct planner *planner, struct function_summary *summary,
                       const struct lg_insn *insn, uint32_t from)
{
    bool is_call = insn && insn->control == LG_CONTROL_CALL;
    bool is_usable = is_call ? insn->length == LG_CALL_LENGTH && !planner->options.avoid_calls
                             : insn && insn->control == LG_CONTROL_JUMP;
    /* A jump from a cold fragment may be the function's own loop. */
    if (is_usable && !is_call && summary->loops_to_entry)
        is_usable = !(planner->code.image->functions[from].flags & LG_ELF_FUNCTION_FRAGMENT);
    if (is_usable && planner->options.placement->get_probe_kind(insn) == LG_PROBE_EMULATED &&
        summary->callers.count < MAX_CALLERS)
        LG_PUSH(&summary->callers, (struct call_site){insn->vaddr, is_call});
    else
        summary->all_callers_known = false;
}

static void visit_reference(void *context, enum lg_reference_kind kind, uint64_t vaddr,
                            uint64_t target)
{
    struct reference_search *search = context;
    const struct lg_image *image = search->planner->code.image;
    uint32_t elf_function = lg_image_find_function(image, target);
    struct function_summary *summary = search->planner->summaries[elf_function];
    bool at_start = target == image->functions[elf_function].vaddr;
    if (kind == LG_REFERENCE_VALUE) {
        summary->all_callers_known &= !at_start;
        return;
    }
    /* Use the opcode's address: the apparent displacement may be padding after a function. */
    vaddr -= kind == LG_REFERENCE_SHORT_BRANCH;
    uint32_t from = lg_image_find_function(image, vaddr);
    bool is_internal = from == elf_function;
    /* Undecoded code may lead to a cold fragment outside the graph, which may loop back. */
    if (at_start && !is_internal && summary->has_undecoded_code && kind != LG_REFERENCE_CALL &&
        from != LG_NONE && image->functions[from].flags & LG_ELF_FUNCTION_FRAGMENT)
        summary->loops_to_entry = true;
    if (at_start ? !summary->needs_callers || (is_internal && kind == LG_REFERENCE_SHORT_BRANCH)
                 : is_internal)
        return;
    const struct lg_insn *insn = find_containing_instruction(search, from, vaddr);
    /* Only a decoded instruction can prove that the bytes are not a branch. */
    if (insn && insn->target != target) {
        if (kind == LG_REFERENCE_SHORT_BRANCH)
            return;
        insn = nullptr;
    }
    if (!at_start) {
        reject_entry(&summary->first_entry, target);
        reject_entry(&summary->emulated_entry, target);
    } else if (!is_internal || !insn || insn->control == LG_CONTROL_CALL) {
        add_caller(search->planner, summary, insn, from);
    }
}

static void check_pointer(struct reference_search *search, uint64_t value)
{
    if (!lg_address_set_contains(&search->set, value))
        return;
    const struct lg_image *image = search->planner->code.image;
    uint32_t elf_function = lg_image_find_function(image, value);
    if (value == image->functions[elf_function].vaddr)
        search->planner->summaries[elf_function]->all_callers_known = false;
}

/* Scans for pointers at any alignment. A position-dependent program also has 32-bit pointers,
 * including in its code. */
static void scan_pointers(struct reference_search *search, const struct lg_span *span)
{
    bool is_pic = search->planner->code.image->position_independent;
    size_t width = is_pic ? sizeof(uint64_t) : sizeof(uint32_t);
    for (uint64_t i = 0; !(is_pic && span->is_code) && i + width <= span->size; i++) {
        uint32_t low, high = 0;
        memcpy(&low, span->bytes + i, sizeof(low));
        if (is_pic)
            memcpy(&high, span->bytes + i + sizeof(low), sizeof(high));
        check_pointer(search, (uint64_t)high << 32 | low);
        if (!span->is_code && i % sizeof(low) == 0)
            check_pointer(search, span->vaddr + i + (uint64_t)(int32_t)low);
    }
}

/* Assembly code can fall through from the end of one function into the next. */
static bool may_have_fallthrough_entry(struct planner *planner, uint32_t elf_function)
{
    if (!elf_function)
        return false;
    bool is_fragment =
        planner->code.image->functions[elf_function - 1].flags & LG_ELF_FUNCTION_FRAGMENT;
    return !is_fragment && get_summary(planner, elf_function - 1)->is_incomplete;
}

static bool needs_callers(const struct planner *planner, uint32_t index)
{
    const struct lg_elf_function *elf_function = &planner->code.image->functions[index];
    const struct function_summary *summary = planner->summaries[index];
    bool is_expensive = summary->emulated_entry.probe_kind == LG_PROBE_REFUSED ||
                        summary->loops_to_entry || summary->is_incomplete ||
                        summary->tail_calls.count;
    LG_FOR_EACH (placed, &summary->exits)
        is_expensive |= placed->action.flags & LG_SINGLE_STEPPED;
    return is_expensive && !planner->options.is_supplementary && summary->is_decoded &&
           !(elf_function->flags & LG_ELF_FUNCTION_EXPORTED) && !planner->code.image->is_go &&
           elf_function->vaddr <= UINT32_MAX;
}

static struct lg_address_set create_target_set(const struct planner *planner)
{
    uint64_t start = UINT64_MAX, end = 0;
    LG_FOR_EACH (function, &planner->plan->functions) {
        const struct lg_elf_function *elf_function =
            &planner->code.image->functions[function->elf_function];
        start = LG_MIN(start, elf_function->vaddr);
        end = LG_MAX(end, elf_function->vaddr + elf_function->size);
    }
    return lg_address_set_create(start, end);
}

void analyze_references(struct planner *planner)
{
    const struct lg_image *image = planner->code.image;
    struct reference_search search = {planner, create_target_set(planner),
                                      .cursor_function = LG_NONE};
    bool has_targets = false, any_needs_callers = false;
    LG_FOR_EACH (function, &planner->plan->functions) {
        struct function_summary *summary = get_summary(planner, function->elf_function);
        uint64_t start = image->functions[function->elf_function].vaddr;
        summary->needs_callers = needs_callers(planner, function->elf_function);
        summary->all_callers_known =
            summary->needs_callers && !may_have_fallthrough_entry(planner, function->elf_function);
        uint64_t last = LG_MAX(get_cheapest_entry(summary)->vaddr, start);
        bool includes_start = summary->needs_callers || summary->has_undecoded_code;
        for (uint64_t vaddr = start + !includes_start; vaddr <= last; vaddr++)
            lg_address_set_add(&search.set, vaddr);
        has_targets |= last > start || includes_start;
        any_needs_callers |= summary->needs_callers;
    }
    for (const struct lg_span *span = image->spans; span < image->spans + image->span_count;
         span++) {
        if (any_needs_callers)
            scan_pointers(&search, span);
        if (span->is_code && has_targets)
            lg_scan_references(span, &search.set, visit_reference, &search);
    }
    lg_address_set_clear(&search.set);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds a function's control-flow graph by recursive-descent disassembly. */
#include "cfg.h"

#include <stdlib.h>

static constexpr int MAX_RANGES = 64;
static constexpr uint32_t MAX_RANGE_SIZE = 16U << 20;
/* The limit on jumps times targets. Above it, all jumps share the edges of the first one. */
static constexpr int MAX_TABLE_EDGES = 4096;
static constexpr int MAX_GO_RESTART_LENGTH = 48;

static struct lg_cfg_range *add_range(struct lg_cfg *cfg,
                                      const struct lg_elf_function *elf_function)
{
    if (cfg->ranges.count == MAX_RANGES || elf_function->size > MAX_RANGE_SIZE)
        return nullptr;
    struct lg_cfg_range range = {elf_function->vaddr, elf_function->size,
                                 LG_NEW(uint32_t, elf_function->size)};
    uint32_t index = LG_PUSH(&cfg->ranges, range);
    return &cfg->ranges.items[index];
}

static struct lg_cfg_range *find_or_add_range(struct lg_cfg *cfg, uint64_t vaddr)
{
    struct lg_cfg_range *range = cfg_find_range(cfg, vaddr);
    uint32_t elf_function = range ? LG_NONE : lg_image_find_function(cfg->code->image, vaddr);
    return elf_function == LG_NONE ? range
                                   : add_range(cfg, &cfg->code->image->functions[elf_function]);
}

/* Code can jump over a prefix. A probe on either of two overlapping instructions would corrupt the
 * other. */
static void assign_bytes(struct lg_cfg *cfg, struct lg_cfg_range *range, uint32_t index)
{
    struct lg_cfg_node *node = &cfg->nodes.items[index];
    uint32_t *bytes = range->nodes + (node->instruction.vaddr - range->vaddr);
    if (bytes[0] == INTERIOR_BYTE)
        node->is_unprobeable = true;
    bytes[0] = index + 1;
    for (uint32_t i = 1; i < node->instruction.length; i++) {
        if (bytes[i] && bytes[i] != INTERIOR_BYTE)
            cfg->nodes.items[bytes[i] - 1].is_unprobeable = true;
        else
            bytes[i] = INTERIOR_BYTE;
    }
}

/* A probe on code that restarts after an interruption would count twice. Also, the kernel would not
 * abort an rseq critical section while one of its instructions executes out of line. */
static bool may_be_restarted(const struct lg_cfg *cfg, const struct lg_insn *insn)
{
    return (insn->may_restart_in_go && cfg->elf_function->flags & LG_ELF_FUNCTION_GO) ||
           lg_elf_is_in_rseq(cfg->code->elf, insn->vaddr);
}

/* Returns the node at `vaddr`, decoding it if it is new, and counts a predecessor. Returns LG_NONE
 * if it cannot be decoded. */
static uint32_t find_or_add_node(struct lg_cfg *cfg, uint64_t vaddr)
{
    struct lg_cfg_range *range = find_or_add_range(cfg, vaddr);
    uint32_t known = range ? range->nodes[vaddr - range->vaddr] : 0;
    if (known && known != INTERIOR_BYTE) {
        cfg->nodes.items[known - 1].predecessor_count++;
        return known - 1;
    }
    struct lg_cfg_node node = {.destination.elf_function = LG_NONE,
                               .predecessor_count = cfg->nodes.count > 0};
    if (!range || !lg_decode_instruction(cfg->code->image, vaddr, &node.instruction) ||
        vaddr + node.instruction.length > range->vaddr + range->size) {
        cfg->is_incomplete = cfg->has_undecoded_code = true;
        return LG_NONE;
    }
    node.is_unprobeable = may_be_restarted(cfg, &node.instruction);
    node.is_cold = range != cfg->ranges.items;
    uint32_t index = LG_PUSH(&cfg->nodes, node);
    assign_bytes(cfg, range, index);
    return index;
}

static void add_edge(struct lg_cfg *cfg, uint32_t from, uint64_t vaddr)
{
    uint32_t to = find_or_add_node(cfg, vaddr);
    if (to != LG_NONE)
        LG_PUSH(&cfg->edges, (struct lg_digraph_edge){from, to});
}

static void follow_fallthrough(struct lg_cfg *cfg, uint32_t index)
{
    const struct lg_insn *insn = &cfg->nodes.items[index].instruction;
    const struct lg_cfg_range *range = cfg_find_range(cfg, insn->vaddr);
    uint64_t next = insn->vaddr + insn->length;
    if (next < range->vaddr + range->size)
        add_edge(cfg, index, next);
    else if (insn->control != LG_CONTROL_CALL && !insn->is_padding)
        cfg->is_incomplete = true;
}

/* Returns whether the code at `vaddr` makes one call and then jumps to the function's start. */
static bool is_go_restart(const struct lg_cfg *cfg, uint64_t vaddr)
{
    int call_count = 0;
    struct lg_insn insn;
    for (int i = 0;
         i < MAX_GO_RESTART_LENGTH && lg_decode_instruction(cfg->code->image, vaddr, &insn); i++) {
        if (insn.control == LG_CONTROL_CALL)
            call_count++;
        else if (insn.control != LG_CONTROL_NEXT)
            return call_count == 1 && insn.control == LG_CONTROL_JUMP &&
                   insn.target == cfg->elf_function->vaddr;
        vaddr += insn.length;
    }
    return false;
}

static void follow_jump(struct lg_cfg *cfg, uint32_t index)
{
    struct lg_cfg_node *node = &cfg->nodes.items[index];
    uint64_t target = node->instruction.target;
    if (node->instruction.is_indirect || !cfg_find_range(cfg, target)) {
        node->destination = resolve_destination(cfg->code, &node->instruction);
        node->may_tail_call =
            node->destination.elf_function != LG_NONE || node->destination.slot_vaddr;
        node->is_computed_jump = node->instruction.is_indirect && !node->may_tail_call;
        if (node->may_tail_call || node->is_computed_jump)
            return;
    }
    /* Up to the first other branch, nodes are numbered in address order. */
    if (cfg->elf_function->flags & LG_ELF_FUNCTION_GO &&
        node->instruction.control == LG_CONTROL_BRANCH && index + 1 == cfg->nodes.count &&
        is_go_restart(cfg, target))
        cfg->stack_check = index;
    else
        add_edge(cfg, index, target);
}

static void follow_call(struct lg_cfg *cfg, uint32_t index)
{
    struct lg_cfg_node *node = &cfg->nodes.items[index];
    node->destination = resolve_destination(cfg->code, &node->instruction);
    /* A call to a local label pushes an address, and the bytes after it may be data. */
    if (node->destination.elf_function == LG_NONE && !node->instruction.is_indirect &&
        node->instruction.target - cfg->elf_function->vaddr < cfg->elf_function->size)
        cfg->is_incomplete = cfg->has_undecoded_code = true;
    else if (!(node->destination.traits & LG_TRAIT_NEVER_RETURNS))
        follow_fallthrough(cfg, index);
}

static void follow_new_nodes(struct lg_cfg *cfg, uint32_t index)
{
    for (; index < cfg->nodes.count; index++) {
        enum lg_control_kind control = cfg->nodes.items[index].instruction.control;
        if (control == LG_CONTROL_CALL)
            follow_call(cfg, index);
        if (control == LG_CONTROL_JUMP || control == LG_CONTROL_BRANCH)
            follow_jump(cfg, index);
        if (control == LG_CONTROL_NEXT || control == LG_CONTROL_BLOCKING ||
            control == LG_CONTROL_BRANCH)
            follow_fallthrough(cfg, index);
    }
}

static uint32_t follow_root(struct lg_cfg *cfg, uint64_t vaddr)
{
    uint32_t first_new = cfg->nodes.count, index = find_or_add_node(cfg, vaddr);
    follow_new_nodes(cfg, first_new);
    return index;
}

static void follow_landing_pads(struct lg_cfg *cfg)
{
    lg_u64_vector pads = {};
    for (uint32_t i = 0; i < cfg->ranges.count; i++) {
        uint64_t vaddr = cfg->ranges.items[i].vaddr;
        pads.count = 0;
        lg_elf_get_landing_pads(cfg->code->elf, lg_image_find_function(cfg->code->image, vaddr),
                                &pads);
        LG_FOR_EACH (pad, &pads)
            follow_root(cfg, *pad);
    }
    free(pads.items);
}

/* Returns the first address from `vaddr` on that is neither decoded nor padding, or 0. */
static uint64_t find_gap(const struct lg_cfg *cfg, const struct lg_cfg_range *range, uint64_t vaddr)
{
    while (vaddr < range->vaddr + range->size) {
        struct lg_insn insn = {.length = 1};
        if (!range->nodes[vaddr - range->vaddr] &&
            (!lg_decode_instruction(cfg->code->image, vaddr, &insn) || !insn.is_padding))
            return vaddr;
        vaddr += insn.length;
    }
    return 0;
}

/* Go's compiler embeds no data in code, and a recovered panic resumes at an address that no jump
 * targets. */
static void follow_go_gaps(struct lg_cfg *cfg)
{
    uint64_t vaddr = cfg->elf_function->vaddr;
    for (; (vaddr = find_gap(cfg, cfg->ranges.items, vaddr)); vaddr++) {
        if (is_go_restart(cfg, vaddr))
            return;
        /* After bytes that cannot be decoded, x86-64 has no known instruction boundary. */
        if (follow_root(cfg, vaddr) == LG_NONE && !LG_ARM64)
            return;
    }
}

static uint32_t count_computed_jumps(const struct lg_cfg *cfg)
{
    uint32_t count = 0;
    LG_FOR_EACH (node, &cfg->nodes)
        count += node->is_computed_jump;
    return count;
}

/* The cases of a table can contain further tables, so this repeats until it finds no new code. */
static void follow_tables(struct lg_cfg *cfg, lg_u64_vector *targets)
{
    for (uint32_t known = 0; known < cfg->nodes.count && count_computed_jumps(cfg);) {
        known = cfg->nodes.count;
        targets->count = 0;
        cfg_find_table_targets(cfg, targets);
        LG_FOR_EACH (target, targets) {
            /* add_table_edges counts its predecessors. */
            uint32_t index = follow_root(cfg, *target);
            if (index != LG_NONE)
                cfg->nodes.items[index].predecessor_count--;
        }
    }
}

static bool is_after_table_addition(const struct lg_cfg *cfg, const struct lg_cfg_node *node)
{
    const struct lg_cfg_range *range = cfg_find_range(cfg, node->instruction.vaddr);
    for (uint64_t offset = node->instruction.vaddr - range->vaddr; offset--;) {
        uint32_t before = range->nodes[offset];
        if (before == INTERIOR_BYTE)
            continue;
        /* The frame pointer may be popped in between. */
        const struct lg_insn *insn = before ? &cfg->nodes.items[before - 1].instruction : nullptr;
        if (!insn || insn->sp.offset != LG_WORD_SIZE || insn->fp.base != LG_BASE_UNKNOWN)
            return insn && insn->suggests_jump_table;
    }
    return false;
}

static bool must_share_table_edges(const struct lg_cfg *cfg, const lg_u64_vector *targets)
{
    return (uint64_t)count_computed_jumps(cfg) * targets->count > MAX_TABLE_EDGES;
}

/* Every indirect jump is assumed to reach every table target. Spurious edges only make the plan
 * more conservative. */
static void add_table_edges(struct lg_cfg *cfg, const lg_u64_vector *targets)
{
    bool shares_edges = must_share_table_edges(cfg, targets);
    uint32_t first = LG_NONE;
    for (uint32_t index = 0; index < cfg->nodes.count; index++) {
        if (!cfg->nodes.items[index].is_computed_jump)
            continue;
        if (shares_edges && first != LG_NONE) {
            LG_PUSH(&cfg->edges, (struct lg_digraph_edge){index, first});
            continue;
        }
        first = index;
        LG_FOR_EACH (target, targets)
            add_edge(cfg, index, *target);
    }
}

/* Uses the stack depths to determine which jumps may be tail calls. */
static void classify_jumps(struct lg_cfg *cfg, bool has_tables)
{
    bool has_gaps = false;
    LG_FOR_EACH (range, &cfg->ranges)
        has_gaps |= count_computed_jumps(cfg) && find_gap(cfg, range, range->vaddr);
    LG_FOR_EACH (node, &cfg->nodes) {
        bool is_frame_released = node->sp == 0 || node->sp == LG_UNKNOWN_DEPTH;
        if (node->is_computed_jump) {
            bool uses_table =
                has_tables &&
                (node->instruction.suggests_jump_table || is_after_table_addition(cfg, node) ||
                 (node->sp == LG_UNKNOWN_DEPTH && node->fp != LG_UNKNOWN_DEPTH));
            node->may_tail_call = is_frame_released && !uses_table;
            cfg->has_unresolved_jump |=
                (has_gaps && !(cfg->elf_function->flags & LG_ELF_FUNCTION_GO)) ||
                (!has_tables && !is_frame_released);
        } else if (node->may_tail_call && !is_frame_released) {
            node->may_tail_call = false;
            cfg->is_incomplete |= !(node->destination.traits & LG_TRAIT_NEVER_RETURNS);
        }
    }
    cfg->is_incomplete |= cfg->has_unresolved_jump;
}

/* An indirect tail call at depth 0 cannot reach a case that has a frame. With such an edge it would
 * appear to be in a loop, and would get no probe. */
static void remove_tail_call_edges(struct lg_cfg *cfg)
{
    uint32_t kept_count = 0;
    LG_FOR_EACH (edge, &cfg->edges) {
        struct lg_cfg_node *from = &cfg->nodes.items[edge->from], *to = &cfg->nodes.items[edge->to];
        if (from->is_computed_jump && from->may_tail_call && !from->sp && to->sp &&
            to->sp != LG_UNKNOWN_DEPTH)
            to->predecessor_count--;
        else
            cfg->edges.items[kept_count++] = *edge;
    }
    if (kept_count == cfg->edges.count)
        return;
    cfg->edges.count = kept_count;
    lg_digraph_clear(&cfg->graph);
    lg_digraph_init(&cfg->graph, cfg->nodes.count, &cfg->edges);
}

bool lg_cfg_init(struct lg_cfg *cfg, struct lg_code *code, uint32_t elf_function)
{
    *cfg = (struct lg_cfg){.code = code,
                           .elf_function = &code->image->functions[elf_function],
                           .stack_check = LG_NONE};
    follow_root(cfg, cfg->elf_function->vaddr);
    if (!cfg->nodes.count)
        return false;
    if (code->image->has_exception_tables)
        follow_landing_pads(cfg);
    lg_u64_vector targets = {};
    follow_tables(cfg, &targets);
    if ((cfg->elf_function->flags & (LG_ELF_FUNCTION_GO | LG_ELF_FUNCTION_GO_ASSEMBLY)) ==
        LG_ELF_FUNCTION_GO)
        follow_go_gaps(cfg);
    add_table_edges(cfg, &targets);
    lg_digraph_init(&cfg->graph, cfg->nodes.count, &cfg->edges);
    if (LG_ARM64)
        cfg_mark_exclusive_sequences(cfg);
    cfg_track_stack(cfg);
    classify_jumps(cfg, targets.count > 0);
    if (targets.count && !must_share_table_edges(cfg, &targets))
        remove_tail_call_edges(cfg);
    if (cfg->has_undecoded_code || cfg->has_unresolved_jump)
        cfg_count_undecoded_predecessors(cfg);
    cfg_estimate_frequencies(cfg);
    free(targets.items);
    return true;
}

void lg_cfg_clear(struct lg_cfg *cfg)
{
    LG_FOR_EACH (range, &cfg->ranges)
        free(range->nodes);
    free(cfg->ranges.items);
    free(cfg->nodes.items);
    free(cfg->edges.items);
    lg_digraph_clear(&cfg->graph);
}

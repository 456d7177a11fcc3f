/* SPDX-License-Identifier: BSD-2-Clause */
/* The blocks, branches, loops and order views. */
#include <math.h>

#include "code_view.h"
#include "views.h"

static uint64_t count_loop_entries(const struct lg_block *block, const struct lg_block_edges *edges)
{
    return block->count - LG_MIN(block->count, edges->back_edge_count);
}

static double compute_mean_trips(const struct lg_block *block, const struct lg_block_edges *edges)
{
    uint64_t entries = count_loop_entries(block, edges);
    return edges->back_edge_count && entries ? (double)block->count / (double)entries : NAN;
}

static void add_coverage_summary(struct lg_view_builder *builder,
                                 const struct lg_block_graph *graph)
{
    uint64_t block_count = 0, never_ran_count = 0;
    LG_FOR_EACH (block, &builder->profile->block_profile.blocks) {
        block_count += builder->selected[block->function];
        never_ran_count += builder->selected[block->function] && !block->count;
    }
    LG_AUTO_FREE char *title = lg_format_string(
        "%s of %s blocks never ran, in the functions that did",
        lg_format_count(never_ran_count).chars, lg_format_count(block_count).chars);
    lg_table_add_title(builder->table, title);
    lg_table_add_property(builder->table, "executed", LG_CELL_COUNT,
                          (union lg_cell){graph->executed});
}

struct lg_error *lg_build_blocks_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"count", "count", LG_CELL_CALLS},
        {"instructions", "length", LG_CELL_COUNT},
        {"executed", nullptr, LG_CELL_CALLS},
        {"percent", "share", LG_CELL_PERCENT},
        {"taken_percent", "taken", LG_CELL_PERCENT},
        {"mean_trips", "trips", LG_CELL_REAL},
        {"address", "address", LG_CELL_ADDRESS},
        {"size", nullptr, LG_CELL_COUNT},
        LOCATION_COLUMNS,
        LABEL_COLUMN,
    };
    const struct lg_profile *profile = builder->profile;
    LG_CLEANUP(lg_block_graph_clear) struct lg_block_graph graph = lg_block_graph_build(profile);
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       lg_get_missing_blocks_note(profile));
    add_coverage_summary(builder, &graph);
    builder->default_sort = "executed";
    uint32_t status = builder->options->status_mask ? builder->options->status_mask
                                                    : LG_EXECUTION_RAN | LG_EXECUTION_NEVER_RAN;
    for (uint32_t id = 0; id < profile->block_profile.blocks.count; id++) {
        const struct lg_block *block = &profile->block_profile.blocks.items[id];
        uint64_t executed = block->count * block->instruction_count;
        double percent = lg_compute_percent(executed, graph.executed);
        union lg_cell *cell =
            status & (block->count ? LG_EXECUTION_RAN : LG_EXECUTION_NEVER_RAN)
                ? lg_code_view_add_row(builder, block->function, block->inexact, percent)
                : nullptr;
        if (!cell)
            continue;
        (cell++)->number = block->count;
        (cell++)->number = block->instruction_count;
        (cell++)->number = executed;
        (cell++)->real = percent;
        (cell++)->real = lg_compute_taken_percent(profile, &graph, id);
        (cell++)->real = compute_mean_trips(block, &graph.blocks[id]);
        (cell++)->number = block->address;
        (cell++)->number = block->size;
        lg_code_view_set_location(builder, cell, lg_get_first_instruction(profile, id))->string =
            builder->labels[block->function];
    }
    return nullptr;
}

struct lg_error *lg_build_branches_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"executed", "executed", LG_CELL_CALLS},
        {"count", "taken", LG_CELL_CALLS},
        {"taken_percent", "%", LG_CELL_PERCENT},
        {"kind", "kind", LG_CELL_STRING},
        {"address", "address", LG_CELL_ADDRESS},
        {"target", "target", LG_CELL_ADDRESS},
        {"leaves", nullptr, LG_CELL_BOOL},
        LOCATION_COLUMNS,
        LABEL_COLUMN,
    };
    static const char *const kinds[LG_JUMP_KIND_COUNT] = {
        [LG_JUMP_UNCONDITIONAL] = "jump", [LG_JUMP_TAKEN] = "branch", [LG_JUMP_TABLE] = "table"};
    const struct lg_profile *profile = builder->profile;
    const struct lg_block *blocks = profile->block_profile.blocks.items;
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       lg_get_missing_blocks_note(profile));
    builder->default_sort = "executed";
    uint64_t total = 0;
    LG_FOR_EACH (jump, &profile->block_profile.jumps)
        total += jump->kind == LG_JUMP_FALLTHROUGH ? 0 : jump->count;
    LG_FOR_EACH (jump, &profile->block_profile.jumps) {
        const struct lg_block *from = &blocks[jump->from];
        const struct lg_instruction *instruction = lg_get_last_instruction(profile, jump->from);
        union lg_cell *cell =
            kinds[jump->kind] && from->count
                ? lg_code_view_add_row(builder, from->function, jump->inexact || from->inexact,
                                       lg_compute_percent(from->count, total))
                : nullptr;
        if (!cell)
            continue;
        (cell++)->number = from->count;
        (cell++)->number = jump->count;
        (cell++)->real = lg_compute_percent(jump->count, from->count);
        (cell++)->string = kinds[jump->kind];
        (cell++)->number = instruction->address;
        (cell++)->number = jump->to == LG_NONE ? instruction->target : blocks[jump->to].address;
        (cell++)->number = jump->to == LG_NONE;
        lg_code_view_set_location(builder, cell, instruction)->string =
            builder->labels[from->function];
    }
    return nullptr;
}

struct lg_error *lg_build_loops_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"count", "trips", LG_CELL_CALLS},
        {"entries", "entries", LG_CELL_CALLS},
        {"mean_trips", "mean", LG_CELL_REAL},
        {"address", "address", LG_CELL_ADDRESS},
        LOCATION_COLUMNS,
        LABEL_COLUMN,
    };
    const struct lg_profile *profile = builder->profile;
    LG_CLEANUP(lg_block_graph_clear) struct lg_block_graph graph = lg_block_graph_build(profile);
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       lg_get_missing_blocks_note(profile));
    builder->default_sort = "count";
    uint64_t total = 0;
    for (uint32_t id = 0; id < profile->block_profile.blocks.count; id++)
        total += graph.blocks[id].back_edge_count;
    for (uint32_t id = 0; id < profile->block_profile.blocks.count; id++) {
        const struct lg_block *header = &profile->block_profile.blocks.items[id];
        const struct lg_block_edges *edges = &graph.blocks[id];
        union lg_cell *cell =
            edges->back_edge_count
                ? lg_code_view_add_row(builder, header->function,
                                       header->inexact || edges->back_edges_inexact,
                                       lg_compute_percent(edges->back_edge_count, total))
                : nullptr;
        if (!cell)
            continue;
        (cell++)->number = header->count;
        (cell++)->number = count_loop_entries(header, edges);
        (cell++)->real = compute_mean_trips(header, edges);
        (cell++)->number = header->address;
        lg_code_view_set_location(builder, cell, lg_get_first_instruction(profile, id))->string =
            builder->labels[header->function];
    }
    return nullptr;
}

struct lg_error *lg_build_order_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"time_ns", "time", LG_CELL_OFFSET},
        {"tid", "tid", LG_CELL_ID},
        {"address", "address", LG_CELL_ADDRESS},
        LOCATION_COLUMNS,
        LABEL_COLUMN,
    };
    const struct lg_profile *profile = builder->profile;
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       profile->block_profile.visits.count
                           ? nullptr
                           : "No order of blocks was recorded: record with --blocks and --trace.");
    for (uint32_t i = 0, count = profile->block_profile.visits.count; i < count; i++) {
        bool backward = builder->options->reverse && !builder->options->sort;
        const struct lg_block_execution *visit =
            &profile->block_profile.visits.items[backward ? count - 1 - i : i];
        const struct lg_block *block = &profile->block_profile.blocks.items[visit->block];
        union lg_cell *cell = !builder->options->tid || builder->options->tid == visit->tid
                                  ? lg_code_view_add_row(builder, block->function, false, INFINITY)
                                  : nullptr;
        if (!cell)
            continue;
        (cell++)->number = visit->time_ns;
        (cell++)->number = visit->tid;
        (cell++)->number = block->address;
        lg_code_view_set_location(builder, cell, lg_get_first_instruction(profile, visit->block))
            ->string = builder->labels[block->function];
    }
    return nullptr;
}

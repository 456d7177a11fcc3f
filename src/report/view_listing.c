/* SPDX-License-Identifier: BSD-2-Clause */
/* The source and asm views: annotated listings, in descending order of executed instructions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "code_view.h"
#include "source.h"
#include "views.h"

/* A longer run of source lines without instructions is elided. */
static constexpr uint32_t MAX_LINE_GAP = 12;

struct listing {
    struct lg_view_builder *builder;
    struct lg_block_graph graph;
    struct lg_source source;
    uint32_t function;
    struct lg_block_range range;
};

struct function_weight {
    uint32_t function;
    uint64_t executed;
};

static int compare_weights(const void *left, const void *right)
{
    const struct function_weight *a = left, *b = right;
    return a->executed != b->executed ? LG_COMPARE(b->executed, a->executed)
                                      : LG_COMPARE(a->function, b->function);
}

/* Adds a row that only the text format has, with `string` in the last column and `number`, unless
 * it is 0, in the one before. Frees `string`. */
static void add_text_row(struct listing *listing, uint32_t number, char *string)
{
    struct lg_table *table = listing->builder->table;
    const char *interned = lg_code_view_take_string(listing->builder, string);
    if (!listing->builder->options->is_text_format)
        return;
    union lg_cell *cells = lg_table_add_row(table, (struct lg_row){.hide_zeros = true});
    cells[table->columns.count - 2].number = number;
    cells[table->columns.count - 1].string = interned;
}

static void list_functions(struct lg_view_builder *builder, void (*list)(struct listing *listing))
{
    const struct lg_profile *profile = builder->profile;
    struct listing listing = {.builder = builder, .graph = lg_block_graph_build(profile)};
    LG_VECTOR(struct function_weight) weights = {};
    LG_FOR_EACH (block, &profile->block_profile.blocks) {
        if (!weights.count || weights.items[weights.count - 1].function != block->function)
            LG_PUSH(&weights, (struct function_weight){block->function, 0});
        weights.items[weights.count - 1].executed += block->count * block->instruction_count;
    }
    LG_SORT(&weights, compare_weights);
    LG_FOR_EACH (weight, &weights) {
        bool is_below_threshold = lg_compute_percent(weight->executed, listing.graph.executed) <
                                  builder->options->threshold_percent;
        builder->filtered_count += is_below_threshold;
        if (!builder->selected[weight->function] || is_below_threshold)
            continue;
        listing.function = weight->function;
        listing.range = lg_profile_get_blocks(profile, weight->function);
        if (builder->table->rows.count)
            add_text_row(&listing, 0, lg_copy_string(""));
        add_text_row(&listing, 0, lg_format_string("== %s", builder->labels[weight->function]));
        list(&listing);
    }
    free(weights.items);
    lg_source_clear(&listing.source);
    lg_block_graph_clear(&listing.graph);
}

static void list_instructions(struct listing *listing)
{
    struct lg_view_builder *builder = listing->builder;
    const struct lg_profile *profile = builder->profile;
    for (uint32_t id = listing->range.first; id < listing->range.end; id++) {
        const struct lg_block *block = &profile->block_profile.blocks.items[id];
        const struct lg_instruction *first = lg_get_first_instruction(profile, id);
        const struct lg_instruction *last = lg_get_last_instruction(profile, id);
        for (const struct lg_instruction *current = first; current <= last; current++) {
            union lg_cell *cell =
                lg_code_view_add_row(builder, block->function, block->inexact, INFINITY);
            (cell++)->number = block->count;
            (cell++)->real = current == first
                                 ? lg_compute_percent(block->count * block->instruction_count,
                                                      listing->graph.executed)
                                 : NAN;
            (cell++)->real =
                current == last ? lg_compute_taken_percent(profile, &listing->graph, id) : NAN;
            (cell++)->number = block->address;
            cell = lg_code_view_set_location(builder, cell, current);
            (cell++)->number = current->address;
            cell->string = current->text;
        }
    }
}

struct lg_error *lg_build_instructions_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"count", "count", LG_CELL_CALLS},
        {"block_percent", "share", LG_CELL_PERCENT},
        {"taken_percent", "taken", LG_CELL_PERCENT},
        {"block", nullptr, LG_CELL_ADDRESS},
        LOCATION_COLUMNS,
        {"address", "address", LG_CELL_ADDRESS},
        {"text", "instruction", LG_CELL_STRING},
    };
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       lg_get_missing_blocks_note(builder->profile));
    list_functions(builder, list_instructions);
    return nullptr;
}

struct line_counts {
    const char *file;
    uint32_t number;
    bool is_inlined; /* from another file */
    bool inexact;
    uint64_t count, executed;
    uint64_t branches, taken;
};

typedef LG_VECTOR(struct line_counts) line_vector;

static int compare_lines(const void *left, const void *right)
{
    const struct line_counts *a = left, *b = right;
    if (a->is_inlined != b->is_inlined)
        return LG_COMPARE(a->is_inlined, b->is_inlined);
    return a->file != b->file ? strcmp(a->file, b->file) : LG_COMPARE(a->number, b->number);
}

/* The count of a line is the maximum over its instructions. */
static line_vector collect_lines(const struct listing *listing)
{
    const struct lg_profile *profile = listing->builder->profile;
    const char *function_file = profile->functions.items[listing->function].file;
    line_vector lines = {};
    for (uint32_t id = listing->range.first; id < listing->range.end; id++) {
        const struct lg_block *block = &profile->block_profile.blocks.items[id];
        const struct lg_jump *taken = lg_get_jump(profile, listing->graph.blocks[id].taken_jump);
        const struct lg_instruction *last = lg_get_last_instruction(profile, id);
        for (const struct lg_instruction *current = lg_get_first_instruction(profile, id);
             current <= last; current++) {
            bool branches = taken && current == last;
            if (current->line)
                LG_PUSH(&lines, (struct line_counts){.file = current->file,
                                                     .number = current->line,
                                                     .is_inlined = current->file != function_file,
                                                     .inexact = block->inexact,
                                                     .count = block->count,
                                                     .executed = block->count,
                                                     .branches = branches ? block->count : 0,
                                                     .taken = branches ? taken->count : 0});
        }
    }
    LG_SORT(&lines, compare_lines);
    uint32_t unique_count = 0;
    LG_FOR_EACH (line, &lines) {
        struct line_counts *sum = &lines.items[unique_count ? unique_count - 1 : 0];
        if (!unique_count || compare_lines(sum, line) != 0) {
            lines.items[unique_count++] = *line;
            continue;
        }
        sum->inexact |= line->inexact;
        sum->count = LG_MAX(sum->count, line->count);
        sum->executed += line->executed;
        sum->branches += line->branches;
        sum->taken += line->taken;
    }
    lines.count = unique_count;
    return lines;
}

static char *format_source_line(const struct listing *listing, uint32_t number)
{
    const struct lg_source *source = &listing->source;
    const char *string = number <= source->lines.count ? source->lines.items[number - 1] : "";
    return lg_normalize_line(string, strlen(string));
}

static void add_context_rows(struct listing *listing, const struct line_counts *previous,
                             const struct line_counts *line)
{
    lg_source_load(&listing->source, line->file);
    if (!previous || previous->file != line->file)
        add_text_row(listing, 0,
                     lg_format_string("-- %s", listing->source.error
                                                   ? listing->source.error->message
                                                   : line->file));
    else if (line->number - previous->number > MAX_LINE_GAP)
        add_text_row(listing, 0, lg_copy_string("..."));
    else if (!listing->source.error)
        for (uint32_t number = previous->number + 1; number < line->number; number++)
            add_text_row(listing, number, format_source_line(listing, number));
}

static void list_source(struct listing *listing)
{
    line_vector lines = collect_lines(listing);
    if (!lines.count)
        add_text_row(listing, 0,
                     lg_copy_string("No lines are known: build with -g, or see --view asm."));
    LG_FOR_EACH (line, &lines) {
        add_context_rows(listing, line > lines.items ? line - 1 : nullptr, line);
        union lg_cell *cell =
            lg_code_view_add_row(listing->builder, listing->function, line->inexact, INFINITY);
        (cell++)->number = line->count;
        (cell++)->number = line->executed;
        (cell++)->real = lg_compute_percent(line->executed, listing->graph.executed);
        (cell++)->real = line->branches ? lg_compute_percent(line->taken, line->branches) : NAN;
        (cell++)->string = line->file;
        (cell++)->number = line->number;
        cell->string =
            lg_code_view_take_string(listing->builder, format_source_line(listing, line->number));
    }
    free(lines.items);
}

struct lg_error *lg_build_source_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"count", "count", LG_CELL_CALLS},     {"executed", nullptr, LG_CELL_CALLS},
        {"percent", "share", LG_CELL_PERCENT}, {"taken_percent", "taken", LG_CELL_PERCENT},
        {"file", nullptr, LG_CELL_STRING},     {"line", "line", LG_CELL_ID},
        {"text", "source", LG_CELL_STRING},
    };
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       lg_get_missing_blocks_note(builder->profile));
    list_functions(builder, list_source);
    return nullptr;
}

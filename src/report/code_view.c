/* SPDX-License-Identifier: BSD-2-Clause */
#include "code_view.h"

#include <math.h>
#include <stdlib.h>

static const struct lg_column common_columns[] = {
    {"function", nullptr, LG_CELL_STRING},
    {"object", nullptr, LG_CELL_STRING},
    {"exact", nullptr, LG_CELL_BOOL},
};

void lg_code_view_begin(struct lg_view_builder *builder, const struct lg_column *columns,
                        size_t count, const char *empty_note)
{
    lg_builder_add_columns(builder, common_columns, LG_ARRAY_SIZE(common_columns));
    lg_builder_add_columns(builder, columns, count);
    if (empty_note)
        lg_table_add_note(builder->table, empty_note);
}

union lg_cell *lg_code_view_add_row(struct lg_view_builder *builder, uint32_t function,
                                    bool inexact, double percent)
{
    if (!builder->selected[function])
        return nullptr;
    if (percent < builder->options->threshold_percent) {
        builder->filtered_count++;
        return nullptr;
    }
    uint32_t flags = lg_get_code_count_flags(builder->profile, function, inexact);
    lg_builder_set_function(builder, function);
    union lg_cell *cell = lg_table_add_row(builder->table, (struct lg_row){.flags = flags});
    *cell++ = builder->values[FIELD_FUNCTION];
    *cell++ = builder->values[FIELD_OBJECT];
    (cell++)->number = !flags;
    return cell;
}

const char *lg_code_view_take_string(struct lg_view_builder *builder, char *string)
{
    const char *interned = lg_table_intern(builder->table, string);
    free(string);
    return interned;
}

union lg_cell *lg_code_view_set_location(struct lg_view_builder *builder, union lg_cell *cell,
                                         const struct lg_instruction *instruction)
{
    (cell++)->string = instruction->file;
    (cell++)->number = instruction->line;
    if (instruction->line && builder->options->is_text_format)
        cell->string = lg_code_view_take_string(
            builder,
            lg_format_string("%s:%u", lg_get_base_name(instruction->file), instruction->line));
    return cell + 1;
}

const char *lg_get_missing_blocks_note(const struct lg_profile *profile)
{
    return profile->block_profile.blocks.count
               ? nullptr
               : "No blocks were counted: record with --blocks, on functions that run.";
}

double lg_compute_taken_percent(const struct lg_profile *profile,
                                const struct lg_block_graph *graph, uint32_t block)
{
    const struct lg_jump *taken = lg_get_jump(profile, graph->blocks[block].taken_jump);
    uint64_t count = profile->block_profile.blocks.items[block].count;
    return taken && count ? lg_compute_percent(taken->count, count) : NAN;
}

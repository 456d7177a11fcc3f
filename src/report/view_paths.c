/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "code_view.h"
#include "views.h"

struct path_total {
    uint64_t count;
    bool has_unlisted;
};

/* Returns the source line of the last instruction of each block, where the path branches, as a
 * string that the caller frees. Adds the length of the path to `*instructions`. */
static char *format_path_lines(const struct lg_profile *profile, const struct lg_path *path,
                               uint64_t *instructions)
{
    struct lg_block_range range = lg_profile_get_blocks(profile, path->function);
    struct lg_string_stream lines;
    FILE *stream = lg_string_stream_open(&lines);
    uint32_t previous = 0;
    char *end;
    for (const char *rest = path->blocks;; rest = end) {
        uint32_t block = lg_profile_find_block(profile, range, strtoull(rest, &end, 16));
        if (end == rest || block == LG_NONE)
            break;
        *instructions += profile->block_profile.blocks.items[block].instruction_count;
        uint32_t line = lg_get_last_instruction(profile, block)->line;
        if (line && line != previous)
            fprintf(stream, "%s%u", previous ? " " : "", line);
        previous = line ? line : previous;
    }
    return lg_string_stream_close(&lines);
}

struct lg_error *lg_build_paths_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"count", "count", LG_CELL_CALLS},
        {"percent", "of function", LG_CELL_PERCENT},
        {"instructions", "length", LG_CELL_COUNT},
        {"number", "number", LG_CELL_STRING},
        LABEL_COLUMN,
        {"lines", "lines", LG_CELL_STRING},
        {"blocks", "blocks", LG_CELL_STRING},
    };
    const struct lg_profile *profile = builder->profile;
    lg_code_view_begin(builder, columns, LG_ARRAY_SIZE(columns),
                       profile->block_profile.paths.count
                           ? nullptr
                           : "No paths were counted: record with --paths.");
    builder->default_sort = "count";
    LG_AUTO_FREE struct path_total *totals = LG_NEW(struct path_total, profile->functions.count);
    LG_FOR_EACH (path, &profile->block_profile.paths) {
        totals[path->function].count += path->count;
        totals[path->function].has_unlisted |= !*path->blocks;
    }
    LG_FOR_EACH (path, &profile->block_profile.paths) {
        const struct path_total *total = &totals[path->function];
        double percent = lg_compute_percent(path->count, total->count);
        union lg_cell *cell =
            lg_code_view_add_row(builder, path->function, total->has_unlisted, percent);
        if (!cell)
            continue;
        uint64_t instructions = 0;
        const char *lines =
            lg_code_view_take_string(builder, format_path_lines(profile, path, &instructions));
        (cell++)->number = path->count;
        (cell++)->real = percent;
        (cell++)->number = instructions;
        (cell++)->string =
            path->is_numbered
                ? lg_table_intern(builder->table, lg_format_decimal(path->number, 0).chars)
                : "";
        (cell++)->string = builder->labels[path->function];
        (cell++)->string = lines;
        cell->string = *path->blocks ? path->blocks : "(others)";
    }
    return nullptr;
}

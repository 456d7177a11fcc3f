/* SPDX-License-Identifier: BSD-2-Clause */
/* The block, path and value views of `report`, as sections of a function's page. */
#include <stdlib.h>
#include <string.h>

#include "screen.h"

struct section {
    const char *view, *title;
    uint32_t max_rows; /* or 0 */
};

static const struct section sections[] = {
    {"values", "Values", 24},
    {"spread", "Histogram of values", 0},
    {"blocks", "Hottest blocks", 8},
    {"loops", "Loops", 8},
    {"paths", "Most frequent paths", 8},
    {"source", "Source, with how often each line ran", 0},
    {"asm", "Instructions", 0},
};

/* Returns the table's headings and rows, without the parts that the screen displays elsewhere. */
static char *render_rows(struct lg_table *table)
{
    table->title.count = table->notes.count = table->losses.count = 0;
    LG_FOR_EACH (column, &table->columns)
        if (column->heading && strcmp(column->heading, "function") == 0)
            column->heading = nullptr;
    return lg_screen_render_table(table);
}

static void add_section(struct lg_tui *tui, const struct section *section, const char *function)
{
    struct lg_view_options options = {.functions = &function,
                                      .function_count = 1,
                                      .match_unique_names = true,
                                      .limit = section->max_rows,
                                      .is_text_format = true};
    LG_AUTO(lg_table) table = nullptr;
    lg_error_destroy(lg_report_create(section->view, tui->cache.profile, &options, &table));
    if (!table || !table->rows.count)
        return;
    lg_add_section_line(tui, lg_intern_line_string(
                                 tui, lg_format_string("%s, over the whole run", section->title)));
    LG_AUTO_FREE char *text = render_rows(table);
    enum lg_style style = LG_STYLE_DIM;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (!*line)
            continue;
        lg_add_text_line(tui, " ", style, lg_intern_line_string(tui, lg_copy_string(line)));
        style = LG_STYLE_PLAIN;
    }
}

void lg_add_block_sections(struct lg_tui *tui, uint32_t function_id)
{
    const struct lg_profile *profile = tui->cache.profile;
    bool has_counts = lg_profile_get_blocks(profile, function_id).end;
    LG_FOR_EACH (value, &profile->block_profile.values)
        has_counts |= value->function == function_id;
    for (size_t i = 0; has_counts && i < LG_ARRAY_SIZE(sections); i++)
        add_section(tui, &sections[i], lg_cache_get_function_name(&tui->cache, function_id));
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* The output without a terminal: the first lines of the flat page, as plain text. */
#include "screen.h"

static constexpr uint32_t SNAPSHOT_LINES = 20;
static constexpr int CELL_WIDTH = 11;

void lg_print_plain_snapshot(struct lg_tui *tui, FILE *stream)
{
    struct lg_analysis_cache *cache = &tui->cache;
    lg_refresh_lines(tui);
    bool is_time = cache->profile->selected_metric == LG_TOTAL_NS;
    LG_AUTO_FREE char *losses = lg_format_loss_summary(cache->profile);
    fprintf(stream, "livegrind: %s calls in %s; overhead ~%s of a core; losses: %s%s%s\n",
            lg_format_count(lg_cache_get_totals(cache)[LG_CALLS]).chars,
            lg_format_duration(lg_cache_get_duration_ns(cache)).chars,
            lg_screen_format_percent(lg_cache_get_overhead(cache), 0).chars,
            *losses ? losses : "none", is_time ? "" : "; self and total are ",
            is_time ? "" : lg_get_shown_metric(cache->profile)->summary);
    for (size_t index = 0; index < lg_name_column; index++)
        fprintf(stream, " %*s", CELL_WIDTH, lg_screen_columns[index].heading);
    size_t measure_count = cache->profile->measures.count;
    for (size_t measure = 0; measure < measure_count; measure++) {
        LG_AUTO_FREE char *heading = lg_format_measure_heading(tui, measure);
        fprintf(stream, " %*s", CELL_WIDTH, heading);
    }
    fprintf(stream, "  %s\n", lg_pages[LG_PAGE_FLAT].name_heading);
    for (uint32_t i = 0; i < LG_MIN(tui->lines.count, SNAPSHOT_LINES); i++) {
        const struct lg_screen_line *line = &tui->lines.items[i];
        for (size_t index = 0; index < lg_name_column; index++)
            fprintf(stream, " %*s", CELL_WIDTH, lg_format_column_cell(tui, line, index).chars);
        for (size_t measure = 0; measure < measure_count; measure++)
            fprintf(stream, " %*s", CELL_WIDTH, lg_format_measure_cell(tui, line, measure).chars);
        fprintf(stream, "  %s\n", lg_get_line_name(tui, line));
    }
    if (tui->lines.count > SNAPSHOT_LINES)
        fprintf(stream, "and %s more\n", lg_format_count(tui->lines.count - SNAPSHOT_LINES).chars);
    fputc('\n', stream);
    fflush(stream);
}

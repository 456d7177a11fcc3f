/* SPDX-License-Identifier: BSD-2-Clause */
/* Draws the column headings and the visible lines of a page. */
#include <string.h>

#include "screen.h"

static constexpr size_t MIN_CELL_WIDTH = 7;
static constexpr int BAR_WIDTH = 12;
static constexpr int MIN_WIDTH_FOR_BAR = 110;
static constexpr double MIN_FRACTION_FOR_BAR = 0.01;
static constexpr int OBJECT_WIDTH = 20;
static constexpr int MIN_WIDTH_FOR_OBJECT = 150;
static constexpr int MEASURE_WIDTH = 10;
static constexpr int MIN_NAME_WIDTH = 20;
static constexpr int MAX_HISTOGRAM_WIDTH = 60;

struct layout {
    struct lg_tui *tui;
    const struct lg_view_state *state;
    uint32_t end;           /* of the visible lines */
    int *widths;            /* by column; 0 if the column is hidden */
    uint32_t measure_count; /* the number of measure columns that fit */
    int measure_widths[LG_MAX_METRICS / 2];
    enum lg_metric bar_metric; /* the cost that bars and colours show */
    uint32_t hidden_levels;    /* of a tree, scrolled off to the left */
};

static void compute_column_widths(struct layout *layout)
{
    struct lg_tui *tui = layout->tui;
    for (size_t index = 0; index < lg_name_column; index++) {
        const struct lg_screen_column *column = &lg_screen_columns[index];
        if (tui->width < column->min_screen_width)
            continue;
        size_t width = LG_MAX(strlen(column->heading),
                              column->format == lg_screen_format_percent ? 0 : MIN_CELL_WIDTH);
        for (uint32_t i = layout->state->top; i < layout->end; i++) {
            const struct lg_screen_line *line = &tui->lines.items[i];
            size_t cell_width = line->kind == LG_LINE_COSTS
                                    ? strlen(lg_format_column_cell(tui, line, index).chars)
                                    : 0;
            width = LG_MAX(width, cell_width);
        }
        layout->widths[index] = (int)width + 1 + (tui->width >= 100);
    }
}

static void compute_measure_widths(struct layout *layout)
{
    const struct lg_tui *tui = layout->tui;
    int available_width = tui->width - MIN_NAME_WIDTH -
                          (tui->width >= MIN_WIDTH_FOR_BAR ? BAR_WIDTH : 0) -
                          (tui->width >= MIN_WIDTH_FOR_OBJECT ? OBJECT_WIDTH : 0);
    for (size_t index = 0; index < lg_name_column; index++)
        available_width -= layout->widths[index];
    LG_FOR_EACH (measure, &tui->cache.profile->measures) {
        int width = LG_MAX(MEASURE_WIDTH, lg_get_display_width(measure->heading) + 1);
        for (uint32_t i = layout->state->top; i < layout->end; i++) {
            const struct lg_screen_line *line = &tui->lines.items[i];
            int cell_width =
                line->kind == LG_LINE_COSTS
                    ? (int)strlen(lg_format_measure_cell(tui, line, layout->measure_count).chars)
                    : 0;
            width = LG_MAX(width, cell_width + 1);
        }
        available_width -= width;
        if (available_width < 0)
            return;
        layout->measure_widths[layout->measure_count++] = width;
    }
}

static void draw_heading(struct lg_line_writer *writer, const struct layout *layout, size_t index,
                         const char *heading)
{
    bool sorted = index == layout->state->sort_column;
    bool ascending = layout->state->is_reversed != (index == lg_name_column);
    const char *arrow = lg_get_glyph(ascending ? LG_GLYPH_ASCENDING : LG_GLYPH_DESCENDING);
    LG_AUTO_FREE char *text = lg_format_string("%s%s", sorted ? arrow : " ", heading);
    lg_draw_right_aligned(writer, sorted ? LG_STYLE_SORTED : LG_STYLE_HEADING, text,
                          layout->widths[index]);
}

/* Draws the object name at the right edge of a wide screen, and reduces `writer->right`
 * accordingly. */
static void draw_object(struct lg_line_writer *writer, enum lg_style style, const char *name)
{
    if (writer->right < MIN_WIDTH_FOR_OBJECT)
        return;
    struct lg_line_writer right = *writer;
    writer->right = right.x = writer->right - OBJECT_WIDTH;
    lg_draw_string(&right, style, " ");
    lg_draw_string(&right, style, name);
    lg_draw_padding(&right, style, right.right);
}

static void draw_headings(const struct layout *layout, int y)
{
    struct lg_line_writer writer = lg_canvas_begin_line(y);
    const char *name_heading = lg_pages[layout->state->page].name_heading;
    if (name_heading) {
        for (size_t index = 0; index < lg_name_column; index++)
            if (layout->widths[index])
                draw_heading(&writer, layout, index, lg_screen_columns[index].heading);
        for (size_t i = 0; i < layout->measure_count; i++) {
            LG_AUTO_FREE char *heading = lg_format_measure_heading(layout->tui, i);
            lg_draw_right_aligned(&writer, LG_STYLE_HEADING, heading, layout->measure_widths[i]);
        }
        lg_draw_padding(&writer, LG_STYLE_HEADING,
                        writer.x + 1 + (writer.right >= MIN_WIDTH_FOR_BAR ? BAR_WIDTH + 1 : 0));
        draw_object(&writer, LG_STYLE_HEADING,
                    layout->state->page == LG_PAGE_THREADS ? "" : "OBJECT");
        draw_heading(&writer, layout, lg_name_column, name_heading);
    }
    lg_draw_padding(&writer, LG_STYLE_HEADING, writer.right);
}

/* Draws from right to left, since each ancestor determines whether its vertical line continues. */
static void draw_tree_prefix(struct lg_line_writer *writer, const struct layout *layout,
                             const struct lg_screen_line *line)
{
    static const enum lg_glyph glyphs[] = {[LG_EXPANSION_LEAF] = LG_GLYPH_LEAF,
                                           [LG_COLLAPSED] = LG_GLYPH_COLLAPSED,
                                           [LG_EXPANDED] = LG_GLYPH_EXPANDED};
    uint32_t hidden = LG_MIN(layout->hidden_levels, line->depth);
    int left = writer->x;
    lg_draw_padding(writer, LG_STYLE_PLAIN, left + (int)(line->depth - hidden));
    for (const struct lg_screen_line *ancestor = line; ancestor->depth > hidden;
         ancestor = &layout->tui->lines.items[ancestor->parent]) {
        struct lg_line_writer branch_writer = *writer;
        branch_writer.x = left + (int)(ancestor->depth - hidden) - 1;
        if (ancestor == line)
            lg_draw_string(
                &branch_writer, LG_STYLE_DIM,
                lg_get_glyph(ancestor->is_last_sibling ? LG_GLYPH_LAST_BRANCH : LG_GLYPH_BRANCH));
        else if (!ancestor->is_last_sibling)
            lg_draw_string(&branch_writer, LG_STYLE_DIM, lg_get_glyph(LG_GLYPH_VERTICAL_LINE));
    }
    bool leaf = line->expansion == LG_EXPANSION_LEAF;
    enum lg_glyph glyph =
        line->depth < layout->hidden_levels ? LG_GLYPH_ELLIPSIS : glyphs[line->expansion];
    lg_draw_string(writer, leaf ? LG_STYLE_DIM : LG_STYLE_LABEL,
                   leaf && !line->depth ? " " : lg_get_glyph(glyph));
    lg_draw_string(writer, LG_STYLE_PLAIN, " ");
}

static void draw_name(struct lg_line_writer *writer, struct lg_tui *tui,
                      const struct lg_screen_line *line)
{
    const char *name = lg_get_line_name(tui, line);
    const char *match = *tui->filter ? strcasestr(name, tui->filter) : nullptr;
    size_t length = strlen(tui->filter);
    if (match && (*match & 0xc0) != 0x80 && (match[length] & 0xc0) != 0x80) {
        lg_draw_bytes(writer, line->style, name, (size_t)(match - name));
        lg_draw_bytes(writer, LG_STYLE_MATCH, match, length);
        name = match + length;
    }
    lg_draw_string(writer, line->style, name);
    if (line->note) {
        lg_draw_string(writer, LG_STYLE_DIM, "  ");
        lg_draw_string(writer, LG_STYLE_DIM, line->note);
    }
}

static enum lg_style get_fraction_style(double fraction)
{
    return fraction >= 0.2 ? LG_STYLE_HIGH : fraction >= 0.05 ? LG_STYLE_MEDIUM : LG_STYLE_LOW;
}

static enum lg_style get_cell_style(const struct layout *layout, const struct lg_screen_line *line,
                                    size_t index)
{
    enum lg_metric metric = lg_get_column_metric(layout->tui, index);
    if (!line->costs[metric])
        return LG_STYLE_DIM;
    if (lg_screen_columns[index].format == lg_screen_format_percent)
        return get_fraction_style(lg_get_line_fraction(layout->tui, line, metric));
    return index == layout->state->sort_column ? LG_STYLE_BOLD : LG_STYLE_PLAIN;
}

static void draw_costs(struct lg_line_writer *writer, const struct layout *layout,
                       const struct lg_screen_line *line)
{
    struct lg_tui *tui = layout->tui;
    const struct lg_profile *profile = tui->cache.profile;
    for (size_t index = 0; index < lg_name_column; index++)
        if (layout->widths[index])
            lg_draw_right_aligned(writer, get_cell_style(layout, line, index),
                                  lg_format_column_cell(tui, line, index).chars,
                                  layout->widths[index]);
    for (size_t i = 0; i < layout->measure_count; i++)
        lg_draw_right_aligned(
            writer, line->costs[LG_BASE_METRIC_COUNT + 2 * i] ? LG_STYLE_PLAIN : LG_STYLE_DIM,
            lg_format_measure_cell(tui, line, i).chars, layout->measure_widths[i]);
    lg_draw_padding(writer, LG_STYLE_PLAIN, writer->x + 2);
    double fraction = lg_get_line_fraction(tui, line, layout->bar_metric);
    if (writer->right >= MIN_WIDTH_FOR_BAR) {
        lg_draw_bar(writer, get_fraction_style(fraction),
                    fraction < MIN_FRACTION_FOR_BAR ? 0 : fraction, BAR_WIDTH);
        lg_draw_string(writer, LG_STYLE_PLAIN, " ");
    }
    if (line->function != LG_NONE) {
        uint32_t object = profile->functions.items[line->function].object;
        draw_object(writer, LG_STYLE_DIM, lg_get_base_name(profile->objects.items[object].path));
    }
    if (line->expansion != LG_EXPANSION_NONE)
        draw_tree_prefix(writer, layout, line);
    writer->skip_columns = layout->state->scroll_x;
    draw_name(writer, tui, line);
}

static void draw_section(struct lg_line_writer *writer, const struct lg_screen_line *line)
{
    lg_draw_string(writer, LG_STYLE_DIM, lg_get_glyph(LG_GLYPH_HORIZONTAL_LINE));
    lg_draw_string(writer, line->style, " ");
    lg_draw_string(writer, line->style, line->text);
    lg_draw_string(writer, line->style, " ");
    while (writer->x < writer->right)
        lg_draw_string(writer, LG_STYLE_DIM, lg_get_glyph(LG_GLYPH_HORIZONTAL_LINE));
}

static void draw_text(struct lg_line_writer *writer, const struct layout *layout,
                      const struct lg_screen_line *line)
{
    lg_draw_string(writer, LG_STYLE_LABEL, line->label);
    if (line->bar > 0)
        lg_draw_bar(writer, line->style, line->bar,
                    LG_MIN(writer->right - writer->x - 1, MAX_HISTOGRAM_WIDTH));
    writer->skip_columns = layout->state->scroll_x;
    lg_draw_string(writer, line->style, line->text);
}

static void draw_line(const struct layout *layout, const struct lg_screen_line *line,
                      struct lg_line_writer writer)
{
    if (line->kind == LG_LINE_COSTS)
        draw_costs(&writer, layout, line);
    else if (line->kind == LG_LINE_SECTION)
        draw_section(&writer, line);
    else
        draw_text(&writer, layout, line);
    if (writer.selected)
        lg_draw_padding(&writer, LG_STYLE_SELECTED, writer.right);
}

void lg_draw_page(struct lg_tui *tui, int y)
{
    const struct lg_screen_line *selected = lg_get_selected_line(tui);
    const struct lg_view_state *state = lg_get_view_state(tui);
    LG_AUTO_FREE int *widths = LG_NEW(int, lg_name_column + 1);
    enum lg_metric sorted = lg_screen_columns[state->sort_column].metric;
    struct layout layout = {
        .tui = tui,
        .state = state,
        .end = LG_MIN(tui->lines.count, state->top + (uint32_t)tui->page_height),
        .widths = widths,
        .bar_metric = lg_get_displayed_metric(tui) + (sorted == LG_SELF_NS),
    };
    uint32_t max_visible_depth = (uint32_t)LG_MAX(tui->width / 4 - 12, 4);
    if (selected && selected->depth > max_visible_depth)
        layout.hidden_levels = selected->depth - max_visible_depth;
    compute_column_widths(&layout);
    compute_measure_widths(&layout);
    draw_headings(&layout, y);
    for (uint32_t i = state->top; i < layout.end; i++) {
        struct lg_line_writer writer = lg_canvas_begin_line(++y);
        writer.selected = selected && i == state->cursor;
        draw_line(&layout, &tui->lines.items[i], writer);
    }
    if (!tui->lines.count) {
        struct lg_line_writer writer = lg_canvas_begin_line(y + 2);
        bool filtered = *tui->filter && state->page < LG_PAGE_THREADS;
        lg_draw_padding(&writer, LG_STYLE_PLAIN, 2);
        lg_draw_string(&writer, LG_STYLE_DIM,
                       filtered ? "Nothing matches the filter; Esc drops it."
                                : lg_pages[state->page].empty_message);
    }
}

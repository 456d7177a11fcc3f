/* SPDX-License-Identifier: BSD-2-Clause */
/* Creates and sorts the lines of a page. */
#include <stdlib.h>
#include <string.h>

#include "screen.h"

struct lg_screen_line lg_make_costs_line(struct lg_tui *tui, uint64_t key, uint32_t function,
                                         const uint64_t *costs)
{
    struct lg_screen_line line = {.kind = LG_LINE_COSTS,
                                  .key = key,
                                  .function = function,
                                  .flags = lg_screen_get_function_flags(tui, function)};
    line.costs = lg_cost_pool_add(&tui->costs, costs, tui->cache.profile->metrics.count);
    line.flags = lg_add_sampled_flag(line.flags, line.costs,
                                     lg_profile_find_samples_metric(tui->cache.profile));
    return line;
}

const char *lg_get_line_name(struct lg_tui *tui, const struct lg_screen_line *line)
{
    return line->text ? line->text : lg_cache_get_function_name(&tui->cache, line->function);
}

uint32_t lg_screen_get_function_flags(const struct lg_tui *tui, uint32_t function)
{
    return function == LG_NONE ? 0 : tui->cache.profile->functions.items[function].flags;
}

bool lg_matches_filter(const struct lg_tui *tui, const char *name)
{
    return !*tui->filter || strcasestr(name, tui->filter);
}

const char *lg_intern_line_string(struct lg_tui *tui, char *text)
{
    LG_AUTO_FREE char *printable = lg_escape_unprintable(text);
    free(text);
    return lg_string_pool_intern(&tui->strings, printable);
}

struct lg_screen_line *lg_add_text_line(struct lg_tui *tui, const char *label, enum lg_style style,
                                        const char *text)
{
    struct lg_screen_line line = {
        .kind = LG_LINE_TEXT, .style = style, .function = LG_NONE, .label = label, .text = text};
    uint32_t index = LG_PUSH(&tui->lines, line);
    return &tui->lines.items[index];
}

char *lg_screen_render_table(const struct lg_table *table)
{
    const struct lg_table_format *format;
    lg_error_destroy(lg_table_format_find("text", &format));
    struct lg_string_stream text;
    FILE *stream = lg_string_stream_open(&text);
    format->write(table, stream);
    return lg_string_stream_close(&text);
}

void lg_add_section_line(struct lg_tui *tui, const char *title)
{
    if (tui->lines.count)
        lg_add_text_line(tui, "", LG_STYLE_PLAIN, "");
    lg_add_text_line(tui, "", LG_STYLE_BOLD, title)->kind = LG_LINE_SECTION;
}

void lg_add_paragraph(struct lg_tui *tui, const char *label, enum lg_style style, const char *text)
{
    int indent = lg_get_display_width(label);
    const char *padding = lg_intern_line_string(tui, lg_format_string("%*s", indent, ""));
    do {
        size_t length = lg_get_fitting_length(text, tui->width - indent - 1);
        const char *space = text[length] ? memrchr(text, ' ', length) : nullptr;
        if (space && (size_t)(space - text) > length / 2)
            length = (size_t)(space - text) + 1;
        lg_add_text_line(tui, label, style,
                         lg_intern_line_string(tui, lg_format_string("%.*s", (int)length, text)));
        label = padding;
        text += length;
    } while (*text);
}

struct sort_key {
    double value;
    uint64_t tie_breakers[2];
    const char *name;
    const struct lg_screen_line *line;
};

static int compare_sort_keys(const void *left, const void *right)
{
    const struct sort_key *a = left, *b = right;
    if (a->value != b->value)
        return LG_COMPARE(b->value, a->value);
    for (size_t i = 0; i < LG_ARRAY_SIZE(a->tie_breakers); i++)
        if (a->tie_breakers[i] != b->tie_breakers[i])
            return LG_COMPARE(b->tie_breakers[i], a->tie_breakers[i]);
    int order = strcmp(a->name, b->name);
    return order ? order : LG_COMPARE(a->line->key, b->line->key);
}

void lg_sort_lines(struct lg_tui *tui, struct lg_screen_line *lines, size_t count)
{
    if (!count)
        return;
    const struct lg_view_state *state = lg_get_view_state(tui);
    const struct lg_screen_column *column = &lg_screen_columns[state->sort_column];
    enum lg_metric metric = lg_get_column_metric(tui, state->sort_column);
    enum lg_metric samples = lg_profile_find_samples_metric(tui->cache.profile);
    LG_AUTO_FREE struct lg_screen_line *unsorted = lg_reallocate(nullptr, count, sizeof(*lines));
    LG_AUTO_FREE struct sort_key *sort_keys = LG_NEW(struct sort_key, count);
    memcpy(unsorted, lines, count * sizeof(*lines));
    for (size_t i = 0; i < count; i++) {
        double value = column->value ? column->value(tui, &lines[i], metric) : 0;
        sort_keys[i] = (struct sort_key){value, {}, lg_get_line_name(tui, &lines[i]), &unsorted[i]};
        /* Sample counts are small, so ties are common. A frequently called function is more likely
         * to be running than blocked. */
        if (samples != LG_NONE && column->value) {
            sort_keys[i].tie_breakers[0] =
                lines[i].costs[metric == samples + 1 ? LG_CALLS : samples + 1];
            sort_keys[i].tie_breakers[1] = lines[i].costs[samples];
        }
    }
    lg_sort(sort_keys, count, sizeof(*sort_keys), compare_sort_keys);
    for (size_t i = 0; i < count; i++)
        lines[i] = *sort_keys[state->is_reversed ? count - 1 - i : i].line;
    lines[count - 1].is_last_sibling = true;
}

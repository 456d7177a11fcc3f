/* SPDX-License-Identifier: BSD-2-Clause */
/* A function's source, with the calls that each line makes. */
#include <stdlib.h>
#include <string.h>

#include "screen.h"

/* A function's last line is not recorded, so the listing continues this far past its last call. */
static constexpr int LINES_PAST_LAST_CALL = 20;
/* A longer range of lines without a call is elided. */
static constexpr uint32_t MAX_LINES_WITHOUT_CALLS = 40;

/* The traced calls that one source line makes. */
struct calling_line {
    const char *file;
    uint32_t number;
    uint32_t callee; /* the first */
    uint32_t flags;
    uint64_t costs[LG_BASE_METRIC_COUNT];
};

typedef LG_VECTOR(struct calling_line) calling_lines;

static int compare_calling_lines(const void *left, const void *right)
{
    const struct calling_line *a = left, *b = right;
    return a->file != b->file ? strcmp(a->file, b->file) : LG_COMPARE(a->number, b->number);
}

static calling_lines find_calling_lines(struct lg_tui *tui, uint32_t function_id)
{
    calling_lines found = {};
    LG_FOR_EACH (edge, lg_cache_get_edges(&tui->cache)) {
        if (edge->caller != function_id || edge->site == LG_NONE ||
            !lg_has_costs(edge->costs, LG_BASE_METRIC_COUNT))
            continue;
        const struct lg_site *site = &tui->cache.profile->sites.items[edge->site];
        struct calling_line line = {
            site->file,
            site->line,
            edge->callee,
            lg_propagate_path_flags(lg_screen_get_function_flags(tui, edge->callee),
                                    lg_screen_get_function_flags(tui, function_id)),
            {}};
        lg_add_costs(line.costs, edge->costs, LG_BASE_METRIC_COUNT);
        if (site->function == function_id && site->line)
            LG_PUSH(&found, line);
    }
    LG_SORT(&found, compare_calling_lines);
    uint32_t unique_count = 0;
    LG_FOR_EACH (line, &found) {
        if (unique_count && compare_calling_lines(&found.items[unique_count - 1], line) == 0) {
            lg_add_costs(found.items[unique_count - 1].costs, line->costs, LG_BASE_METRIC_COUNT);
            found.items[unique_count - 1].flags |= line->flags;
        } else {
            found.items[unique_count++] = *line;
        }
    }
    found.count = unique_count;
    return found;
}

static char *get_source_line(const struct lg_tui *tui, uint32_t number)
{
    const char *text = tui->source.lines.items[number - 1];
    return lg_normalize_line(text, strlen(text));
}

/* Frees `text`. `calls` may be NULL. */
static void add_source_line(struct lg_tui *tui, uint32_t number, const struct calling_line *calls,
                            char *text)
{
    uint32_t flags = calls ? calls->flags : 0;
    /* A recursive call has no time of its own. */
    bool has_time = calls && (calls->costs[LG_TOTAL_NS] || !lg_is_timed(flags));
    char *label = lg_format_string(
        " %11s %9s %6u %s ", calls ? lg_format_calls(calls->costs[LG_CALLS], flags).chars : "",
        has_time ? lg_format_time(calls->costs[LG_TOTAL_NS], flags).chars : "", number,
        lg_get_glyph(LG_GLYPH_VERTICAL_LINE));
    lg_add_text_line(tui, lg_intern_line_string(tui, label), calls ? LG_STYLE_BOLD : LG_STYLE_PLAIN,
                     lg_intern_line_string(tui, text))
        ->function = calls ? calls->callee : LG_NONE;
}

/* Adds the lines from `*next` to `number`. `calls` belongs to line `number`. */
static void add_source_up_to(struct lg_tui *tui, uint32_t *next, uint32_t number,
                             const struct calling_line *calls)
{
    uint32_t first = *next;
    for (; *next <= number; ++*next) {
        if (number - first > MAX_LINES_WITHOUT_CALLS &&
            *next == first + MAX_LINES_WITHOUT_CALLS / 4) {
            *next = number - MAX_LINES_WITHOUT_CALLS / 4;
            lg_add_text_line(tui, lg_intern_line_string(tui, lg_format_string("%28s", "")),
                             LG_STYLE_DIM, lg_get_glyph(LG_GLYPH_ELLIPSIS));
        }

        add_source_line(tui, *next, *next == number ? calls : nullptr, get_source_line(tui, *next));
    }
}

static bool is_in_listing(const struct lg_tui *tui, const struct lg_function *function,
                          const struct calling_line *line)
{
    return line->file == function->file && line->number >= function->line &&
           line->number <= tui->source.lines.count;
}

static void add_listing(struct lg_tui *tui, const struct lg_function *function,
                        const calling_lines *calls)
{
    uint32_t next = function->line;
    LG_FOR_EACH (line, calls)
        if (is_in_listing(tui, function, line))
            add_source_up_to(tui, &next, line->number, line);
    for (int line_count = 0; line_count < LINES_PAST_LAST_CALL && next <= tui->source.lines.count;
         line_count++) {
        if (next > function->line && tui->source.lines.items[next - 2][0] == '}')
            break;
        add_source_up_to(tui, &next, next, nullptr);
    }
}

/* Formats a line that was inlined from another function, or whose file cannot be read. */
static char *format_unlisted_line(struct lg_tui *tui, const struct lg_function *function,
                                  const struct calling_line *line)
{
    if (line->file == function->file && line->number <= tui->source.lines.count)
        return get_source_line(tui, line->number);
    return lg_format_string("%s: calls %s", lg_get_base_name(line->file),
                            lg_cache_get_function_name(&tui->cache, line->callee));
}

void lg_add_source_section(struct lg_tui *tui, uint32_t function_id)
{
    const struct lg_function *function = &tui->cache.profile->functions.items[function_id];
    if (!*function->file || !function->line)
        return;
    lg_add_section_line(tui,
                        lg_intern_line_string(
                            tui, lg_format_string("Source, with the calls that each line makes: %s",
                                                  lg_get_base_name(function->file))));
    lg_source_load(&tui->source, function->file);
    if (tui->source.error)
        lg_add_paragraph(tui, " ", LG_STYLE_DIM, tui->source.error->message);
    calling_lines calls = find_calling_lines(tui, function_id);
    add_listing(tui, function, &calls);
    LG_FOR_EACH (line, &calls)
        if (!is_in_listing(tui, function, line))
            add_source_line(tui, line->number, line, format_unlisted_line(tui, function, line));
    free(calls.items);
}

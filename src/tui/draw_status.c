/* SPDX-License-Identifier: BSD-2-Clause */
/* Draws the header and the footer. */
#include <inttypes.h>
#include <string.h>

#include "screen.h"

static constexpr int OVERHEAD_BAR_WIDTH = 10;

static void draw_statistic(struct lg_line_writer *writer, const char *label, enum lg_style style,
                           const char *text)
{
    if (writer->x + lg_get_display_width(label) + lg_get_display_width(text) > writer->right)
        return;
    lg_draw_string(writer, LG_STYLE_LABEL, label);
    lg_draw_string(writer, style, text);
}

/* Draws `text` at the right edge, and reduces `writer->right` accordingly. */
static void draw_at_right_edge(struct lg_line_writer *writer, enum lg_style style, const char *text)
{
    struct lg_line_writer right = *writer;
    right.x = LG_MAX(writer->x, writer->right - lg_get_display_width(text));
    writer->right = right.x;
    lg_draw_string(&right, style, text);
}

static void draw_title(struct lg_tui *tui)
{
    const struct lg_run *run = &tui->cache.profile->run;
    struct lg_line_writer writer = lg_canvas_begin_line(0);
    lg_draw_string(&writer, LG_STYLE_BADGE, " livegrind ");
    if (tui->options.is_live)
        draw_at_right_edge(&writer, tui->is_paused ? LG_STYLE_ALERT : LG_STYLE_HEADING,
                           tui->is_paused ? " PAUSED " : " LIVE ");
    else
        draw_at_right_edge(&writer, run->complete ? LG_STYLE_BADGE : LG_STYLE_ALERT,
                           run->complete ? " SAVED " : " UNFINISHED ");
    uint64_t seconds = tui->cache.latest.duration_ns / LG_NS_PER_S;
    LG_AUTO_FREE char *clock =
        lg_format_string("  pid %u  %" PRIu64 ":%02" PRIu64 ":%02" PRIu64 " ", run->pid,
                         seconds / 3600, seconds / 60 % 60, seconds % 60);
    draw_at_right_edge(&writer, LG_STYLE_DIM, clock);
    lg_draw_string(&writer, LG_STYLE_PLAIN, " ");
    lg_draw_string(&writer, LG_STYLE_BOLD, run->command);
}

static uint32_t count_active(const struct lg_tui *tui, const struct lg_costs *totals,
                             uint32_t count)
{
    uint32_t active = 0;
    for (uint32_t i = 0; i < count; i++)
        active += lg_has_costs(totals[i].costs, tui->cache.profile->metrics.count);
    return active;
}

static void draw_totals(struct lg_tui *tui)
{
    struct lg_analysis_cache *cache = &tui->cache;
    const uint64_t *totals = lg_cache_get_totals(cache);
    double seconds = (double)lg_cache_get_duration_ns(cache) / 1e9;
    struct lg_line_writer writer = lg_canvas_begin_line(1);
    draw_statistic(&writer, " Calls ", LG_STYLE_BOLD, lg_format_count(totals[LG_CALLS]).chars);
    draw_statistic(
        &writer, "   Calls/s ", LG_STYLE_BOLD,
        lg_screen_format_rate(seconds > 0 ? (double)totals[LG_CALLS] / seconds : 0, 0).chars);
    draw_statistic(&writer, "   Time ", LG_STYLE_BOLD,
                   lg_format_duration(totals[LG_TOTAL_NS]).chars);
    enum lg_metric samples = lg_profile_find_samples_metric(cache->profile);
    if (samples != LG_NONE)
        draw_statistic(&writer, "   Samples ", LG_STYLE_BOLD,
                       lg_format_count(totals[samples]).chars);
    uint32_t count;
    const struct lg_costs *items = lg_cache_get_function_costs(cache, &count);
    draw_statistic(&writer, "   Functions ", LG_STYLE_BOLD,
                   lg_format_count(count_active(tui, items, count)).chars);
    items = lg_cache_get_thread_costs(cache, &count);
    draw_statistic(&writer, "   Threads ", LG_STYLE_BOLD,
                   lg_format_count(count_active(tui, items, count)).chars);
    uint64_t output_size = lg_pty_helper_get_spool_size(tui->terminal->helper);
    if (output_size)
        draw_statistic(&writer, "   Bytes printed ", LG_STYLE_BOLD,
                       lg_format_count(output_size).chars);
}

static void draw_overhead_and_losses(struct lg_tui *tui)
{
    double overhead = lg_cache_get_overhead(&tui->cache);
    enum lg_style style = overhead < 0.1   ? LG_STYLE_LOW
                          : overhead < 0.3 ? LG_STYLE_MEDIUM
                                           : LG_STYLE_HIGH;
    struct lg_line_writer writer = lg_canvas_begin_line(2);
    lg_draw_string(&writer, LG_STYLE_LABEL, " Overhead ");
    if (tui->width >= 100) {
        lg_draw_string(&writer, LG_STYLE_DIM, "[");
        lg_draw_bar(&writer, style, overhead, OVERHEAD_BAR_WIDTH);
        lg_draw_string(&writer, LG_STYLE_DIM, "] ");
    }
    lg_draw_string(&writer, style, "~");
    lg_draw_string(&writer, style, lg_screen_format_percent(overhead, 0).chars);
    lg_draw_string(&writer, LG_STYLE_DIM, tui->width >= 60 ? " of a core" : "");
    LG_AUTO_FREE char *losses = lg_format_loss_summary(tui->cache.profile);
    lg_draw_string(&writer, LG_STYLE_LABEL, "   Losses ");
    lg_draw_string(&writer, *losses ? LG_STYLE_HIGH : LG_STYLE_LOW, *losses ? losses : "none");
}

static void draw_scope(struct lg_tui *tui, struct lg_line_writer *writer)
{
    const struct lg_analysis_cache *cache = &tui->cache;
    LG_AUTO_FREE char *range =
        lg_format_string(" %s %s ",
                         cache->shows_last_interval ? "last"
                         : cache->baseline.snapshot ? "since reset,"
                                                    : "whole run,",
                         lg_format_duration(lg_cache_get_duration_ns(cache)).chars);
    draw_at_right_edge(writer, cache->shows_last_interval ? LG_STYLE_MEDIUM : LG_STYLE_DIM, range);
    const struct lg_metric_info *metric =
        &cache->profile->metrics.items[lg_get_displayed_metric(tui)];
    LG_AUTO_FREE char *cost =
        lg_format_string(" %s ", metric->heading ? metric->heading : metric->summary);
    if (lg_get_displayed_metric(tui) != LG_TOTAL_NS)
        draw_at_right_edge(writer, LG_STYLE_BADGE, cost);
    LG_AUTO_FREE char *threads = lg_format_string(" %s %u ", cache->tid ? "tid" : "pid",
                                                  cache->tid ? cache->tid : cache->pid);
    if (cache->pid)
        draw_at_right_edge(writer, LG_STYLE_ALERT, threads);
    LG_AUTO_FREE char *filter = lg_format_string(" /%.24s ", tui->filter);
    LG_AUTO_FREE char *printable = lg_escape_unprintable(filter);
    if (*tui->filter)
        draw_at_right_edge(writer, LG_STYLE_MATCH, printable);
}

static void draw_tab(struct lg_line_writer *writer, enum lg_page_id page, bool current)
{
    LG_AUTO_FREE char *title = lg_format_string(" %s ", lg_pages[page].title);
    lg_draw_string(writer, current ? LG_STYLE_HEADING : LG_STYLE_DIM, title);
}

static void draw_tabs(struct lg_tui *tui)
{
    struct lg_line_writer writer = lg_canvas_begin_line(3);
    draw_scope(tui, &writer);
    for (enum lg_page_id tab = 0; tab < LG_TAB_COUNT; tab++)
        draw_tab(&writer, tab, tab == lg_get_view_state(tui)->page);
    if (tui->page_stack.count)
        draw_tab(&writer, lg_get_view_state(tui)->page, true);
}

void lg_draw_header(struct lg_tui *tui)
{
    draw_title(tui);
    draw_totals(tui);
    draw_overhead_and_losses(tui);
    draw_tabs(tui);
}

static void draw_prompt(struct lg_tui *tui, struct lg_line_writer *writer)
{
    bool filtering = tui->prompt == LG_PROMPT_FILTER;
    LG_AUTO_FREE char *text = lg_escape_unprintable(lg_get_prompt_buffer(tui));
    lg_draw_string(writer, LG_STYLE_BADGE, filtering ? " Filter " : " Input ");
    draw_at_right_edge(writer, LG_STYLE_DIM,
                       filtering ? " Enter keeps, Esc clears " : " Ctrl-D ends input, Esc leaves ");
    lg_draw_string(writer, LG_STYLE_PLAIN, " ");
    writer->skip_columns = lg_get_display_width(text) + 1 - (writer->right - writer->x);
    lg_draw_string(writer, LG_STYLE_BOLD, text);
    lg_draw_padding(writer, LG_STYLE_SELECTED, writer->x + 1);
}

static void draw_key_hint(struct lg_line_writer *writer, const char *label, const char *hint)
{
    LG_AUTO_FREE char *key = lg_format_string(" %s", label);
    LG_AUTO_FREE char *action = lg_format_string(" %s ", hint);
    if (writer->x + (int)(strlen(key) + strlen(action)) > writer->right)
        return;
    lg_draw_string(writer, LG_STYLE_BOLD, key);
    lg_draw_string(writer, LG_STYLE_LABEL, action);
}

void lg_draw_footer(struct lg_tui *tui, int y)
{
    struct lg_line_writer writer = lg_canvas_begin_line(y);
    const char *status_message = tui->status_message;
    if (!status_message && tui->terminal->helper->is_spool_full)
        status_message = "No room for more of the command's output: it waits until you quit.";
    if (tui->prompt != LG_PROMPT_NONE) {
        draw_prompt(tui, &writer);
    } else if (status_message) {
        lg_draw_string(&writer, LG_STYLE_ALERT, " ");
        lg_draw_string(&writer, LG_STYLE_ALERT, status_message);
        lg_draw_padding(&writer, LG_STYLE_ALERT, writer.right);
    } else {
        if (tui->page_stack.count || *tui->filter || tui->cache.pid)
            draw_key_hint(&writer, "Esc", "Back");
        for (const struct lg_key_binding *key = tui->key_bindings; key->handler; key++)
            if (key->hint && lg_is_key_available(tui, key))
                draw_key_hint(&writer, key->label, key->hint);
    }
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* The page table, and navigation within and between pages. */
#include "screen.h"

#define NO_CALLS "No calls in this time range."

const struct lg_page lg_pages[LG_PAGE_COUNT] = {
    [LG_PAGE_FLAT] = {"Flat", "FUNCTION", lg_build_flat_page, NO_CALLS},
    [LG_PAGE_TOP_DOWN] = {"Top-down", "FUNCTION AND CALLEES", lg_build_tree_page, NO_CALLS},
    [LG_PAGE_BOTTOM_UP] = {"Bottom-up", "FUNCTION AND CALLERS", lg_build_tree_page, NO_CALLS},
    [LG_PAGE_THREADS] = {"Threads", "PROCESS OR THREAD", lg_build_threads_page, NO_CALLS},
    [LG_PAGE_FUNCTION] = {"Function", "FUNCTION", lg_build_function_page, ""},
    [LG_PAGE_OUTPUT] = {"Output", nullptr, lg_build_output_page,
                        "The command has printed nothing yet."},
    [LG_PAGE_LOSSES] = {"Losses", nullptr, lg_build_losses_page,
                        "Nothing was lost: every figure is exact."},
    [LG_PAGE_RANKS] = {"Ranks", nullptr, lg_build_ranks_page, NO_CALLS},
    [LG_PAGE_HELP] = {"Help", nullptr, lg_build_help_page, ""},
};

static uint32_t clamp(int64_t value, int64_t min, int64_t max)
{
    return (uint32_t)LG_MAX(LG_MIN(value, max), min);
}

static void scroll_to_cursor(struct lg_tui *tui)
{
    struct lg_view_state *state = lg_get_view_state(tui);
    int64_t height = LG_MAX(tui->page_height, 1), count = tui->lines.count;
    if (lg_pages[state->page].name_heading) {
        state->cursor = clamp(state->cursor, 0, count - 1);
        state->top = clamp(state->top, LG_MAX(state->cursor - height + 1, 0), state->cursor);
    }
    state->top = clamp(state->follows_end ? count : state->top, 0, count - height);
}

void lg_refresh_lines(struct lg_tui *tui)
{
    struct lg_view_state *state = lg_get_view_state(tui);
    if (tui->needs_rebuild) {
        tui->needs_rebuild = false;
        tui->lines.count = 0;
        lg_cost_pool_clear(&tui->costs);
        lg_string_pool_clear(&tui->strings);
        lg_pages[state->page].build(tui);
        for (uint32_t i = 0; state->key && i < tui->lines.count; i++)
            if (tui->lines.items[i].key == state->key)
                state->cursor = i;
    }
    scroll_to_cursor(tui);
}

const struct lg_screen_line *lg_get_selected_line(struct lg_tui *tui)
{
    lg_refresh_lines(tui);
    const struct lg_view_state *state = lg_get_view_state(tui);
    bool has_selection = lg_pages[state->page].name_heading && tui->lines.count;
    return has_selection ? &tui->lines.items[state->cursor] : nullptr;
}

void lg_move_cursor(struct lg_tui *tui, int64_t distance)
{
    struct lg_view_state *state = lg_get_view_state(tui);
    if (lg_get_selected_line(tui)) {
        state->cursor = clamp(state->cursor + distance, 0, tui->lines.count - 1);
        /* After a jump to the top, the cursor stays on the first line when the order changes. */
        state->key = distance < -1 && !state->cursor ? 0 : tui->lines.items[state->cursor].key;
        if (distance > 1 || distance < -1)
            state->top = clamp(state->top + distance, 0, tui->lines.count);
    } else {
        int64_t last_top = (int64_t)tui->lines.count - tui->page_height;
        state->follows_end = state->page == LG_PAGE_OUTPUT && state->top + distance >= last_top;
        state->top = clamp(state->top + distance, 0, last_top);
    }
    scroll_to_cursor(tui);
}

void lg_show_tab(struct lg_tui *tui, enum lg_page_id tab)
{
    tui->page_stack.count = 0;
    tui->tab = tab;
    tui->needs_rebuild = true;
    if (tab == LG_PAGE_TOP_DOWN && !tui->expansions[tab].entries.count)
        lg_expand_hot_path(tui, lg_get_selected_line(tui), false);
}

void lg_open_page(struct lg_tui *tui, enum lg_page_id page, uint32_t function)
{
    struct lg_view_state state = {.page = page,
                                  .function = function,
                                  .follows_end = page == LG_PAGE_OUTPUT,
                                  .sort_column = lg_find_metric_column(LG_TOTAL_NS)};
    LG_PUSH(&tui->page_stack, state);
    tui->needs_rebuild = true;
}

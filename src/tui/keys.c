/* SPDX-License-Identifier: BSD-2-Clause */
#include <curses.h>
#include <stdlib.h>
#include <sys/ttydefaults.h>

#include "screen.h"

static constexpr int HORIZONTAL_SCROLL_COLUMNS = 8;

static void set_request(struct lg_tui *tui, int request)
{
    tui->request = (enum lg_tui_request)request;
}

static void move_by_lines(struct lg_tui *tui, int lines)
{
    lg_move_cursor(tui, lines);
}

static void move_by_pages(struct lg_tui *tui, int pages)
{
    lg_move_cursor(tui, (int64_t)pages * tui->page_height);
}

static void set_expansion(struct lg_tui *tui, const struct lg_screen_line *line,
                          enum lg_expansion expansion)
{
    *lg_map_get_or_insert(&tui->expansions[tui->tab], line->key) = expansion;
    lg_get_view_state(tui)->key = line->key;
    tui->needs_rebuild = true;
}

/* Collapses or expands a tree node; on other pages, scrolls horizontally. */
static void move_horizontally(struct lg_tui *tui, int direction)
{
    const struct lg_screen_line *line = lg_get_selected_line(tui);
    struct lg_view_state *state = lg_get_view_state(tui);
    if (!line)
        return;
    if (line->expansion == LG_EXPANSION_NONE)
        state->scroll_x = LG_MAX(state->scroll_x + direction * HORIZONTAL_SCROLL_COLUMNS, 0);
    else if (line->expansion == (direction > 0 ? LG_COLLAPSED : LG_EXPANDED))
        set_expansion(tui, line, direction > 0 ? LG_EXPANDED : LG_COLLAPSED);
    else if (direction > 0)
        lg_move_cursor(tui, line->expansion == LG_EXPANDED);
    else
        for (uint32_t target = line->depth ? line->parent : state->cursor; state->cursor > target;)
            lg_move_cursor(tui, -1);
}

static void open_selection(struct lg_tui *tui, int)
{
    const struct lg_screen_line *line = lg_get_selected_line(tui);
    struct lg_view_state *state = lg_get_view_state(tui);
    if (line && state->page == LG_PAGE_THREADS) {
        lg_select_line_threads(tui, line);
        lg_show_tab(tui, LG_PAGE_FLAT);
    } else if (line && line->function != LG_NONE &&
               (state->page != LG_PAGE_FUNCTION || line->function != state->function)) {
        state->key = line->key;
        lg_open_page(tui, LG_PAGE_FUNCTION, line->function);
    }
}

static void go_back(struct lg_tui *tui, int)
{
    if (tui->page_stack.count)
        tui->page_stack.count--;
    else if (*tui->filter)
        *tui->filter = '\0';
    else
        lg_cache_select_threads(&tui->cache, 0, 0);
    tui->needs_rebuild = true;
}

static void toggle_tab(struct lg_tui *tui, int tab)
{
    lg_show_tab(tui,
                (int)lg_get_view_state(tui)->page == tab ? LG_PAGE_FLAT : (enum lg_page_id)tab);
}

static void cycle_tabs(struct lg_tui *tui, int direction)
{
    lg_show_tab(tui, (enum lg_page_id)(((int)tui->tab + LG_TAB_COUNT + direction) % LG_TAB_COUNT));
}

static void toggle_page(struct lg_tui *tui, int page)
{
    if ((int)lg_get_view_state(tui)->page == page)
        go_back(tui, 0);
    else
        lg_open_page(tui, (enum lg_page_id)page, LG_NONE);
}

static void expand_hot_path(struct lg_tui *tui, int)
{
    if (lg_get_view_state(tui)->page != LG_PAGE_TOP_DOWN &&
        lg_get_view_state(tui)->page != LG_PAGE_BOTTOM_UP)
        lg_show_tab(tui, LG_PAGE_TOP_DOWN);
    lg_expand_hot_path(tui, lg_get_selected_line(tui), true);
}

static void collapse_all(struct lg_tui *tui, int)
{
    LG_FOR_EACH (entry, &tui->expansions[tui->tab].entries)
        entry->value = LG_NONE;
    tui->needs_rebuild = true;
}

/* A `direction` of 0 reverses the order. */
static void change_sort(struct lg_tui *tui, int direction)
{
    struct lg_view_state *state = lg_get_view_state(tui);
    size_t count = lg_name_column + 1;
    state->is_reversed = !direction && !state->is_reversed;
    do
        state->sort_column = (state->sort_column + (size_t)((int)count + direction)) % count;
    while (direction && tui->width < lg_screen_columns[state->sort_column].min_screen_width);
    tui->needs_rebuild = true;
}

static void cycle_metrics(struct lg_tui *tui, int)
{
    enum lg_metric next = LG_MAX(lg_get_displayed_metric(tui) + 2, LG_BASE_METRIC_COUNT);
    tui->metric = next < tui->cache.profile->metrics.count ? next : LG_TOTAL_NS;
    tui->needs_rebuild = true;
}

static void start_prompt(struct lg_tui *tui, int prompt)
{
    tui->prompt = (enum lg_prompt)prompt;
    if (prompt == LG_PROMPT_FILTER && tui->tab == LG_PAGE_THREADS)
        lg_show_tab(tui, LG_PAGE_FLAT);
    else if (prompt == LG_PROMPT_FILTER)
        lg_show_tab(tui, tui->tab);
    else if (lg_get_view_state(tui)->page != LG_PAGE_OUTPUT)
        lg_open_page(tui, LG_PAGE_OUTPUT, LG_NONE);
}

static void toggle_pause(struct lg_tui *tui, int)
{
    tui->is_paused = !tui->is_paused;
}

static void toggle_interval(struct lg_tui *tui, int)
{
    lg_cache_toggle_interval(&tui->cache);
    tui->needs_rebuild = true;
}

static void reset_baseline(struct lg_tui *tui, int)
{
    lg_cache_reset_baseline(&tui->cache);
    tui->is_paused = false;
    tui->needs_rebuild = true;
}

static void redraw_screen(struct lg_tui *tui, int)
{
    lg_terminal_resize(tui->terminal);
}

/* clang-format off */
const struct lg_key_binding lg_key_bindings[] = {
    {{'?', KEY_F(1)}, "?", "this help", toggle_page, LG_PAGE_HELP, .hint = "Help"},
    {{'q', KEY_F(10)}, "q", "quit", set_request, LG_TUI_QUIT, .hint = "Quit"},
    {{'o'}, "o", "the command's output", toggle_page, LG_PAGE_OUTPUT, LG_REQUIRES_COMMAND, "Output"},
    {{'\r', '\n', KEY_ENTER}, "Enter", "open a function, or show only one process or thread",
     open_selection, .hint = "Open"},
    {{'\033'}, "Esc", "go back; then drop the filter; then show all threads", go_back, .hint = nullptr},
    {{KEY_DOWN, 'j'}, "Down Up j k", "move; also PgDn, PgUp, Home or g, End or G",
     move_by_lines, .argument = 1},
    {{KEY_UP, 'k'}, .handler = move_by_lines, -1},
    {{KEY_NPAGE, CTRL('f')}, .handler = move_by_pages, 1},
    {{KEY_PPAGE, CTRL('b')}, .handler = move_by_pages, -1},
    {{KEY_END, 'G'}, .handler = move_by_lines, INT32_MAX},
    {{KEY_HOME, 'g'}, .handler = move_by_lines, -INT32_MAX},
    {{KEY_RIGHT, 'l', '+'}, "Right Left", "expand and collapse (also l h + -), or scroll long lines",
     move_horizontally, .argument = 1},
    {{KEY_LEFT, 'h', '-'}, .handler = move_horizontally, -1},
    {{'/', KEY_F(4)}, "/", "filter by a part of the name", start_prompt, LG_PROMPT_FILTER,
     .hint = "Filter"},
    {{'>', '.'}, "<>", "sort by the column to the left or right", change_sort, 1, .hint = "Sort"},
    {{'<', ','}, .handler = change_sort, -1},
    {{'E'}, "E", "show the next recorded cost in the self and total columns", cycle_metrics, 0,
     LG_REQUIRES_MEASURES, "Cost"},
    {{'I'}, "I", "invert the order", change_sort, .argument = 0},
    {{'t', KEY_F(5)}, "t", "top-down tree, or back to flat", toggle_tab, LG_PAGE_TOP_DOWN,
     .hint = "Tree"},
    {{'b'}, "b", "bottom-up tree", toggle_tab, .argument = LG_PAGE_BOTTOM_UP},
    {{'T'}, "T", "processes and threads", toggle_tab, .argument = LG_PAGE_THREADS},
    {{'\t'}, "Tab", "the next view", cycle_tabs, .argument = 1},
    {{KEY_BTAB}, .handler = cycle_tabs, -1},
    {{'e'}, "e", "expand the hot path from the selection", expand_hot_path, .hint = "Hot path"},
    {{'c'}, "c", "collapse the tree", collapse_all, .hint = nullptr},
    {{'i'}, "i", "the last interval, or the whole run", toggle_interval, 0, LG_REQUIRES_LIVE,
     "Interval"},
    {{' '}, "Space", "pause the screen; tracing continues", toggle_pause, 0, LG_REQUIRES_LIVE, "Pause"},
    {{'z'}, "z", "reset the screen to zero; the files keep the whole run", reset_baseline, 0, LG_REQUIRES_LIVE,
     "Reset"},
    {{'s'}, "s", "save a snapshot", set_request, LG_TUI_SAVE_SNAPSHOT, LG_REQUIRES_LIVE, "Save"},
    {{'p'}, "p", "pin the function: probe it, regardless of the budget", set_request, LG_TUI_PIN,
     .requirement = LG_REQUIRES_LIVE},
    {{'m'}, "m", "mute the function: remove its probes", set_request, LG_TUI_MUTE, .requirement = LG_REQUIRES_LIVE},
    {{'a'}, "a", "add probes to the functions that it calls", set_request, LG_TUI_PIN_CALLEES,
     .requirement = LG_REQUIRES_LIVE},
    {{'w'}, "w", "write lines to the command's input", start_prompt, LG_PROMPT_COMMAND_INPUT,
     .requirement = LG_REQUIRES_COMMAND},
    {{'L'}, "L", "losses, and the functions that they affect", toggle_page, LG_PAGE_LOSSES,
     .hint = "Losses"},
    {{'R'}, "R", "ranks and threads compared, MPI and OpenMP, over the whole run", toggle_page,
     .argument = LG_PAGE_RANKS},
    {{CTRL('l')}, "Ctrl-L", "redraw", redraw_screen, .hint = nullptr},
    {.handler = nullptr},
};
/* clang-format on */

uint32_t lg_tui_get_selected_function(struct lg_tui *tui)
{
    const struct lg_screen_line *line = lg_get_selected_line(tui);
    return line ? line->function : LG_NONE;
}

void lg_handle_key(struct lg_tui *tui, int code)
{
    free(LG_MOVE(tui->status_message));
    if (tui->prompt != LG_PROMPT_NONE && lg_edit_prompt(tui, code))
        return;
    for (const struct lg_key_binding *key = tui->key_bindings; key->handler; key++)
        for (const int *bound_code = key->codes; *bound_code; bound_code++)
            if (*bound_code == code && lg_is_key_available(tui, key))
                key->handler(tui, key->argument);
}

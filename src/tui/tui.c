/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "screen.h"

struct lg_error *lg_tui_create(const struct lg_profile *profile,
                               const struct lg_tui_options *options, struct lg_tui **tui)
{
    LG_AUTO(lg_tui) created = LG_NEW(struct lg_tui, 1);
    created->options = *options;
    created->key_bindings = lg_key_bindings;
    created->cache = (struct lg_analysis_cache){.profile = profile, .is_live = options->is_live};
    for (enum lg_page_id tab = 0; tab < LG_TAB_COUNT; tab++) {
        bool inclusive = tab == LG_PAGE_TOP_DOWN || tab == LG_PAGE_THREADS;
        created->tabs[tab] = (struct lg_view_state){
            .page = tab,
            .sort_column = lg_find_metric_column(inclusive ? LG_TOTAL_NS : LG_SELF_NS)};
    }
    LG_TRY(lg_terminal_create(options->has_command, &created->terminal));
    *tui = LG_MOVE(created);
    return nullptr;
}

void lg_tui_destroy(struct lg_tui *tui)
{
    if (!tui)
        return;
    lg_terminal_destroy(tui->terminal);
    lg_cache_clear(&tui->cache);
    for (size_t tab = 0; tab < LG_TAB_COUNT; tab++)
        lg_map_clear(&tui->expansions[tab]);
    lg_string_pool_clear(&tui->strings);
    lg_source_clear(&tui->source);
    free(tui->page_stack.items);
    free(tui->lines.items);
    lg_cost_pool_clear(&tui->costs);
    free(tui->status_message);
    free(tui);
}

int lg_tui_get_command_fd(const struct lg_tui *tui)
{
    return tui->terminal ? tui->terminal->helper->slave_fd : -1;
}

size_t lg_tui_get_poll_fds(const struct lg_tui *tui, struct pollfd fds[LG_TUI_MAX_FDS])
{
    const struct lg_terminal *terminal = tui->terminal;
    if (!terminal)
        return 0;
    fds[0] =
        (struct pollfd){lg_terminal_is_active(terminal) ? fileno(terminal->input) : -1, POLLIN, 0};
    fds[1] = (struct pollfd){terminal->helper->socket_fd, POLLIN, 0};
    return 2;
}

static FILE *get_plain_stream(const struct lg_tui *tui)
{
    return tui->options.has_command ? stderr : stdout;
}

static void draw_frame(struct lg_tui *tui)
{
    if (!tui->has_started || !lg_terminal_begin_frame(tui->terminal))
        return;
    int height = lg_canvas_get_height(), width = lg_canvas_begin_line(0).right;
    tui->needs_rebuild |= width != tui->width;
    tui->width = width;
    tui->page_height = LG_MAX(height - LG_HEADER_LINES - 2, 0);
    lg_draw_header(tui);
    lg_draw_page(tui, LG_HEADER_LINES);
    if (tui->page_height)
        lg_draw_footer(tui, height - 1);
    lg_terminal_end_frame();
}

/* A saved profile never changes, so the slow analyses are computed before a key requires them.
 * Those of selected threads are computed after their first page is drawn. Pending input takes
 * priority. */
static void precompute_analyses(struct lg_tui *tui)
{
    if (tui->options.is_live || lg_terminal_has_input(tui->terminal))
        return;
    lg_cache_get_top_down(&tui->cache);
    if (!lg_terminal_has_input(tui->terminal))
        lg_cache_get_edges(&tui->cache);
    if (!lg_terminal_has_input(tui->terminal))
        lg_cache_get_bottom_up(&tui->cache);
}

enum lg_tui_request lg_tui_handle_input(struct lg_tui *tui)
{
    if (!tui->terminal)
        return LG_TUI_NO_REQUEST;
    lg_pty_helper_poll_status(tui->terminal->helper);
    tui->request = LG_TUI_NO_REQUEST;
    for (int key; !tui->request && (key = lg_terminal_read_key(tui->terminal)) != LG_NO_KEY;) {
        if (key == LG_KEY_HANGUP)
            return LG_TUI_QUIT;
        lg_handle_key(tui, key);
    }
    if (tui->request != LG_TUI_QUIT) {
        draw_frame(tui);
        precompute_analyses(tui);
    }
    return tui->request;
}

void lg_tui_update(struct lg_tui *tui)
{
    if (!tui->is_paused)
        lg_cache_end_interval(&tui->cache);
    tui->needs_rebuild = true;
    if (!tui->terminal) {
        lg_print_plain_snapshot(tui, get_plain_stream(tui));
        return;
    }
    precompute_analyses(tui);
    tui->has_started = true;
    draw_frame(tui);
}

void lg_tui_resize(struct lg_tui *tui)
{
    if (!tui->terminal)
        return;
    lg_terminal_resize(tui->terminal);
    draw_frame(tui);
}

void lg_tui_show_status(struct lg_tui *tui, const char *message)
{
    free(tui->status_message);
    tui->status_message = lg_escape_unprintable(message);
    if (tui->terminal)
        draw_frame(tui);
    else
        fprintf(get_plain_stream(tui), "livegrind: %s\n", tui->status_message);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Each process, with its threads below it. */
#include <stdlib.h>

#include "screen.h"

/* A line's key encodes its PID and TID. The TID is 0 for a process. */
static uint64_t make_line_key(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}

/* The TID of a line that aggregates several threads. A scope cannot select those. */
#define AGGREGATE_TID LG_NONE

static struct lg_screen_line *accumulate_line(struct lg_tui *tui, lg_screen_line_vector *lines,
                                              struct lg_map *index, uint64_t key,
                                              const uint64_t *costs, uint32_t flags)
{
    uint32_t *line_index = lg_map_get_or_insert(index, key);
    if (!lines->items || *line_index == LG_NONE)
        *line_index = LG_PUSH(lines, lg_make_costs_line(tui, key, LG_NONE, nullptr));
    lg_add_costs(lines->items[*line_index].costs, costs, tui->cache.profile->metrics.count);
    lines->items[*line_index].flags |= flags;
    return &lines->items[*line_index];
}

static void set_line_name(struct lg_tui *tui, struct lg_screen_line *line, const char *name,
                          const char *id_label, uint32_t id)
{
    line->text = name;
    line->note = id ? lg_intern_line_string(tui, lg_format_string("%s %u", id_label, id)) : nullptr;
}

/* During grouping, a thread's `parent` is the sort position of its process, and `item` is its own.
 */
static int compare_by_process(const void *left, const void *right)
{
    const struct lg_screen_line *a = left, *b = right;
    return a->parent != b->parent ? LG_COMPARE(a->parent, b->parent) : LG_COMPARE(a->item, b->item);
}

static void add_process_trees(struct lg_tui *tui, lg_screen_line_vector *processes,
                              lg_screen_line_vector *threads)
{
    lg_sort_lines(tui, processes->items, processes->count);
    lg_sort_lines(tui, threads->items, threads->count);
    LG_CLEANUP(lg_map_clear) struct lg_map position_by_pid = {};
    for (uint32_t position = 0; position < processes->count; position++)
        *lg_map_get_or_insert(&position_by_pid, processes->items[position].key >> 32) = position;
    for (uint32_t position = 0; position < threads->count; position++) {
        threads->items[position].parent =
            lg_map_get(&position_by_pid, threads->items[position].key >> 32);
        threads->items[position].item = position;
    }
    LG_SORT(threads, compare_by_process);

    uint32_t next = 0;
    for (uint32_t position = 0; position < processes->count; position++) {
        processes->items[position].style = LG_STYLE_BOLD;
        uint32_t parent = LG_PUSH(&tui->lines, processes->items[position]);
        while (next < threads->count && threads->items[next].parent == position) {
            struct lg_screen_line line = threads->items[next++];
            line.parent = parent;
            line.depth = 1;
            line.expansion = LG_EXPANSION_LEAF;
            line.is_last_sibling =
                next == threads->count || threads->items[next].parent != position;
            LG_PUSH(&tui->lines, line);
        }
    }
}

void lg_build_threads_page(struct lg_tui *tui)
{
    uint32_t count;
    const struct lg_costs *totals = lg_cache_get_thread_costs(&tui->cache, &count);
    const uint32_t *flags = lg_cache_get_thread_flags(&tui->cache);
    lg_screen_line_vector processes = {}, threads = {};
    LG_CLEANUP(lg_map_clear) struct lg_map index = {};
    for (uint32_t id = 0; id < count; id++) {
        const struct lg_thread *thread = &tui->cache.profile->threads.items[id];
        const uint64_t *costs = totals[id].costs;
        uint32_t tid = thread->tid ? thread->tid : AGGREGATE_TID;
        if (!lg_has_costs(costs, tui->cache.profile->metrics.count))
            continue;
        set_line_name(tui,
                      accumulate_line(tui, &processes, &index, make_line_key(thread->pid, 0), costs,
                                      flags[id]),
                      thread->pid ? thread->process_name : "other processes", "pid", thread->pid);
        if (!thread->pid)
            continue;
        set_line_name(tui,
                      accumulate_line(tui, &threads, &index, make_line_key(thread->pid, tid), costs,
                                      flags[id]),
                      thread->tid ? thread->name : "other threads", "tid", thread->tid);
    }
    add_process_trees(tui, &processes, &threads);
    free(processes.items);
    free(threads.items);
}

void lg_select_line_threads(struct lg_tui *tui, const struct lg_screen_line *line)
{
    uint64_t key = line->key;
    uint32_t tid = (uint32_t)key;
    lg_cache_select_threads(&tui->cache, (uint32_t)(key >> 32), tid == AGGREGATE_TID ? 0 : tid);
    lg_get_view_state(tui)->key = key;
}

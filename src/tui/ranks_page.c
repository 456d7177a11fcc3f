/* SPDX-License-Identifier: BSD-2-Clause */
/* The reports of a parallel job, one below the other, for the whole run. */
#include <stdlib.h>
#include <string.h>

#include "screen.h"

static constexpr uint32_t MAX_ROWS = 32;

static const struct {
    const char *title, *view, *group;
} sections[] = {
    {"Summary", "summary", nullptr}, {"Functions, across ranks or threads", "ranks", nullptr},
    {"MPI", "mpi", "function"},      {"Waiting", "waits", nullptr},
    {"Traffic", "traffic", nullptr}, {"OpenMP", "omp", nullptr},
};

/* Omits the table's title and losses, which the screen's header displays. */
static void add_table(struct lg_tui *tui, struct lg_table *table, bool with_notes)
{
    table->title.count = table->losses.count = 0;
    table->notes.count = with_notes ? table->notes.count : 0;
    LG_AUTO_FREE char *text = lg_screen_render_table(table);
    for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));)
        lg_add_text_line(tui, " ", LG_STYLE_PLAIN,
                         lg_intern_line_string(tui, lg_copy_string(line)));
}

void lg_build_ranks_page(struct lg_tui *tui)
{
    for (size_t i = 0; i < LG_ARRAY_SIZE(sections); i++) {
        struct lg_view_options options = {
            .group = sections[i].group, .limit = MAX_ROWS, .is_text_format = true};
        LG_AUTO(lg_table) table = nullptr;
        /* The view fails if the profile has no ranks; the section is then omitted. */
        lg_error_destroy(lg_report_create(sections[i].view, tui->cache.profile, &options, &table));
        if (!table || !table->rows.count)
            continue;
        lg_add_section_line(tui, sections[i].title);
        add_table(tui, table, !i || table->rows.count == MAX_ROWS);
    }
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "screen.h"

void lg_build_flat_page(struct lg_tui *tui)
{
    uint32_t count;
    const struct lg_costs *totals = lg_cache_get_function_costs(&tui->cache, &count);
    for (uint32_t id = 0; id < count; id++)
        if (lg_has_costs(totals[id].costs, tui->cache.profile->metrics.count) &&
            lg_matches_filter(tui, lg_cache_get_function_name(&tui->cache, id)))
            LG_PUSH(&tui->lines, lg_make_costs_line(tui, (uint64_t)id + 1, id, totals[id].costs));
    lg_sort_lines(tui, tui->lines.items, tui->lines.count);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Sample counts by source line, and the summary of a run's sampling. */
#include "analysis.h"

static int compare_sampled_lines(const void *left, const void *right)
{
    const struct lg_sampled_line *a = left, *b = right;
    return a->function != b->function ? LG_COMPARE(a->function, b->function)
                                      : LG_COMPARE(a->site, b->site);
}

lg_sampled_lines lg_collect_sampled_lines(const struct lg_scope *scope)
{
    const struct lg_profile *profile = scope->profile;
    enum lg_metric samples = lg_profile_find_samples_metric(profile);
    lg_sampled_lines lines = {};
    LG_CLEANUP(lg_map_clear) struct lg_map index = {};
    for (uint32_t id = 0; samples != LG_NONE && id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint64_t costs[LG_MAX_METRICS];
        if (node->kind != LG_NODE_LINE || !lg_scope_read_costs(scope, id, costs) ||
            !costs[samples + 1])
            continue;
        uint32_t *line_index =
            lg_map_get_or_insert(&index, (uint64_t)node->function << 32 | node->site);
        if (*line_index == LG_NONE)
            *line_index = LG_PUSH(&lines, (struct lg_sampled_line){node->function, node->site, 0});
        if (lines.items)
            lines.items[*line_index].samples += costs[samples + 1];
    }
    LG_SORT(&lines, compare_sampled_lines);
    return lines;
}

char *lg_format_sample_summary(uint64_t samples, const struct lg_run *run)
{
    uint32_t hz = run->sample_hz;
    LG_AUTO_FREE char *rate =
        hz ? lg_format_string("%u Hz, which stand for about %s on a CPU", hz,
                              lg_format_duration(samples * (LG_NS_PER_S / hz)).chars)
           : lg_copy_string("several rates");
    LG_AUTO_FREE char *probe_note = lg_format_string("; the run had %s more in the probes",
                                                     lg_format_count(run->probe_samples).chars);
    return lg_format_string("%s samples at %s%s", lg_format_count(samples).chars, rate,
                            run->probe_samples ? probe_note : "");
}

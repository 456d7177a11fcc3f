/* SPDX-License-Identifier: BSD-2-Clause */
/* The lines view: self samples by source line. */
#include <stdlib.h>

#include "views.h"

struct lg_error *lg_build_lines_view(struct lg_view_builder *builder)
{
    enum lg_metric samples_metric = lg_profile_find_samples_metric(builder->profile);
    SELECT_FIELDS(builder, FIELD_FUNCTION, FIELD_LINE_SAMPLES, FIELD_SELF_SAMPLES_PERCENT,
                  FIELD_FILE, FIELD_LINE, FIELD_SOURCE, FIELD_OBJECT, FIELD_INLINED_IN,
                  FIELD_LABEL);
    builder->default_sort = "self_samples";
    if (samples_metric == LG_NONE) {
        lg_table_add_note(builder->table, "This run has no samples: record with --sample.");
        return nullptr;
    }
    union lg_cell *values = builder->values;
    uint64_t total = builder->totals.costs[samples_metric], located_samples = 0;
    lg_sampled_lines lines = lg_collect_sampled_lines(&builder->scope);
    LG_FOR_EACH (line, &lines) {
        const struct lg_site *site = &builder->profile->sites.items[line->site];
        uint64_t costs[LG_MAX_METRICS] = {};
        located_samples += costs[samples_metric] = costs[samples_metric + 1] = line->samples;
        if (!(builder->selected[line->function] || builder->selected[site->function]) ||
            !lg_builder_filter_by_costs(builder, costs))
            continue;
        lg_builder_set_function(builder, site->function);
        lg_builder_set_costs(builder, costs);
        LG_AUTO_FREE char *source =
            lg_format_string("%s:%u", lg_get_base_name(site->file), site->line);
        values[FIELD_LINE_SAMPLES].number = line->samples;
        values[FIELD_FILE].string = site->file;
        values[FIELD_LINE].number = site->line;
        values[FIELD_SOURCE].string = lg_table_intern(builder->table, source);
        values[FIELD_INLINED_IN].string =
            site->function == line->function ? "" : builder->labels[line->function];
        lg_builder_add_row(builder, (struct lg_row){});
    }
    free(lines.items);
    LG_AUTO_FREE char *note = lg_format_string("%s samples are in code whose lines are not known.",
                                               lg_format_count(total - located_samples).chars);
    if (total > located_samples)
        lg_table_add_note(builder->table, note);
    return nullptr;
}

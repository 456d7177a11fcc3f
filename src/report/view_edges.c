/* SPDX-License-Identifier: BSD-2-Clause */
#include "views.h"

static void set_caller(struct lg_view_builder *builder, uint32_t caller)
{
    union lg_cell *values = builder->values;
    if (caller == LG_NONE) {
        values[FIELD_FUNCTION].string = values[FIELD_LABEL].string = LG_ROOT_NAME;
        values[FIELD_OBJECT].string = "";
    } else {
        lg_builder_set_function(builder, caller);
    }
    values[FIELD_CALLER] = values[FIELD_FUNCTION];
    values[FIELD_CALLER_OBJECT] = values[FIELD_OBJECT];
    values[FIELD_CALLER_LABEL] = values[FIELD_LABEL];
}

struct lg_error *lg_build_edges_view(struct lg_view_builder *builder)
{
    SELECT_FIELDS(builder, FIELD_CALLER, FIELD_CALLEE, FIELD_COSTS, FRAME_FIELDS, ACCURACY_FIELDS,
                  FIELD_CALLER_OBJECT, FIELD_CALLEE_OBJECT, FIELD_CALLER_LABEL, FIELD_CALLEE_LABEL);
    builder->default_sort = lg_builder_get_sort_column(builder, true);
    union lg_cell *values = builder->values;
    LG_AUTO(lg_edges) edges = lg_edges_create(&builder->scope, false);
    LG_FOR_EACH (edge, edges) {
        bool has_caller = edge->caller != LG_NONE;
        if (!(builder->selected[edge->callee] || (has_caller && builder->selected[edge->caller])) ||
            !lg_builder_filter_by_costs(builder, edge->costs))
            continue;
        set_caller(builder, edge->caller);
        uint32_t flags = lg_builder_set_function(builder, edge->callee);
        if (has_caller)
            flags = lg_propagate_path_flags(flags,
                                            builder->profile->functions.items[edge->caller].flags);
        values[FIELD_CALLEE] = values[FIELD_FUNCTION];
        values[FIELD_CALLEE_OBJECT] = values[FIELD_OBJECT];
        values[FIELD_CALLEE_LABEL] = values[FIELD_LABEL];
        lg_builder_set_costs(builder, edge->costs);
        lg_builder_add_row(builder, (struct lg_row){.flags = flags, .hide_zeros = true});
    }
    return nullptr;
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "views.h"

static void add_call(struct lg_view_builder *builder, const struct lg_traced_call *call)
{
    union lg_cell *values = builder->values;
    uint32_t flags = lg_builder_set_function(builder, call->function) & LG_FUNCTION_UNTIMED;
    lg_builder_set_thread(builder, call->thread);
    values[FIELD_START].number = call->start_ns;
    values[FIELD_DURATION].number = call->duration_ns;
    values[FIELD_STACK].number = call->stack;
    values[FIELD_DEPTH].number = call->depth;
    values[FIELD_OPEN].number = call->open;
    /* Calls of different threads interleave, so reordered rows cannot keep their nesting. */
    bool in_order = !builder->options->sort && !builder->options->reverse;
    lg_builder_add_row(builder, (struct lg_row){
                                    .flags = flags | (call->open ? LG_FUNCTION_TIME_INEXACT : 0),
                                    .depth = in_order ? call->depth : 0,
                                });
}

struct lg_error *lg_build_trace_view(struct lg_view_builder *builder)
{
    const struct lg_view_options *options = builder->options;
    SELECT_FIELDS(builder, FIELD_FUNCTION, FIELD_START, FIELD_DURATION, FIELD_PID, FIELD_TID,
                  FIELD_STACK, FIELD_DEPTH, FIELD_OPEN, FIELD_TIMED, FIELD_LABEL);
    bool has_fibers = false;
    LG_FOR_EACH (call, &builder->profile->trace) {
        if (!lg_scope_has_thread(&builder->scope, call->thread) ||
            !builder->selected[call->function] ||
            (options->depth && call->depth >= options->depth) ||
            !lg_builder_filter_by_time(builder, call->duration_ns))
            continue;
        add_call(builder, call);
        has_fibers |= call->stack != 0;
    }
    lg_builder_hide_field(builder, FIELD_PID);
    if (!has_fibers)
        lg_builder_hide_field(builder, FIELD_STACK);
    lg_table_add_note(builder->table, builder->profile->trace.count
                                          ? "Times are as the clock read, with the probes' cost."
                                          : "No single calls were recorded: record with --trace.");
    return options->reverse && !options->sort ? lg_table_sort(builder->table, "start_ns", false)
                                              : nullptr;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* A call graph for Graphviz. Only the most expensive functions and edges are drawn: a larger graph
 * is unreadable, and takes dot minutes to lay out. */
#include <math.h>
#include <stdlib.h>

#include "formats.h"

static constexpr uint32_t MAX_FUNCTIONS = 60;
static constexpr uint32_t MAX_EDGES = 200;
static constexpr uint32_t NAME_WIDTH = 40;
static constexpr uint32_t REMARK_WIDTH = 120;
static constexpr uint32_t MAX_LABEL_LINES = 4;

struct graph {
    const struct lg_profile *profile;
    FILE *stream;
    const struct lg_names *names;
    struct lg_costs *totals; /* by function */
    bool *drawn;             /* by function */
    const struct lg_metric_info *metric;
    uint64_t root_total;
    uint32_t omitted_functions, omitted_edges;
};

struct candidate {
    uint64_t cost, calls;
    uint32_t id;
};

typedef LG_VECTOR(struct candidate) candidate_vector;

static int compare_descending_cost(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = LG_COMPARE(b->cost, a->cost);
    order = order ? order : LG_COMPARE(b->calls, a->calls);
    return order ? order : LG_COMPARE(a->id, b->id);
}

static struct candidate make_candidate(const struct graph *graph, const uint64_t *costs,
                                       uint32_t id)
{
    return (struct candidate){costs[graph->profile->selected_metric], costs[LG_CALLS], id};
}

/* Sorts `candidates` and truncates them to `max_count`. Returns the number removed. */
static uint32_t keep_most_expensive(candidate_vector *candidates, uint32_t max_count)
{
    LG_SORT(candidates, compare_descending_cost);
    uint32_t omitted_count = candidates->count - LG_MIN(candidates->count, max_count);
    candidates->count -= omitted_count;
    return omitted_count;
}

/* `ending` is the label escape that ends and justifies a line. */
static void write_wrapped(FILE *stream, const char *string, size_t width, const char *ending)
{
    static lg_escapes escapes = {['"'] = "\\\"", ['\\'] = "\\\\", ['&'] = "&amp;"};
    for (uint32_t line = 1; *string && line <= MAX_LABEL_LINES; line++) {
        size_t length = lg_get_utf8_prefix_length(string, width);
        lg_write_escaped(stream, string, length, escapes);
        string += length;
        fprintf(stream, "%s%s", *string && line == MAX_LABEL_LINES ? "..." : "", ending);
    }
}

static double compute_fraction(const struct graph *graph, uint64_t cost)
{
    return fmin(lg_compute_percent(cost, graph->root_total) / 100, 1);
}

static void write_function(const struct graph *graph, uint32_t id)
{
    const uint64_t *costs = graph->totals[id].costs;
    uint32_t flags = graph->profile->functions.items[id].flags;
    fprintf(graph->stream, "  f%u [label=\"", id);
    write_wrapped(graph->stream, lg_names_get(graph->names, id), NAME_WIDTH, "\\n");
    graph->drawn[id] = true;
    if (!lg_has_costs(costs, graph->profile->metrics.count)) {
        fputs("entry not traced\", style=\"rounded,dashed\"];\n", graph->stream);
        return;
    }
    flags = lg_add_sampled_flag(flags, costs, lg_profile_find_samples_metric(graph->profile));
    if (lg_is_timed(flags) || graph->metric->unit == LG_UNIT_SAMPLES)
        fprintf(graph->stream, "total %s (%.1f%%)\\nself ",
                lg_format_cost(graph->metric->unit, costs[graph->profile->selected_metric], flags)
                    .chars,
                lg_compute_percent(costs[graph->profile->selected_metric], graph->root_total));
    double heat = sqrt(compute_fraction(graph, costs[graph->metric->self]));
    fprintf(graph->stream, "%s\\n%s%s\", fillcolor=\"%.3f %.3f 1\", fontsize=%.0f];\n",
            lg_format_cost(graph->metric->unit, costs[graph->metric->self], flags).chars,
            lg_format_calls(costs[LG_CALLS], flags).chars,
            flags & LG_FUNCTION_SAMPLED ? "sampled" : " calls", 0.13 * (1 - heat),
            0.08 + 0.7 * heat, 10 + 12 * heat);
}

static void write_functions(struct graph *graph)
{
    candidate_vector candidates = {};
    for (uint32_t id = 0; id < graph->profile->functions.count; id++)
        if (lg_has_costs(graph->totals[id].costs, graph->profile->metrics.count) &&
            !(graph->profile->functions.items[id].flags & LG_FUNCTION_INLINED))
            LG_PUSH(&candidates, make_candidate(graph, graph->totals[id].costs, id));
    graph->omitted_functions = keep_most_expensive(&candidates, MAX_FUNCTIONS);
    LG_FOR_EACH (function, &candidates)
        write_function(graph, function->id);
    free(candidates.items);
}

static void write_edges(struct graph *graph)
{
    LG_AUTO(lg_edges) edges = lg_edges_create(&(struct lg_scope){.profile = graph->profile}, false);
    candidate_vector candidates = {};
    LG_FOR_EACH (edge, edges)
        if (edge->caller != LG_NONE && graph->drawn[edge->callee] &&
            (graph->drawn[edge->caller] ||
             !lg_has_costs(graph->totals[edge->caller].costs, graph->profile->metrics.count)))
            LG_PUSH(&candidates,
                    make_candidate(graph, edge->costs, (uint32_t)(edge - edges->items)));
    graph->omitted_edges = keep_most_expensive(&candidates, MAX_EDGES);
    LG_FOR_EACH (candidate, &candidates) {
        const struct lg_edge *edge = &edges->items[candidate->id];
        const struct lg_function *functions = graph->profile->functions.items;
        uint32_t flags =
            lg_propagate_path_flags(functions[edge->callee].flags, functions[edge->caller].flags);
        uint64_t total = edge->costs[graph->profile->selected_metric];
        if (!graph->drawn[edge->caller])
            write_function(graph, edge->caller);
        flags =
            lg_add_sampled_flag(flags, edge->costs, lg_profile_find_samples_metric(graph->profile));
        fprintf(graph->stream, "  f%u -> f%u [label=\" %s%s\\n %s\", penwidth=%.1f];\n",
                edge->caller, edge->callee, lg_format_calls(edge->costs[LG_CALLS], flags).chars,
                flags & LG_FUNCTION_SAMPLED ? "sampled" : " calls",
                total ? lg_format_cost(graph->metric->unit, total, flags).chars : "",
                0.7 + 5 * compute_fraction(graph, total));
    }
    free(candidates.items);
}

static void write_caption(const struct graph *graph)
{
    FILE *stream = graph->stream;
    LG_CLEANUP(lg_remarks_clear)
    struct lg_remarks remarks = lg_remarks_collect(graph->profile, graph->names);
    fputs("  label=\"", stream);
    write_wrapped(stream, graph->profile->run.command, REMARK_WIDTH, "\\l");
    LG_AUTO_FREE char *summary =
        lg_format_string("Traced %s: %s", graph->metric->summary,
                         lg_format_cost(graph->metric->unit, graph->root_total, 0).chars);
    write_wrapped(stream, summary, REMARK_WIDTH, "\\l");
    if (graph->omitted_functions || graph->omitted_edges)
        fprintf(stream, "Left out: %u cheaper functions, and %u edges among those drawn\\l",
                graph->omitted_functions, graph->omitted_edges);
    /* Concatenate separate strings, because Graphviz rejects a quoted string longer than 16,384
     * bytes. */
    LG_FOR_EACH (line, &remarks.lines) {
        fputs("\" +\n    \"", stream);
        write_wrapped(stream, *line, REMARK_WIDTH, "\\l");
    }
    fputs("\";\n", stream);
}

struct lg_error *lg_write_dot(const struct lg_profile *profile, FILE *stream)
{
    struct lg_scope scope = {.profile = profile};
    LG_AUTO(lg_names) names = lg_names_create(profile);
    LG_AUTO_FREE struct lg_costs *totals = lg_compute_function_totals(&scope);
    LG_AUTO_FREE bool *drawn = LG_NEW(bool, profile->functions.count);
    struct graph graph = {profile,
                          stream,
                          names,
                          totals,
                          drawn,
                          lg_get_shown_metric(profile),
                          lg_compute_root_totals(&scope).costs[profile->selected_metric],
                          0,
                          0};
    fputs("digraph livegrind {\n"
          "  graph [fontname=\"sans-serif\", fontsize=11, labeljust=l, labelloc=t];\n"
          "  node [fontname=\"sans-serif\", fontsize=10, shape=box, style=\"rounded,filled\", "
          "color=gray50];\n"
          "  edge [fontname=\"sans-serif\", fontsize=9, color=gray40];\n",
          stream);
    write_functions(&graph);
    write_edges(&graph);
    write_caption(&graph);
    fputs("}\n", stream);
    return nullptr;
}

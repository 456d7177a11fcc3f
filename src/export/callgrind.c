/* SPDX-License-Identifier: BSD-2-Clause */
/* The callgrind format. Where its readers deviate from the specification, this follows the readers.
 */
#include <stdlib.h>
#include <string.h>

#include "callgrind.h"

struct vertex {
    uint32_t first_edge;
    bool has_counted_calls, is_name_written;
    uint32_t first_line; /* index into the writer's `lines`, plus 1 */
    uint64_t *own_costs; /* NULL if the function has no edges or blocks */
    uint64_t *outermost; /* costs of its outgoing edges that no traced call encloses */
};

struct writer {
    const struct lg_profile *profile;
    FILE *stream;
    struct lg_names *names;
    struct lg_edges *edges;
    uint32_t *next_edges;    /* by edge: the next edge with the same caller */
    uint32_t root;           /* the synthetic caller, numbered after the last function */
    struct vertex *vertices; /* by function */
    struct lg_string_pool objects, files; /* the paths written so far */
    uint32_t metric_count;
    uint64_t totals[LG_MAX_METRICS];
    enum lg_metric samples_metric;
    lg_sampled_lines lines;
    uint32_t hidden_edge_count;
    struct lg_block_graph blocks;
};

static void clear_writer(struct writer *writer)
{
    lg_names_destroy(writer->names);
    lg_edges_destroy(writer->edges);
    free(writer->next_edges);
    free(writer->vertices);
    free(writer->lines.items);
    lg_string_pool_clear(&writer->objects);
    lg_string_pool_clear(&writer->files);
    lg_block_graph_clear(&writer->blocks);
}

static uint64_t get_pair_key(const struct lg_edge *edge)
{
    return (uint64_t)edge->caller << 32 | edge->callee;
}

/* An inherited frame has time but no call count. If the same caller and callee also have a counted
 * edge, the time is moved to that edge, so no placeholder count is needed. A merged edge gets the
 * callee LG_NONE. */
static void merge_uncounted_edges(struct lg_edges *edges, size_t metric_count)
{
    LG_CLEANUP(lg_map_clear) struct lg_map targets = {};
    LG_FOR_EACH (edge, edges)
        if (!edge->costs[LG_CALLS])
            *lg_map_get_or_insert(&targets, get_pair_key(edge)) = (uint32_t)(edge - edges->items);
    LG_FOR_EACH (edge, edges) {
        uint64_t pair = get_pair_key(edge);
        if (edge->costs[LG_CALLS] && lg_map_get(&targets, pair) != LG_NONE)
            *lg_map_get_or_insert(&targets, pair) = (uint32_t)(edge - edges->items);
    }
    LG_FOR_EACH (edge, edges) {
        if (edge->costs[LG_CALLS])
            continue;
        struct lg_edge *target = &edges->items[lg_map_get(&targets, get_pair_key(edge))];
        if (target != edge) {
            lg_add_costs(target->costs, edge->costs, metric_count);
            edge->callee = LG_NONE;
        }
    }
}

static struct vertex *get_vertex(const struct writer *writer, uint32_t function)
{
    return &writer->vertices[function == LG_NONE ? writer->root : function];
}

static struct vertex *intern_vertex(const struct writer *writer, uint32_t function)
{
    struct vertex *vertex = get_vertex(writer, function);
    if (!vertex->own_costs) {
        vertex->own_costs = lg_cost_pool_add(&writer->edges->pool, nullptr, writer->metric_count);
        vertex->outermost = lg_cost_pool_add(&writer->edges->pool, nullptr, writer->metric_count);
    }
    return vertex;
}

static bool is_only_sampled(const struct writer *writer, const struct lg_edge *edge)
{
    return lg_add_sampled_flag(0, edge->costs, writer->samples_metric);
}

/* Hides sampled-only edges into functions with counted calls, because their placeholder count would
 * corrupt the exact count of the callee. */
static void hide_sampled_edges(struct writer *writer)
{
    LG_FOR_EACH (edge, writer->edges) {
        if (edge->callee != LG_NONE && is_only_sampled(writer, edge) &&
            writer->vertices[edge->callee].has_counted_calls) {
            edge->callee = LG_NONE;
            writer->hidden_edge_count++;
        }
    }
}

static void sum_edges(struct writer *writer)
{
    intern_vertex(writer, LG_NONE);
    LG_FOR_EACH (block, &writer->profile->block_profile.blocks)
        intern_vertex(writer, block->function);
    LG_FOR_EACH (edge, writer->edges) {
        struct vertex *caller = intern_vertex(writer, edge->caller);
        struct vertex *callee = intern_vertex(writer, edge->callee);
        callee->has_counted_calls |= !is_only_sampled(writer, edge);
        lg_add_costs(callee->own_costs, edge->costs, writer->metric_count);
        lg_add_costs(writer->totals, edge->costs, writer->metric_count);
        if (edge->outermost)
            lg_add_costs(caller->outermost, edge->costs, writer->metric_count);
    }
}

/* Readers derive the count and inclusive cost of a called function from its incoming edges. So a
 * caller that has counted calls itself gets no edge from the root, which would corrupt both. */
static void attach_callers_to_root(struct writer *writer)
{
    for (uint32_t id = 0; id < writer->root; id++) {
        const struct vertex *vertex = &writer->vertices[id];
        if (!vertex->own_costs || vertex->has_counted_calls ||
            !lg_has_costs(vertex->outermost, writer->metric_count))
            continue;
        struct lg_edge edge = {.caller = LG_NONE, .callee = id, .site = LG_NONE};
        edge.costs = vertex->outermost;
        edge.costs[LG_CALLS] = 0;
        LG_PUSH(writer->edges, edge);
    }
}

static void list_edges_by_caller(struct writer *writer)
{
    writer->next_edges = LG_NEW(uint32_t, writer->edges->count);
    for (uint32_t id = 0; id <= writer->root; id++)
        writer->vertices[id].first_edge = LG_NONE;
    for (uint32_t id = writer->edges->count; id--;) {
        if (writer->edges->items[id].callee == LG_NONE)
            continue;
        struct vertex *caller = get_vertex(writer, writer->edges->items[id].caller);
        writer->next_edges[id] = caller->first_edge;
        caller->first_edge = id;
    }
}

/* A callgrind event corresponds to an inclusive metric and the self metric after it. Time is the
 * first event, because gprof2dot reads no other. */
static void write_costs(const struct writer *writer, const uint64_t *costs, bool inclusive)
{
    for (size_t total = LG_TOTAL_NS; total < writer->metric_count; total += 2)
        lg_write_number(writer->stream, " ", costs[total + !inclusive]);
    if (costs == writer->totals && writer->profile->block_profile.blocks.count)
        lg_write_number(writer->stream, " ", writer->blocks.executed);
    putc_unlocked('\n', writer->stream);
}

static void add_format_remarks(const struct writer *writer, struct lg_remarks *remarks)
{
    if (writer->hidden_edge_count)
        LG_PUSH(
            &remarks->lines,
            lg_format_string("Left out: %u edges that only samples saw, into functions with exact "
                             "counts; those functions' inclusive samples are lower bounds",
                             writer->hidden_edge_count));
    uint32_t placeholder_count = 0;
    LG_FOR_EACH (edge, writer->edges)
        placeholder_count += edge->callee != LG_NONE && !edge->costs[LG_CALLS];
    if (placeholder_count)
        LG_PUSH(&remarks->lines,
                lg_format_string(
                    "Placeholders: %u count%s of 1 for callers whose own entry was not traced",
                    placeholder_count, placeholder_count == 1 ? "" : "s"));
}

/* KCachegrind discards comments, and `desc:` lines other than one `Trigger:`. It shows `cmd:` in
 * its title bar, so that line gets each remark's topic, and the trigger gets their full text. */
static void write_command_and_remarks(const struct writer *writer)
{
    FILE *stream = writer->stream;
    LG_CLEANUP(lg_remarks_clear)
    struct lg_remarks remarks = lg_remarks_collect(writer->profile, writer->names);
    add_format_remarks(writer, &remarks);
    fprintf(stream, "cmd: %s", writer->profile->run.command);
    uint32_t topic_count = 0;
    LG_FOR_EACH (line, &remarks.lines)
        if (strncmp(*line, LG_OVERHEAD_TOPIC, strlen(LG_OVERHEAD_TOPIC)) != 0)
            fprintf(stream, "%s%.*s", topic_count++ ? "; " : " [", (int)strcspn(*line, ":"), *line);
    fputs(topic_count ? "]\n" : "\n", stream);
    LG_FOR_EACH (line, &remarks.lines)
        fprintf(stream, "desc: %s\n", *line);
    fputs("desc: Trigger:", stream);
    LG_FOR_EACH (line, &remarks.lines)
        fprintf(stream, "%s %s", line == remarks.lines.items ? "" : " |", *line);
    fputc('\n', stream);
}

static void write_header(const struct writer *writer)
{
    FILE *stream = writer->stream;
    fprintf(stream, "# callgrind format\nversion: 1\ncreator: livegrind\npid: %u\n",
            writer->profile->run.pid);
    write_command_and_remarks(writer);
    bool has_blocks = writer->profile->block_profile.blocks.count;
    fputs(has_blocks
              ? "positions: instr line\nevent: Ir : Instructions, where blocks were counted\n"
              : "positions: line\n",
          stream);
    fputs("event: ns : Time (ns)\n"
          "event: raw_ns : Time with the probes' cost (ns)\n",
          stream);
    LG_FOR_EACH (measure, &writer->profile->measures)
        fprintf(stream, "event: %s : %s (%s)\n", measure->name, measure->summary,
                lg_units[measure->unit].name);
    fputs("events: ns raw_ns", stream);
    LG_FOR_EACH (measure, &writer->profile->measures)
        fprintf(stream, " %s", measure->name);
    fputs(has_blocks ? " Ir\nsummary:" : "\nsummary:", stream);
    write_costs(writer, writer->totals, false);
}

static const struct lg_function *get_function(const struct writer *writer, uint32_t id)
{
    static const struct lg_function root = {.object = LG_NONE, .file = ""};
    return id == writer->root ? &root : &writer->profile->functions.items[id];
}

/* The name is the only attribute of a function that every reader displays, so the accuracy flag of
 * a lower bound is appended to it. Other names are unchanged, so that scripts can match them. */
static char *format_function_name(const struct writer *writer, uint32_t id)
{
    const char *name = lg_names_get(writer->names, id == writer->root ? LG_NONE : id);
    const struct lg_accuracy_flag *accuracy =
        lg_find_accuracy_flag(get_function(writer, id)->flags);
    return accuracy && accuracy->is_loss ? lg_format_string("%s [%s]", name, accuracy->name)
                                         : lg_copy_string(name);
}

/* KCachegrind binds a new function to the current object and file, so those are written first.
 * `keys` holds the keys for the object, file and function; a NULL file key omits the file. */
static void write_function_name(struct writer *writer, const char *const keys[3], uint32_t id)
{
    const struct lg_function *function = get_function(writer, id);
    lg_callgrind_write_path(
        writer->stream, keys[0], &writer->objects,
        id == writer->root ? "" : writer->profile->objects.items[function->object].path);
    if (keys[1])
        lg_callgrind_write_path(writer->stream, keys[1], &writer->files, function->file);
    LG_AUTO_FREE char *name =
        writer->vertices[id].is_name_written ? nullptr : format_function_name(writer, id);
    lg_callgrind_write_name(writer->stream, keys[2], id, name);
    writer->vertices[id].is_name_written = true;
}

static void switch_file(struct writer *writer, const struct lg_function *function, const char *file,
                        const char **current_file)
{
    if (file != *current_file)
        lg_callgrind_write_path(writer->stream, file == function->file ? "fe" : "fi",
                                &writer->files, file);
    *current_file = file;
}

/* A call has a line number only if the caller itself contains the call instruction. With an
 * untraced function in between, or after a tail call, the site is in another function. */
static void write_call(struct writer *writer, const struct lg_edge *edge,
                       const struct lg_function *caller, const char **current_file)
{
    FILE *stream = writer->stream;
    const struct lg_site *site =
        edge->site == LG_NONE ? nullptr : &writer->profile->sites.items[edge->site];
    bool has_line = site && site->function == edge->caller && site->line;
    const char *file = has_line ? site->file : caller->file;
    uint64_t address = site && site->function == edge->caller
                           ? lg_callgrind_get_call_address(writer->profile, site)
                           : caller->address;
    switch_file(writer, caller, file, current_file);
    /* callgrind_annotate lists only lines near one that has a self cost, even a cost of 0. */
    if (has_line) {
        lg_callgrind_write_position(writer->profile, stream, "", address, site->line);
        fputs_unlocked(" 0\n", stream);
    }
    /* callgrind_annotate shortens the path of the current file but not that of a callee's file, so
     * repeating the path would split the function in two. */
    const char *file_key = get_function(writer, edge->callee)->file == file ? nullptr : "cfi";
    write_function_name(writer, (const char *const[]){"cob", file_key, "cfn"}, edge->callee);
    /* After calls=0, callgrind_annotate would read the inclusive cost as self cost. */
    lg_write_number(stream, "calls=", LG_MAX(edge->costs[LG_CALLS], 1));
    const struct lg_function *callee = get_function(writer, edge->callee);
    lg_callgrind_write_position(writer->profile, stream, " ", callee->address, callee->line);
    lg_callgrind_write_position(writer->profile, stream, "\n", address,
                                has_line ? site->line : caller->line);
    write_costs(writer, edge->costs, true);
}

/* Samples are attributed to their source lines, and all other costs to the first line of the
 * function. */
static void write_own_costs(struct writer *writer, uint32_t id, const char **current_file)
{
    const struct lg_function *function = get_function(writer, id);
    struct vertex *vertex = &writer->vertices[id];
    uint32_t first = vertex->first_line - 1, end = first;
    for (; end < writer->lines.count && writer->lines.items[end].function == id; end++) {
        uint64_t *remaining = &vertex->own_costs[writer->samples_metric + 1];
        *remaining -= LG_MIN(*remaining, writer->lines.items[end].samples);
    }
    lg_callgrind_write_position(writer->profile, writer->stream, "", function->address,
                                function->line);
    write_costs(writer, vertex->own_costs, false);
    for (uint32_t i = first; i < end; i++) {
        const struct lg_site *site = &writer->profile->sites.items[writer->lines.items[i].site];
        switch_file(writer, function, site->file, current_file);
        uint64_t costs[LG_MAX_METRICS] = {};
        costs[writer->samples_metric + 1] = writer->lines.items[i].samples;
        lg_callgrind_write_position(writer->profile, writer->stream, "", function->address,
                                    site->line);
        write_costs(writer, costs, false);
    }
}

static void write_function(struct writer *writer, uint32_t id)
{
    const struct lg_function *function = get_function(writer, id);
    const struct lg_accuracy_flag *accuracy = lg_find_accuracy_flag(function->flags);
    fputc('\n', writer->stream);
    if (accuracy)
        fprintf(writer->stream, "# %s\n", accuracy->name);
    write_function_name(writer, (const char *const[]){"ob", "fl", "fn"}, id);
    const char *file = function->file;
    write_own_costs(writer, id, &file);
    lg_callgrind_write_blocks(writer->profile, &writer->blocks, id, &file, &writer->files,
                              writer->stream);
    for (uint32_t edge = writer->vertices[id].first_edge; edge != LG_NONE;
         edge = writer->next_edges[edge])
        write_call(writer, &writer->edges->items[edge], function, &file);
}

struct lg_error *lg_write_callgrind(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(clear_writer)
    struct writer writer = {
        .profile = profile,
        .stream = stream,
        .names = lg_names_create(profile),
        .edges = lg_edges_create(&(struct lg_scope){.profile = profile}, true),
        .metric_count = profile->metrics.count,
        .samples_metric = lg_profile_find_samples_metric(profile),
        .lines = lg_collect_sampled_lines(&(struct lg_scope){.profile = profile}),
        .blocks = lg_block_graph_build(profile),
        .root = profile->functions.count,
        .vertices = LG_NEW(struct vertex, (size_t)profile->functions.count + 1),
    };
    sum_edges(&writer);
    merge_uncounted_edges(writer.edges, writer.metric_count);
    hide_sampled_edges(&writer);
    attach_callers_to_root(&writer);
    for (uint32_t line = writer.lines.count; line; line--)
        writer.vertices[writer.lines.items[line - 1].function].first_line = line;
    list_edges_by_caller(&writer);

    write_header(&writer);
    write_function(&writer, writer.root);
    for (uint32_t id = 0; id < writer.root; id++)
        if (writer.vertices[id].own_costs)
            write_function(&writer, id);
    fputs("\ntotals:", stream);
    write_costs(&writer, writer.totals, false);
    return nullptr;
}

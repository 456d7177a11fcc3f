/* SPDX-License-Identifier: BSD-2-Clause */
/* pprof's gzipped protocol buffer. Concatenated messages parse as one, so the profile is written in
 * fragments and is never held in memory as a whole. */
#include <pprof.pb-c.h>
#include <stdlib.h>
#include <zlib.h>

#include "formats.h"

static constexpr int GZIP_WINDOW_BITS = MAX_WBITS + 16;
static constexpr size_t BATCH_BYTES = 1 << 16;

struct sample_type {
    const char *name;
    enum lg_metric metric;
};

static const struct sample_type base_types[] = {
    {"time", LG_SELF_NS}, {"calls", LG_CALLS}, {"raw_time", LG_RAW_SELF_NS}};

static size_t count_sample_types(const struct lg_profile *profile)
{
    return LG_ARRAY_SIZE(base_types) + profile->measures.count;
}

static struct sample_type get_sample_type(const struct lg_profile *profile, size_t index)
{
    if (index < LG_ARRAY_SIZE(base_types))
        return base_types[index];
    const struct lg_metric_info *total =
        &profile->metrics.items[LG_BASE_METRIC_COUNT + 2 * (index - LG_ARRAY_SIZE(base_types))];
    return (struct sample_type){total->name, total->self};
}

struct writer {
    const struct lg_profile *profile;
    FILE *stream;
    struct lg_names *names;
    struct lg_string_pool strings;
    z_stream gzip;
    LG_VECTOR(uint8_t) batch;
};

static void clear_writer(struct writer *writer)
{
    lg_names_destroy(writer->names);
    lg_string_pool_clear(&writer->strings);
    deflateEnd(&writer->gzip);
    free(writer->batch.items);
}

static void compress_batch(struct writer *writer, int flush)
{
    uint8_t compressed[BATCH_BYTES];
    writer->gzip.next_in = writer->batch.items;
    writer->gzip.avail_in = writer->batch.count;
    do {
        writer->gzip.next_out = compressed;
        writer->gzip.avail_out = sizeof(compressed);
        deflate(&writer->gzip, flush);
        fwrite(compressed, 1, sizeof(compressed) - writer->gzip.avail_out, writer->stream);
    } while (!writer->gzip.avail_out);
    writer->batch.count = 0;
}

static void write_fragment(struct writer *writer, Pprof__Profile fragment)
{
    fragment.base.descriptor = &pprof__profile__descriptor;
    size_t needed = writer->batch.count + pprof__profile__get_packed_size(&fragment);
    writer->batch.items =
        lg_vector_reserve(writer->batch.items, &writer->batch.capacity, needed, 1);
    writer->batch.count +=
        (uint32_t)pprof__profile__pack(&fragment, writer->batch.items + writer->batch.count);
    if (writer->batch.count >= BATCH_BYTES)
        compress_batch(writer, Z_NO_FLUSH);
}

/* Writes a fragment with one item of a repeated field. */
#define WRITE_ITEM(writer, field, item)                                                            \
    write_fragment(writer, (Pprof__Profile){.n_##field = 1, .field = &(typeof(item)){item}})

static uint32_t intern_string(struct writer *writer, const char *string)
{
    return lg_string_pool_intern_id(&writer->strings, string);
}

static void write_run(struct writer *writer)
{
    const struct lg_run *run = &writer->profile->run;
    const char *shown = "";
    for (size_t i = 0; i < count_sample_types(writer->profile); i++) {
        struct sample_type sample_type = get_sample_type(writer->profile, i);
        if (sample_type.metric == lg_get_shown_metric(writer->profile)->self)
            shown = sample_type.name;
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
        type.type = intern_string(writer, sample_type.name);
        type.unit = intern_string(
            writer, lg_units[writer->profile->metrics.items[sample_type.metric].unit].name);
        WRITE_ITEM(writer, sample_types, &type);
    }
    write_fragment(writer, (Pprof__Profile){
                               .has_start_unix_ns = true,
                               .start_unix_ns = run->start_unix_ns,
                               .has_duration_ns = true,
                               .duration_ns = run->duration_ns,
                               .has_default_sample_type = true,
                               .default_sample_type = intern_string(writer, shown),
                           });
    LG_CLEANUP(lg_remarks_clear)
    struct lg_remarks remarks = lg_remarks_collect(writer->profile, writer->names);
    LG_FOR_EACH (line, &remarks.lines)
        WRITE_ITEM(writer, comments, (uint64_t)intern_string(writer, *line));
}

static void write_mappings(struct writer *writer)
{
    LG_FOR_EACH (object, &writer->profile->objects) {
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = (uint64_t)(object - writer->profile->objects.items) + 1;
        mapping.memory_limit = UINT64_MAX;
        mapping.path = intern_string(writer, object->path);
        mapping.build_id = intern_string(writer, object->build_id);
        /* Otherwise pprof would search for the binary and symbolize the addresses again. */
        mapping.has_functions = mapping.has_files = mapping.has_lines = true;
        WRITE_ITEM(writer, mappings, &mapping);
    }
}

/* Writes a location. In pprof the file belongs to the function, so a site that was inlined from
 * another file needs a separate function with the same name. */
static void write_location(struct writer *writer, uint32_t id, struct lg_site site)
{
    const struct lg_function *source = &writer->profile->functions.items[site.function];
    bool needs_function = id == site.function + 1 || (site.line && site.file != source->file);
    if (needs_function) {
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = id;
        function.name = intern_string(writer, lg_names_get(writer->names, site.function));
        function.symbol = intern_string(writer, source->symbol);
        function.file = intern_string(writer, site.file);
        function.first_line = site.file == source->file ? source->line : 0;
        WRITE_ITEM(writer, functions, &function);
    }
    Pprof__Line line = PPROF__LINE__INIT;
    line.function = needs_function ? id : site.function + 1;
    line.number = site.line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping = (uint64_t)source->object + 1;
    location.address = site.address;
    location.line = &line;
    WRITE_ITEM(writer, locations, &location);
}

/* Locations are numbered from 1: the functions' entries, then the sites. */
static void write_locations(struct writer *writer)
{
    const struct lg_profile *profile = writer->profile;
    uint32_t id = 0;
    for (; id < profile->functions.count; id++) {
        const struct lg_function *function = &profile->functions.items[id];
        write_location(writer, id + 1,
                       (struct lg_site){id, function->line, function->address, function->file});
    }
    LG_FOR_EACH (site, &profile->sites)
        write_location(writer, ++id, *site);
}

/* The link from a node to its parent, with the location of the call in the caller. */
struct caller_link {
    uint32_t location; /* 0 if the parent is a root */
    uint32_t parent;
};

static struct caller_link *find_caller_links(const struct lg_profile *profile)
{
    struct caller_link *links = LG_NEW(struct caller_link, profile->nodes.count);
    LG_FOR_EACH (node, &profile->nodes) {
        uint32_t caller =
            node->parent == LG_NONE ? LG_NONE : profile->nodes.items[node->parent].function;
        bool at_site = node->site != LG_NONE && profile->sites.items[node->site].function == caller;
        links[node - profile->nodes.items] = (struct caller_link){
            (at_site ? profile->functions.count + node->site : caller) + 1, node->parent};
    }
    return links;
}

static Pprof__Label make_label(struct writer *writer, const char *key, const char *string)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = intern_string(writer, key);
    label.text = intern_string(writer, string);
    return label;
}

/* The IDs are part of the string, because pprof drops a numeric label whose value is 0. */
static Pprof__Label *create_thread_labels(struct writer *writer)
{
    Pprof__Label *labels = LG_NEW(Pprof__Label, writer->profile->threads.count);
    LG_FOR_EACH (thread, &writer->profile->threads) {
        LG_AUTO_FREE char *string =
            lg_format_string("%s %u/%u", thread->name, thread->pid, thread->tid);
        labels[thread - writer->profile->threads.items] = make_label(writer, "thread", string);
    }
    return labels;
}

static bool has_values(const struct lg_profile *profile, const uint64_t *costs)
{
    uint64_t any = 0;
    for (size_t i = 0; i < count_sample_types(profile); i++)
        any |= costs[get_sample_type(profile, i).metric];
    return any;
}

static void write_sample(struct writer *writer, const struct lg_node *node, const uint64_t *costs,
                         const lg_u32_vector *stack, Pprof__Label *thread)
{
    uint64_t values[LG_MAX_METRICS];
    for (size_t i = 0; i < count_sample_types(writer->profile); i++)
        values[i] = costs[get_sample_type(writer->profile, i).metric];
    const struct lg_accuracy_flag *accuracy =
        lg_find_accuracy_flag(writer->profile->functions.items[node->function].flags);
    Pprof__Label accuracy_label = accuracy ? make_label(writer, "mark", accuracy->name) : *thread;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_locations = stack->count;
    sample.locations = stack->items;
    sample.n_values = count_sample_types(writer->profile);
    sample.values = values;
    sample.n_labels = accuracy ? 2 : 1;
    sample.labels = (Pprof__Label *[]){thread, &accuracy_label};
    WRITE_ITEM(writer, samples, &sample);
}

static void write_samples(struct writer *writer)
{
    const struct lg_profile *profile = writer->profile;
    LG_AUTO_FREE struct caller_link *links = find_caller_links(profile);
    LG_AUTO_FREE Pprof__Label *threads = create_thread_labels(writer);
    lg_u32_vector stack = {};
    for (uint32_t id = 0; id < profile->nodes.count; id++) {
        const struct lg_node *node = &profile->nodes.items[id];
        uint64_t costs[LG_MAX_METRICS];
        lg_profile_read_costs(profile, id, costs);
        if (node->function == LG_NONE || !has_values(profile, costs))
            continue;
        stack.count = 0;
        if (node->kind != LG_NODE_LINE)
            LG_PUSH(&stack, node->function + 1);
        for (uint32_t current = id; links[current].location; current = links[current].parent)
            LG_PUSH(&stack, links[current].location);
        write_sample(writer, node, costs, &stack, &threads[node->thread]);
    }
    free(stack.items);
}

struct lg_error *lg_write_pprof(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(clear_writer)
    struct writer writer = {
        .profile = profile, .stream = stream, .names = lg_names_create(profile)};
    if (deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return lg_error_create("cannot start zlib: out of memory");
    intern_string(&writer, ""); /* pprof requires string 0 to be empty */
    write_run(&writer);
    write_mappings(&writer);
    write_locations(&writer);
    write_samples(&writer);
    LG_FOR_EACH (string, &writer.strings.strings)
        WRITE_ITEM(&writer, strings, *string);
    compress_batch(&writer, Z_FINISH);
    return nullptr;
}

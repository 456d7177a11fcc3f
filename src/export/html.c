/* SPDX-License-Identifier: BSD-2-Clause */
/* A self-contained HTML page: the files in page/, and the profile as JSON for the script. No string
 * from the profile is ever interpreted as markup. */
#include <string.h>

#include "formats.h"

static const unsigned char page_markup[] = {
#embed "page/page.html" suffix(, 0)
};

static const unsigned char page_style[] = {
#embed "page/page.css"
};

static const unsigned char page_script[] = {
#embed "page/model.js" suffix(, '\n', )
#embed "page/flame.js" suffix(, '\n', )
#embed "page/tables.js" suffix(, '\n', )
#embed "page/main.js" suffix(, '\n', )
#embed "page/traffic.js"
};

static void write_field(FILE *stream, const char *prefix, const char *string)
{
    fputs(prefix, stream);
    lg_write_json_string(stream, string);
}

/* The order must match model.js. */
static void write_costs(FILE *stream, const struct lg_flame *flame, const uint64_t *costs)
{
    lg_write_number(stream, ",", costs[LG_CALLS]);
    lg_write_number(stream, ",", costs[flame->metric->self]);
    lg_write_number(stream, ",", costs[flame->metric->self - 1]);
}

static void write_run(const struct lg_profile *profile, const struct lg_flame *flame, FILE *stream)
{
    const struct lg_run *run = &profile->run;
    write_field(stream, "{\"command\":", run->command);
    write_field(stream, ",\"metric\":", flame->metric->summary);
    lg_write_number(stream, ",\"unit\":", flame->metric->unit);
    lg_write_number(stream, ",\"pid\":", run->pid);
    lg_write_number(stream, ",\"startMs\":", run->start_unix_ns / LG_NS_PER_MS);
    lg_write_number(stream, ",\"durationNs\":", run->duration_ns);
    lg_write_number(stream, ",\"overheadNs\":", run->overhead_ns);
    lg_write_number(stream, ",\"threads\":", profile->threads.count);
    lg_write_number(stream, ",\"warnings\":", flame->remarks.warning_count);
    fputs(",\"remarks\":", stream);
    lg_write_json_remarks(stream, &flame->remarks);
}

/* Writes lg_accuracy_flags with the properties that the script formats values by. The last entry is
 * the terminating row, which stands for a function without an accuracy flag. */
static void write_accuracy_flags(FILE *stream)
{
    fputs(",\n\"accuracyFlags\":[", stream);
    for (const struct lg_accuracy_flag *accuracy = lg_accuracy_flags;; accuracy++) {
        uint32_t flag = accuracy->flag;
        write_field(stream, "{\"name\":", accuracy->name ? accuracy->name : "");
        lg_write_number(stream, ",\"flag\":", flag);
        lg_write_number(stream, ",\"skipped\":", flag == LG_FUNCTION_SKIPPED);
        lg_write_number(stream, ",\"sampled\":", flag == LG_FUNCTION_SAMPLED);
        lg_write_number(stream, ",\"callsMissing\":", lg_propagate_path_flags(0, flag) != 0);
        lg_write_number(stream, ",\"timed\":", lg_is_timed(flag));
        lg_write_number(stream, ",\"timeExact\":", lg_is_time_exact(flag));
        lg_write_number(stream, ",\"timeAccurate\":", lg_is_time_accurate(flag));
        fputs(accuracy->name ? "},\n" : "}]", stream);
        if (!accuracy->name)
            return;
    }
}

/* The root is function 0, so that adding 1 maps every function index, including LG_NONE. */
static void write_functions(const struct lg_profile *profile, const struct lg_flame *flame,
                            FILE *stream)
{
    LG_AUTO_FREE struct lg_costs *totals =
        lg_compute_function_totals(&(struct lg_scope){.profile = profile});
    fputs(",\n\"functions\":[[\"" LG_ROOT_NAME "\",\"\",\"\",0,0,0,\"\",0,0,0]", stream);
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct lg_function *function = &profile->functions.items[id];
        const struct lg_accuracy_flag *accuracy = lg_find_accuracy_flag(function->flags);
        write_field(stream, ",\n[", lg_names_get(flame->names, id));
        write_field(stream, ",", lg_get_base_name(profile->objects.items[function->object].path));
        write_field(stream, ",", function->file);
        lg_write_number(stream, ",", function->line);
        lg_write_number(stream, ",", accuracy ? accuracy->flag : 0);
        lg_write_number(stream, ",", lg_propagate_path_flags(0, function->flags));
        write_field(stream, ",", function->remark);
        write_costs(stream, flame, totals[id].costs);
        fputc(']', stream);
    }
    fputc(']', stream);
}

static void write_traffic(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(lg_job_status_clear) struct lg_job_status job = lg_compute_job_status(profile);
    lg_write_number(stream, ",\n\"ranks\":", job.world_size);
    fputs(",\"traffic\":[", stream);
    const char *separator = "";
    LG_FOR_EACH (route, &profile->job.traffic) {
        if (LG_MAX(route->sender, route->receiver) >= job.world_size)
            continue;
        lg_write_number(stream, separator, route->sender);
        lg_write_number(stream, ",", route->receiver);
        lg_write_number(stream, ",", route->messages);
        lg_write_number(stream, ",", route->bytes);
        separator = ",\n";
    }
    fputc(']', stream);
}

/* Flat arrays, which a browser parses many times faster than nested ones. */
static void write_graph(const struct lg_profile *profile, const struct lg_flame *flame,
                        FILE *stream)
{
    LG_AUTO(lg_edges) edges = lg_edges_create(&(struct lg_scope){.profile = profile}, false);
    fputs(",\n\"edges\":[", stream);
    LG_FOR_EACH (edge, edges) {
        lg_write_number(stream, edge == edges->items ? "" : ",\n", edge->caller + 1);
        lg_write_number(stream, ",", edge->callee + 1);
        write_costs(stream, flame, edge->costs);
    }
    fputs("],\n\"frames\":[", stream);
    for (uint32_t id = LG_TREE_ROOT; id != LG_NONE; id = lg_flame_get_next(flame, id, 1)) {
        const struct lg_context *context = &flame->contexts[id];
        lg_write_number(stream, id == LG_TREE_ROOT ? "" : ",\n", context->function + 1);
        lg_write_number(stream, ",", context->depth);
        lg_write_number(stream, ",", context->costs[LG_CALLS]);
        lg_write_number(stream, ",", flame->widths[id]);
    }
    fputs("]}", stream);
}

/* Writes `markup` up to the next placeholder. Returns the markup after the placeholder. */
static const char *write_until_placeholder(FILE *stream, const char *markup)
{
    static const char placeholder[] = "/* slot */";
    const char *found = strstr(markup, placeholder);
    fwrite(markup, 1, (size_t)(found - markup), stream);
    return found + strlen(placeholder);
}

struct lg_error *lg_write_html(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(lg_flame_clear)
    struct lg_flame flame = lg_flame_build(profile, profile->selected_metric);
    const char *markup = write_until_placeholder(stream, (const char *)page_markup);
    fwrite(page_style, 1, sizeof(page_style), stream);
    markup = write_until_placeholder(stream, markup);
    write_run(profile, &flame, stream);
    write_accuracy_flags(stream);
    write_functions(profile, &flame, stream);
    write_traffic(profile, stream);
    write_graph(profile, &flame, stream);
    markup = write_until_placeholder(stream, markup);
    fwrite(page_script, 1, sizeof(page_script), stream);
    fputs(markup, stream);
    return nullptr;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* speedscope's file format. The profile type is "evented", whose size is linear in the size of the
 * tree; the "sampled" type would repeat every stack in full. */
#include "formats.h"

static void write_frames(const struct lg_profile *profile, const struct lg_flame *flame,
                         FILE *stream)
{
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct lg_function *function = &profile->functions.items[id];
        const struct lg_accuracy_flag *accuracy = flame->metric->unit == LG_UNIT_SAMPLES
                                                      ? nullptr
                                                      : lg_find_accuracy_flag(function->flags);
        /* The viewer shows only the name and source location of a frame. */
        LG_AUTO_FREE char *name =
            accuracy ? lg_format_string("%s [%s]", lg_names_get(flame->names, id), accuracy->name)
                     : nullptr;
        fputs(id ? ",\n{\"name\":" : "\n{\"name\":", stream);
        lg_write_json_string(stream, name ? name : lg_names_get(flame->names, id));
        if (*function->file) {
            fputs(",\"file\":", stream);
            lg_write_json_string(stream, function->file);
            lg_write_number(stream, ",\"line\":", function->line);
        }
        fputc('}', stream);
    }
}

static void write_event(FILE *stream, const char *start, uint32_t function, uint64_t position)
{
    lg_write_number(stream, start, function);
    lg_write_number(stream, ",\"at\":", position);
    putc_unlocked('}', stream);
}

static void write_events(const struct lg_flame *flame, FILE *stream)
{
    uint32_t current = LG_TREE_ROOT;
    for (bool first = true;; first = false) {
        uint32_t next = lg_flame_get_next(flame, current, 1);
        uint32_t parent = next == LG_NONE ? LG_TREE_ROOT : flame->contexts[next].parent;
        for (; current != parent; current = flame->contexts[current].parent)
            write_event(stream, ",\n{\"type\":\"C\",\"frame\":", flame->contexts[current].function,
                        flame->starts[current] + flame->widths[current]);
        if (next == LG_NONE)
            return;
        fputs_unlocked(first ? "\n" : ",\n", stream);
        write_event(stream, "{\"type\":\"O\",\"frame\":", flame->contexts[next].function,
                    flame->starts[next]);
        current = next;
    }
}

struct lg_error *lg_write_speedscope(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(lg_flame_clear)
    struct lg_flame flame = lg_flame_build(profile, profile->selected_metric);
    bool has_losses = flame.remarks.warning_count;
    LG_AUTO_FREE char *title =
        lg_format_string("%s%s%s (%s; calls merged, not in time order)",
                         has_losses ? flame.remarks.lines.items[0] : "", has_losses ? " | " : "",
                         profile->run.command, flame.metric->summary);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"livegrind\",\n\"name\":",
          stream);
    lg_write_json_string(stream, title);
    fputs(",\n\"remarks\":", stream);
    lg_write_json_remarks(stream, &flame.remarks);
    fputs(",\n\"shared\":{\"frames\":[", stream);
    write_frames(profile, &flame, stream);
    enum lg_unit unit = flame.metric->unit;
    fprintf(stream, "]},\n\"profiles\":[{\"type\":\"evented\",\"unit\":\"%s\",\"name\":",
            unit == LG_UNIT_NS || unit == LG_UNIT_BYTES ? lg_units[unit].name : "none");
    lg_write_json_string(stream, title);
    lg_write_number(stream, ",\"startValue\":0,\"endValue\":", flame.widths[LG_TREE_ROOT]);
    fputs(",\"events\":[", stream);
    write_events(&flame, stream);
    fputs("]}]}\n", stream);
    return nullptr;
}

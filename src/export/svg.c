/* SPDX-License-Identifier: BSD-2-Clause */
/* A flame graph as an SVG image. It has no script, so it can be embedded anywhere. The costs of
 * each frame are in a tooltip. */
#include "formats.h"

#define WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define TITLE_HEIGHT 52
#define ROW_HEIGHT 17
/* Of the 12 px monospaced font. */
#define CHARACTER_WIDTH 7.25
#define MAX_FRAMES_PER_PIXEL 10
#define LINE_CHARACTERS ((size_t)(GRAPH_WIDTH / CHARACTER_WIDTH))

struct image {
    const struct lg_flame *flame;
    FILE *stream;
    uint64_t min_width;
    uint32_t depth;
};

static void write_truncated(FILE *stream, const char *string, size_t max_characters)
{
    static lg_escapes escapes = {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;"};
    bool fits = !string[lg_get_utf8_prefix_length(string, max_characters)];
    lg_write_escaped(stream, string, lg_get_utf8_prefix_length(string, max_characters - !fits),
                     escapes);
    fputs(fits ? "" : "…", stream);
}

static void write_line(FILE *stream, uint64_t y, const char *class, const char *string)
{
    fprintf(stream, "<text x=\"%d\" y=\"%ju\" class=\"%s\"><title>", MARGIN, (uintmax_t)y, class);
    write_truncated(stream, string, SIZE_MAX);
    fputs("</title>", stream);
    write_truncated(stream, string, LINE_CHARACTERS);
    fputs("</text>\n", stream);
}

static void write_frame(const struct image *image, uint32_t id)
{
    const struct lg_flame *flame = image->flame;
    const struct lg_context *context = &flame->contexts[id];
    FILE *stream = image->stream;
    const char *name = id == LG_TREE_ROOT ? "all" : lg_names_get(flame->names, context->function);
    uint32_t flags = flame->flags[id];
    double percent = lg_compute_percent(flame->widths[id], flame->widths[LG_TREE_ROOT]);
    double x = MARGIN + lg_compute_percent(flame->starts[id], flame->widths[LG_TREE_ROOT]) *
                            GRAPH_WIDTH / 100;
    double width = percent * GRAPH_WIDTH / 100;
    uintmax_t y = TITLE_HEIGHT + (uintmax_t)(image->depth - context->depth) * ROW_HEIGHT;

    fputs("<g><title>", stream);
    write_truncated(stream, name, SIZE_MAX);
    LG_AUTO_FREE char *calls =
        lg_is_sampled_kind(context->kind)
            ? lg_copy_string(context->kind == LG_NODE_INLINED ? "inlined" : "sampled")
            : lg_format_string("%s calls", lg_format_calls(context->costs[LG_CALLS], flags).chars);
    LG_AUTO_FREE char *details = lg_format_string(
        " (%s, %.2f%%, %s%s)", lg_format_cost(flame->metric->unit, flame->widths[id], flags).chars,
        percent, calls, context->kind == LG_NODE_CONTEXT_LOST ? ", context lost" : "");
    write_truncated(stream, details, SIZE_MAX);
    /* Exact frames get a warm colour from the hash of their name, and inexact frames a blue one. */
    uint32_t hash = lg_hash_string(name);
    bool exact = flame->metric->unit == LG_UNIT_SAMPLES ||
                 (lg_is_time_exact(flags) && context->kind != LG_NODE_CONTEXT_LOST);
    fprintf(stream,
            "</title><rect x=\"%.2f\" y=\"%ju\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
            "fill=\"#%02x%02x%02x\"/>",
            x, y, width, ROW_HEIGHT - 1, exact ? 240 + hash % 16 : 150, 130 + hash / 16 % 90,
            exact ? 70 + hash / 4096 % 40 : 250);
    if (width > 4 * CHARACTER_WIDTH) {
        fprintf(stream, "<text x=\"%.2f\" y=\"%ju\">", x + 3, y + 12);
        write_truncated(stream, name, (size_t)((width - 5) / CHARACTER_WIDTH));
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

struct lg_error *lg_write_svg(const struct lg_profile *profile, FILE *stream)
{
    LG_CLEANUP(lg_flame_clear)
    struct lg_flame flame = lg_flame_build(profile, profile->selected_metric);
    uint64_t root_total = flame.widths[LG_TREE_ROOT];
    struct image image = {&flame, stream, root_total / GRAPH_WIDTH / MAX_FRAMES_PER_PIXEL + 1, 0};
    for (uint32_t id = LG_TREE_ROOT; id != LG_NONE;
         id = lg_flame_get_next(&flame, id, image.min_width))
        image.depth = LG_MAX(image.depth, flame.contexts[id].depth);
    uint64_t y = TITLE_HEIGHT + ((uint64_t)image.depth + 1) * ROW_HEIGHT;
    uintmax_t height = y + ((uint64_t)flame.remarks.lines.count + 1) * ROW_HEIGHT;

    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%ju\" "
            "viewBox=\"0 0 %d %ju\" font-family=\"monospace\" font-size=\"12\">\n"
            "<style>.title{font-weight:bold} .note{fill:#667} .warning{fill:#b3261e} "
            "g:hover rect{stroke:#000}</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    write_line(stream, 22, "title", profile->run.command);
    LG_AUTO_FREE char *summary =
        lg_format_string("%s: %s in %s traced calls", flame.metric->summary,
                         lg_format_cost(flame.metric->unit, root_total, 0).chars,
                         lg_format_count(flame.contexts[LG_TREE_ROOT].costs[LG_CALLS]).chars);
    write_line(stream, 22 + ROW_HEIGHT, "note", summary);
    for (uint32_t id = LG_TREE_ROOT; id != LG_NONE;
         id = lg_flame_get_next(&flame, id, image.min_width))
        write_frame(&image, id);
    for (uint32_t i = 0; i < flame.remarks.lines.count; i++)
        write_line(stream, y += ROW_HEIGHT, i < flame.remarks.warning_count ? "warning" : "note",
                   flame.remarks.lines.items[i]);
    fputs("</svg>\n", stream);
    return nullptr;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* The `write` callbacks of lg_export_formats, and their shared helpers. */
#pragma once

#include "analysis.h"
#include "export.h"
#include "table.h"

struct lg_error *lg_write_callgrind(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_pprof(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_folded(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_speedscope(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_perfetto(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_dot(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_svg(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_html(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_profgen(const struct lg_profile *profile, FILE *stream);
struct lg_error *lg_write_fdata(const struct lg_profile *profile, FILE *stream);

/* Strings. Those of a profile are printable UTF-8, so only the metacharacters of the output syntax
 * need escaping. */

/* By ASCII character: its replacement, or NULL to keep it. */
typedef const char *const lg_escapes[128];

void lg_write_escaped(FILE *stream, const char *string, size_t length, lg_escapes escapes);
/* Writes a quoted JSON string that is also safe in an HTML script element. */
void lg_write_json_string(FILE *stream, const char *string);
/* Writes `prefix` and then `number` in decimal. For hot loops, which printf would make three times
 * slower. */
void lg_write_number(FILE *stream, const char *prefix, uint64_t number);
/* Returns the length in bytes of the first `characters` characters of `string`, or its whole length
 * if it has fewer. */
size_t lg_get_utf8_prefix_length(const char *string, size_t characters);

/* Remarks: every inaccuracy of a profile, as lines of the form "Topic: text". */

/* Every profile has this remark. */
#define LG_OVERHEAD_TOPIC "Overhead"

struct lg_remarks {
    LG_VECTOR(char *) lines;
    uint32_t warning_count; /* leading lines that report losses; the rest are informational */
};

/* The caller releases the result with lg_remarks_clear. */
struct lg_remarks lg_remarks_collect(const struct lg_profile *profile,
                                     const struct lg_names *names);
void lg_remarks_clear(struct lg_remarks *remarks);
/* Writes the lines as a JSON array of strings. */
void lg_write_json_remarks(FILE *stream, const struct lg_remarks *remarks);

/* Flame graph layout: the top-down tree with a width and offset for each context. Siblings are in
 * descending order of cost. */

struct lg_flame {
    const struct lg_metric_info *metric; /* inclusive; the widths are in its unit */
    struct lg_names *names;
    struct lg_remarks remarks;
    struct lg_tree *tree;
    const struct lg_context *contexts;
    uint64_t *widths, *starts; /* by context */
    uint32_t *flags;           /* by context: the result of lg_propagate_path_flags */
};

/* `metric` is an inclusive metric. The caller releases the result with lg_flame_clear. */
struct lg_flame lg_flame_build(const struct lg_profile *profile, enum lg_metric metric);
void lg_flame_clear(struct lg_flame *flame);
/* Returns the next context in depth-first order whose width is at least `min_width`, or LG_NONE. */
uint32_t lg_flame_get_next(const struct lg_flame *flame, uint32_t context, uint64_t min_width);

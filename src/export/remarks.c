/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "formats.h"

static constexpr uint32_t MAX_LISTED_NAMES = 12;
static constexpr uint32_t MAX_NAME_CHARACTERS = 60;

/* Adds a line that lists the functions whose most severe flag is `accuracy`, if there are any.
 * Unless the flag is a loss, functions without calls are not listed. */
static void add_accuracy_remark(struct lg_remarks *remarks, const struct lg_profile *profile,
                                const struct lg_names *names, const struct lg_costs *totals,
                                const struct lg_accuracy_flag *accuracy)
{
    LG_AUTO_FREE char *list = lg_copy_string("");
    uint32_t count = 0;
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        if (lg_find_accuracy_flag(profile->functions.items[id].flags) != accuracy ||
            (!accuracy->is_loss && !totals[id].costs[LG_CALLS]) || ++count > MAX_LISTED_NAMES)
            continue;
        const char *name = lg_names_get(names, id);
        size_t length = lg_get_utf8_prefix_length(name, MAX_NAME_CHARACTERS);
        LG_AUTO_FREE char *previous_list = list;
        list = lg_format_string("%s%s%.*s%s", previous_list, count > 1 ? ", " : "", (int)length,
                                name, name[length] ? "..." : "");
    }
    LG_AUTO_FREE char *more =
        count > MAX_LISTED_NAMES
            ? lg_format_string(" and %s more", lg_format_count(count - MAX_LISTED_NAMES).chars)
            : nullptr;
    if (count)
        LG_PUSH(&remarks->lines, lg_format_string("Marked %s: %s%s (%s)", accuracy->name, list,
                                                  more ? more : "", accuracy->meaning));
}

struct lg_remarks lg_remarks_collect(const struct lg_profile *profile, const struct lg_names *names)
{
    struct lg_remarks remarks = {};
    if (!profile->run.complete)
        LG_PUSH(&remarks.lines,
                lg_copy_string("Unfinished: the run was still going, or was killed"));
    LG_CLEANUP(lg_job_status_clear) struct lg_job_status job = lg_compute_job_status(profile);
    LG_AUTO_FREE char *warning = lg_format_job_warning(&job);
    if (*warning)
        LG_PUSH(&remarks.lines, LG_MOVE(warning));
    LG_FOR_EACH (loss, &profile->losses)
        LG_PUSH(&remarks.lines,
                lg_format_string("Loss %s: %s (%s)", loss->name, lg_format_count(loss->count).chars,
                                 loss->explanation));
    LG_AUTO_FREE struct lg_costs *totals =
        lg_compute_function_totals(&(struct lg_scope){.profile = profile});
    uint32_t inexact_blocks = 0;
    LG_FOR_EACH (block, &profile->block_profile.blocks)
        inexact_blocks += block->inexact;
    if (inexact_blocks)
        LG_PUSH(
            &remarks.lines,
            lg_format_string(
                "Inexact blocks: %s (their counts are lower bounds; the blocks view marks them)",
                lg_format_count(inexact_blocks).chars));
    for (const struct lg_accuracy_flag *accuracy = lg_accuracy_flags; accuracy->name; accuracy++) {
        add_accuracy_remark(&remarks, profile, names, totals, accuracy);
        if (accuracy->is_loss)
            remarks.warning_count = remarks.lines.count;
    }
    enum lg_metric samples = lg_profile_find_samples_metric(profile);
    if (samples != LG_NONE) {
        LG_AUTO_FREE char *string = lg_format_sample_summary(
            lg_compute_root_totals(&(struct lg_scope){.profile = profile}).costs[samples],
            &profile->run);
        LG_PUSH(&remarks.lines,
                lg_format_string("Samples: %s; all figures in samples are estimates", string));
    }
    LG_PUSH(
        &remarks.lines,
        lg_format_string(LG_OVERHEAD_TOPIC
                         ": the probes cost an estimated %s in a run of %s; times are net of it",
                         lg_format_duration(profile->run.overhead_ns).chars,
                         lg_format_duration(profile->run.duration_ns).chars));
    return remarks;
}

void lg_remarks_clear(struct lg_remarks *remarks)
{
    LG_FOR_EACH (line, &remarks->lines)
        free(*line);
    free(remarks->lines.items);
}

void lg_write_json_remarks(FILE *stream, const struct lg_remarks *remarks)
{
    fputc('[', stream);
    LG_FOR_EACH (line, &remarks->lines) {
        fputs(line == remarks->lines.items ? "" : ",\n", stream);
        lg_write_json_string(stream, *line);
    }
    fputc(']', stream);
}

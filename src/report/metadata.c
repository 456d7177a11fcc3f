/* SPDX-License-Identifier: BSD-2-Clause */
#include <inttypes.h>
#include <time.h>

#include "metadata.h"

/* Returns a string such as "./app in.txt (pid 12 on host), 1.50 s from 2027-01-02 13:00:00". */
static char *format_run(const struct lg_run *run)
{
    time_t seconds = (time_t)(run->start_unix_ns / LG_NS_PER_S);
    struct tm local = {};
    char start[32];
    localtime_r(&seconds, &local);
    strftime(start, sizeof(start), "%F %T", &local);
    LG_AUTO_FREE char *origin = run->runs > 1 ? lg_format_string("%" PRIu32 " runs", run->runs)
                                              : lg_format_string("pid %" PRIu32, run->pid);
    return lg_format_string("%s (%s on %s), %s from %s", run->command, origin, run->host,
                            lg_format_duration(run->duration_ns).chars, start);
}

static void add_sample_metadata(const struct lg_view_builder *builder)
{
    if (builder->samples_metric == LG_NONE)
        return;
    uint64_t samples = builder->totals.costs[builder->samples_metric];
    const struct lg_run *run = &builder->profile->run;
    lg_table_add_property(builder->table, "samples", LG_CELL_COUNT, (union lg_cell){samples});
    lg_table_add_property(builder->table, "sample_hz", LG_CELL_COUNT,
                          (union lg_cell){run->sample_hz});
    lg_table_add_property(builder->table, "probe_samples", LG_CELL_COUNT,
                          (union lg_cell){run->probe_samples});
    LG_AUTO_FREE char *title = lg_format_sample_summary(samples, run);
    lg_table_add_title(builder->table, title);
}

void lg_add_run_metadata(const struct lg_view_builder *builder, const char *view)
{
    const struct lg_run *run = &builder->profile->run;
    const uint64_t *totals = builder->totals.costs;
    struct lg_table *table = builder->table;
    const struct lg_table_property properties[] = {
        {{"view", nullptr, LG_CELL_STRING}, {.string = view}},
        {{"command", nullptr, LG_CELL_STRING}, {.string = run->command}},
        {{"host", nullptr, LG_CELL_STRING}, {.string = run->host}},
        {{"pid", nullptr, LG_CELL_ID}, {run->pid}},
        {{"runs", nullptr, LG_CELL_COUNT}, {run->runs}},
        {{"complete", nullptr, LG_CELL_BOOL}, {run->complete}},
        {{"start_unix_ns", nullptr, LG_CELL_TIME_OF_DAY}, {run->start_unix_ns}},
        {{"duration_ns", nullptr, LG_CELL_DURATION}, {run->duration_ns}},
        {{"overhead_ns", nullptr, LG_CELL_DURATION}, {run->overhead_ns}},
        {{"probe_hits", nullptr, LG_CELL_COUNT}, {run->probe_hits}},
        {{"stepped_hits", nullptr, LG_CELL_COUNT}, {run->stepped_hits}},
        {{"calls", nullptr, LG_CELL_COUNT}, {totals[LG_CALLS]}},
        {{"total_ns", nullptr, LG_CELL_DURATION}, {totals[LG_TOTAL_NS]}},
    };
    for (size_t i = 0; i < LG_ARRAY_SIZE(properties); i++)
        LG_PUSH(&table->properties, properties[i]);
    LG_FOR_EACH (loss, &builder->profile->losses)
        LG_PUSH(&table->losses, *loss);
    LG_AUTO_FREE char *run_line = format_run(run);
    LG_AUTO_FREE char *totals_line = lg_format_string(
        "%s calls took %s, after subtracting %s of probe cost",
        lg_format_count(totals[LG_CALLS]).chars, lg_format_duration(totals[LG_TOTAL_NS]).chars,
        lg_format_duration(totals[LG_RAW_TOTAL_NS] -
                           LG_MIN(totals[LG_RAW_TOTAL_NS], totals[LG_TOTAL_NS]))
            .chars);
    lg_table_add_title(table, run_line);
    if (builder->samples_metric == LG_NONE || lg_has_costs(totals, LG_BASE_METRIC_COUNT))
        lg_table_add_title(table, totals_line);
    add_sample_metadata(builder);
    if (!run->complete)
        lg_table_add_note(table, "This is a checkpoint: the run was still going, or was killed.");
}

void lg_add_diff_metadata(struct lg_table *table, const char *prefix,
                          const struct lg_profile *profile)
{
    LG_FOR_EACH (loss, &profile->losses) {
        LG_AUTO_FREE char *name = lg_format_string("%s_%s", prefix, loss->name);
        LG_PUSH(&table->losses,
                (struct lg_loss){lg_table_intern(table, name), loss->explanation, loss->count});
    }
    LG_AUTO_FREE char *run = format_run(&profile->run);
    LG_AUTO_FREE char *title =
        lg_format_string("%s: %s%s", prefix, run, profile->run.complete ? "" : ", unfinished");
    lg_table_add_title(table, title);
}

void lg_add_job_metadata(const struct lg_view_builder *builder)
{
    LG_CLEANUP(lg_job_status_clear)
    struct lg_job_status status = lg_compute_job_status(builder->profile);
    struct lg_table *table = builder->table;
    if (!status.world_size)
        return;
    lg_table_add_property(table, "world_size", LG_CELL_COUNT, (union lg_cell){status.world_size});
    const char *names[] = {"missing_ranks", "dead_ranks", "running_ranks"};
    const struct lg_rank_set *sets[] = {&status.missing, &status.dead, &status.running};
    for (size_t i = 0; i < LG_ARRAY_SIZE(sets); i++)
        lg_table_add_property(table, names[i], LG_CELL_STRING,
                              (union lg_cell){.string = lg_table_intern(table, sets[i]->ranges)});
    if (status.missing.count)
        LG_PUSH(&table->losses,
                (struct lg_loss){"missing_ranks", "the job had these too; merge all its profiles",
                                 status.missing.count});
    if (status.dead.count)
        LG_PUSH(&table->losses, (struct lg_loss){"dead_ranks", "these are counted up to their end",
                                                 status.dead.count});
    LG_AUTO_FREE char *warning = lg_format_job_warning(&status);
    if (*warning)
        lg_table_add_note(table, warning);
}

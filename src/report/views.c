/* SPDX-License-Identifier: BSD-2-Clause */
/* The list of views, and the option checks and setup that are common to all of them. */
#include "views.h"

#include <inttypes.h>
#include <string.h>

#include "function_match.h"
#include "metadata.h"

#define SCOPE_OPTIONS "--pid --thread --rank "

const struct lg_report_view lg_report_views[] = {
    {"flat", "each function's calls, total time and self time",
     SCOPE_OPTIONS "--function --frame --group --all ", lg_build_flat_view},
    {"edges", "the calls and time of each caller and callee pair",
     SCOPE_OPTIONS "--function --frame ", lg_build_edges_view},
    {"tree", "the calling contexts, from the outermost call down",
     SCOPE_OPTIONS "--function --frame --depth ", lg_build_tree_view},
    {"callers", "each function's cost, divided among its callers",
     SCOPE_OPTIONS "--function --frame --depth ", lg_build_callers_view},
    {"lines", "the self samples of each source line", SCOPE_OPTIONS "--function ",
     lg_build_lines_view},
    {"stats", "the distribution of each function's durations", "--function ", lg_build_stats_view},
    {"slow", "the slowest calls, with their time of day and path", "--function ",
     lg_build_slow_view},
    {"trace", "the calls that --trace recorded, in order", SCOPE_OPTIONS "--function --depth ",
     lg_build_trace_view},
    {"threads", "the cost of each thread or process", SCOPE_OPTIONS "--group ",
     lg_build_threads_view},
    {"ranks", "each function's cost, compared across ranks or threads",
     SCOPE_OPTIONS "--function --group --metric ", lg_build_ranks_view},
    {"mpi", "MPI's calls, bytes and bandwidth", SCOPE_OPTIONS "--function --group ",
     lg_build_mpi_view},
    {"traffic", "the messages from each rank to each other", "--rank ", lg_build_traffic_view},
    {"waits", "each rank's time in barriers and collectives", "--rank ", lg_build_waits_view},
    {"omp", "each thread's work and wait in OpenMP's regions", "--pid --rank --function ",
     lg_build_omp_view},
    {"summary", "the run's time by category, group and region", "--pid --rank --label ",
     lg_build_summary_view},
    {"blocks", "the hottest blocks, and those that never ran", "--function --all ",
     lg_build_blocks_view},
    {"branches", "how often each jump was taken", "--function ", lg_build_branches_view},
    {"loops", "each loop's entries and trips", "--function ", lg_build_loops_view},
    {"source", "source lines with their counts", "--function ", lg_build_source_view},
    {"asm", "instructions with their counts", "--function ", lg_build_instructions_view},
    {"paths", "the most frequent acyclic paths", "--function ", lg_build_paths_view},
    {"values", "the most frequent values and call targets", "--function ", lg_build_values_view},
    {"spread", "a histogram of those values", "--function ", lg_build_spread_view},
    {"order", "the blocks that --trace recorded, in order", "--function --thread ",
     lg_build_order_view},
    {nullptr, nullptr, nullptr, nullptr},
};

static struct lg_error *find_view(const char *name, const struct lg_report_view **view)
{
    for (*view = lg_report_views; (*view)->name; ++*view)
        if (!name || strcmp(name, (*view)->name) == 0)
            return nullptr;
    struct lg_error *error =
        lg_error_set_hint(lg_error_create_usage("there is no view '%s'", name), "choose from:");
    for (const struct lg_report_view *candidate = lg_report_views; candidate->name; candidate++)
        error = lg_error_set_hint(error, "%s %s", error->hint, candidate->name);
    return error;
}

static struct lg_error *check_option(const struct lg_report_view *view, bool is_given,
                                     const char *option)
{
    LG_AUTO_FREE char *word = lg_format_string("%s ", option);
    if (!is_given || strstr(view->options, word))
        return nullptr;
    struct lg_error *error =
        lg_error_set_hint(lg_error_create_usage("the %s view does not take %s", view->name, option),
                          "these views take it:");
    for (const struct lg_report_view *other = lg_report_views; other->name; other++)
        if (strstr(other->options, word))
            error = lg_error_set_hint(error, "%s %s", error->hint, other->name);
    return error;
}

static struct lg_error *check_options(const struct lg_report_view *view,
                                      const struct lg_view_options *options)
{
    LG_TRY(check_option(view, options->pid, "--pid"));
    LG_TRY(check_option(view, options->tid, "--thread"));
    LG_TRY(check_option(view, options->filter_by_rank, "--rank"));
    LG_TRY(check_option(view, options->metric, "--metric"));
    LG_TRY(check_option(view, options->label_count, "--label"));
    LG_TRY(check_option(view, options->function_count, "--function"));
    LG_TRY(check_option(view, options->frame, "--frame"));
    LG_TRY(check_option(view, options->group, "--group"));
    LG_TRY(check_option(view, options->depth, "--depth"));
    return check_option(view, options->status_mask, "--all");
}

static struct lg_error *check_scope(const struct lg_scope *scope)
{
    if (scope->filter_by_rank && !lg_profile_find_rank(scope->profile, scope->rank))
        return lg_error_set_hint(
            lg_error_create_usage("the profile has no rank %" PRIu32, scope->rank),
            "--view waits lists them");
    if (!scope->pid && !scope->tid)
        return nullptr;
    for (uint32_t thread = 0; thread < scope->profile->threads.count; thread++)
        if (lg_scope_has_thread(scope, thread))
            return nullptr;
    return lg_error_set_hint(lg_error_create_usage("the profile has no %s %" PRIu32,
                                                   scope->tid ? "thread" : "process",
                                                   scope->tid ? scope->tid : scope->pid),
                             "--view threads lists them");
}

static bool matches_pattern(const struct lg_view_builder *builder, uint32_t function,
                            const char *pattern)
{
    return strcmp(builder->labels[function], pattern) == 0 ||
           (!builder->options->match_unique_names &&
            lg_function_matches(&builder->profile->functions.items[function], pattern));
}

static struct lg_error *select_functions(const struct lg_view_builder *builder, bool *selected)
{
    const struct lg_view_options *options = builder->options;
    uint32_t function_count = builder->profile->functions.count;
    for (uint32_t function = 0; function < function_count; function++)
        selected[function] = !options->function_count;
    for (uint32_t i = 0; i < options->function_count; i++) {
        bool has_match = false;
        for (uint32_t function = 0; function < function_count; function++)
            if (matches_pattern(builder, function, options->functions[i]))
                has_match = selected[function] = true;
        if (!has_match)
            return lg_create_unmatched_pattern_error(options->functions[i]);
    }
    return nullptr;
}

static struct lg_error *count_frames(struct lg_view_builder *builder, const char *pattern)
{
    LG_AUTO_FREE struct lg_costs *totals = lg_compute_function_totals(&builder->scope);
    uint32_t found = LG_NONE, other = LG_NONE;
    for (uint32_t function = 0; function < builder->profile->functions.count; function++) {
        if (!totals[function].costs[LG_CALLS] || !matches_pattern(builder, function, pattern))
            continue;
        other = found;
        found = function;
        /* An exact name takes precedence, because it can also be a glob that matches other
         * functions, as "parse(char*)" does. */
        if (strcmp(builder->labels[function], pattern) == 0) {
            other = LG_NONE;
            break;
        }
    }
    if (other != LG_NONE)
        return lg_error_set_hint(
            lg_error_create_usage("--frame %s matches more than one function", pattern),
            "use a unique name, such as '%s' or '%s'", builder->labels[other],
            builder->labels[found]);
    if (found == LG_NONE)
        return lg_error_set_hint(
            lg_error_create_usage("--frame %s matches no function that was called", pattern),
            "name a function of the flat view");
    builder->frame_count = totals[found].costs[LG_CALLS];
    bool exact = lg_is_count_exact(builder->profile->functions.items[found].flags);
    LG_AUTO_FREE char *note =
        lg_format_string("Frames: %s calls of %s.%s", lg_format_count(builder->frame_count).chars,
                         builder->labels[found],
                         exact ? "" : " Some were missed, so figures per frame may be too high.");
    lg_table_add_note(builder->table, note);
    lg_table_add_property(builder->table, "frames", LG_CELL_COUNT,
                          (union lg_cell){builder->frame_count});
    return nullptr;
}

static const char **create_labels(const struct lg_profile *profile, struct lg_table *table)
{
    LG_AUTO(lg_names) names = lg_names_create(profile);
    const char **labels = LG_NEW(const char *, profile->functions.count);
    for (uint32_t function = 0; function < profile->functions.count; function++) {
        const char *name = profile->functions.items[function].name;
        const char *label = lg_names_get(names, function);
        labels[function] = strcmp(label, name) == 0 ? name : lg_table_intern(table, label);
    }
    return labels;
}

struct lg_error *lg_report_create(const char *name, const struct lg_profile *profile,
                                  const struct lg_view_options *options, struct lg_table **table)
{
    const struct lg_report_view *view;
    struct lg_scope scope = {.profile = profile,
                             .pid = options->pid,
                             .tid = options->tid,
                             .filter_by_rank = options->filter_by_rank,
                             .rank = options->rank};
    LG_TRY(find_view(name, &view));
    LG_TRY(check_options(view, options));
    LG_TRY(check_scope(&scope));
    LG_AUTO(lg_table) created = lg_table_create(nullptr, 0);
    LG_AUTO_FREE const char **labels = create_labels(profile, created);
    LG_AUTO_FREE bool *selected = LG_NEW(bool, profile->functions.count);
    struct lg_view_builder builder = {
        .profile = profile,
        .options = options,
        .scope = scope,
        .totals = lg_compute_root_totals(&scope),
        .samples_metric = lg_profile_find_samples_metric(profile),
        .labels = labels,
        .selected = selected,
        .table = created,
    };
    lg_add_run_metadata(&builder, view->name);
    lg_add_job_metadata(&builder);
    LG_TRY(select_functions(&builder, selected));
    if (options->frame)
        LG_TRY(count_frames(&builder, options->frame));
    LG_TRY(view->build(&builder));
    LG_TRY(lg_apply_sort_and_limit(created, options, builder.default_sort, builder.filtered_count));
    *table = LG_MOVE(created);
    return nullptr;
}

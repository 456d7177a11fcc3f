/* SPDX-License-Identifier: BSD-2-Clause */
/* Compares the functions of two profiles. A rebuild changes addresses and may rename files, so
 * functions are matched by name only. */
#include "diff.h"
#include "function_match.h"
#include "metadata.h"

#include <stdlib.h>
#include <string.h>

/* Below this percentage of the run, a function's costs other than calls are too noisy to count as a
 * regression. */
static constexpr double MIN_CHECKED_PERCENT = 1;

struct function_pair {
    const char *name;
    bool selected;
    bool present[SIDE_COUNT];
    uint32_t flags[SIDE_COUNT];
    uint64_t self_samples[SIDE_COUNT];
    double sample_percent;       /* its inclusive share of the samples: the maximum of both sides */
    uint64_t *costs[SIDE_COUNT]; /* indexed by the metrics of that side's profile */
};

/* A metric that the limit applies to. */
struct checked_metric {
    const struct lg_metric_info *info;
    enum lg_metric metric[SIDE_COUNT], self_metric[SIDE_COUNT];
    uint64_t run_costs[SIDE_COUNT];
    /* Sums of self costs. `one_sided_costs` covers the functions with a cost in only one profile;
     * its two sides cancel out if a function was renamed. */
    uint64_t comparable_costs[SIDE_COUNT], one_sided_costs[SIDE_COUNT];
};

struct diff {
    const struct lg_view_options *options;
    struct lg_diff_limit limit;
    struct lg_table *table;
    struct lg_string_pool names;
    LG_VECTOR(struct function_pair) pairs; /* indexed by the id in `names` */
    struct lg_cost_pool pool;
    uint32_t metric_count[SIDE_COUNT];
    enum lg_metric shared[LG_MAX_METRICS]
                         [SIDE_COUNT]; /* the non-base metrics that both profiles have */
    uint32_t shared_count;
    struct lg_costs totals[SIDE_COUNT];
    LG_VECTOR(struct checked_metric) checked_metrics;
    bool *matched_patterns; /* by index into the options' `functions` */
    uint32_t regression_count, unchecked_count, filtered_count;
};

static const struct lg_column columns[] = {
    {"function", nullptr, LG_CELL_STRING},
    {"old_calls", nullptr, LG_CELL_CALLS},
    {"new_calls", "calls", LG_CELL_CALLS},
    {"calls_change", "change", LG_CELL_COUNT_CHANGE},
    {"calls_change_percent", "%", LG_CELL_PERCENT_CHANGE},
    {"old_total_ns", nullptr, LG_CELL_TIME},
    {"new_total_ns", "total", LG_CELL_TIME},
    {"total_change_ns", "change", LG_CELL_DURATION_CHANGE},
    {"total_change_percent", "%", LG_CELL_PERCENT_CHANGE},
    {"old_self_ns", nullptr, LG_CELL_TIME},
    {"new_self_ns", nullptr, LG_CELL_TIME},
    {"self_change_ns", "self change", LG_CELL_DURATION_CHANGE},
    {"self_change_percent", nullptr, LG_CELL_PERCENT_CHANGE},
};

static const struct lg_column last_columns[] = {
    {"exact", nullptr, LG_CELL_BOOL},      {"time_exact", nullptr, LG_CELL_BOOL},
    {"regressed", nullptr, LG_CELL_BOOL},  {"status", "status", LG_CELL_STRING},
    {nullptr, "function", LG_CELL_STRING},
};

/* Compiler-generated clones differ between builds and never call each other, so they are merged
 * with their original. The caller frees the result. */
static char *strip_clone_suffix(const char *name)
{
    static const char *const suffixes[] = {".isra.", ".constprop.", ".lto_priv.", ".llvm."};
    static const char demangled_prefix[] = " [clone ";
    char *stripped = lg_copy_string(name);
    for (size_t i = 0; i < LG_ARRAY_SIZE(suffixes); i++) {
        char *suffix = strstr(stripped, suffixes[i]);
        if (suffix && !strstr(suffix, ".part."))
            *suffix = '\0';
    }
    size_t length = strlen(stripped), prefix_length = strlen(demangled_prefix);
    if (length > prefix_length && strcmp(stripped + length - prefix_length, demangled_prefix) == 0)
        stripped[length - prefix_length] = '\0';
    return stripped;
}

static void add_metric_column(struct lg_table *table, const char *prefix, const char *suffix,
                              struct lg_column column)
{
    LG_AUTO_FREE char *name = lg_format_string("%s%s%s", prefix, column.name, suffix);
    column.name = lg_table_intern(table, name);
    LG_PUSH(&table->columns, column);
}

static void add_columns(struct diff *diff, const struct lg_profile *old,
                        const struct lg_profile *new)
{
    struct lg_table *table = diff->table;
    for (enum lg_metric metric = LG_BASE_METRIC_COUNT; metric < new->metrics.count; metric++) {
        const struct lg_metric_info *info = &new->metrics.items[metric];
        enum lg_metric old_metric = lg_profile_find_metric(old, info->name);
        if (old_metric == LG_NONE)
            continue;
        diff->shared[diff->shared_count][OLD] = old_metric;
        diff->shared[diff->shared_count++][NEW] = metric;
        const struct lg_unit_info *unit = &lg_units[info->unit];
        const char *heading = info->inclusive ? info->heading : nullptr;
        add_metric_column(table, "old_", "", (struct lg_column){info->name, nullptr, unit->cell});
        add_metric_column(table, "new_", "", (struct lg_column){info->name, heading, unit->cell});
        add_metric_column(
            table, "", "_change",
            (struct lg_column){info->name, heading ? "change" : nullptr, unit->change_cell});
    }
    if (old->metrics.count + new->metrics.count != 2 * (LG_BASE_METRIC_COUNT + diff->shared_count))
        lg_table_add_note(table, "What only one of the runs recorded is left out.");
    for (size_t i = 0; i < LG_ARRAY_SIZE(last_columns); i++)
        LG_PUSH(&table->columns, last_columns[i]);
}

static void add_pair(struct diff *diff, const char *name)
{
    struct function_pair pair = {.name = lg_table_intern(diff->table, name)};
    for (enum side side = OLD; side < SIDE_COUNT; side++)
        pair.costs[side] = lg_cost_pool_add(&diff->pool, nullptr, diff->metric_count[side]);
    LG_PUSH(&diff->pairs, pair);
}

static void add_side(struct diff *diff, enum side side, const struct lg_profile *profile)
{
    struct lg_scope scope = {.profile = profile};
    LG_AUTO_FREE struct lg_costs *totals = lg_compute_function_totals(&scope);
    diff->totals[side] = lg_compute_root_totals(&scope);
    enum lg_metric samples = lg_profile_find_samples_metric(profile);
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct lg_function *function = &profile->functions.items[id];
        if (!function->flags)
            continue;
        LG_AUTO_FREE char *name = strip_clone_suffix(function->name);
        uint32_t index = lg_string_pool_intern_id(&diff->names, name);
        if (index == diff->pairs.count)
            add_pair(diff, name);
        struct function_pair *pair = &diff->pairs.items[index];
        pair->selected |= !diff->options->function_count;
        for (uint32_t i = 0; i < diff->options->function_count; i++) {
            const char *pattern = diff->options->functions[i];
            if (!strcmp(name, pattern) || lg_function_matches(function, pattern))
                pair->selected = diff->matched_patterns[i] = true;
        }
        pair->present[side] = true;
        if (lg_has_costs(totals[id].costs, diff->metric_count[side]) ||
            !lg_is_count_exact(function->flags))
            pair->flags[side] |= function->flags;
        lg_add_costs(pair->costs[side], totals[id].costs, diff->metric_count[side]);
        if (samples == LG_NONE)
            continue;
        pair->self_samples[side] = pair->costs[side][samples + 1];
        pair->sample_percent =
            fmax(pair->sample_percent,
                 lg_compute_percent(pair->costs[side][samples], diff->totals[side].costs[samples]));
    }
    lg_add_diff_metadata(diff->table, side == OLD ? "old" : "new", profile);
}

static bool is_cost_exact(const struct checked_metric *checked, uint32_t flags)
{
    enum lg_unit unit = checked->info->unit;
    return unit == LG_UNIT_SAMPLES ||
           (unit == LG_UNIT_CALLS ? lg_is_count_exact(flags) : lg_is_time_exact(flags));
}

static struct lg_error *find_checked_metric(const struct lg_profile *profile, enum side side,
                                            const char *name, enum lg_metric *metric)
{
    LG_AUTO_FREE char *known_names = lg_copy_string("time");
    const char *full_name = strcmp(name, "time") == 0 ? "total_ns" : name;
    for (*metric = 0; *metric < profile->metrics.count; ++*metric) {
        const struct lg_metric_info *info = &profile->metrics.items[*metric];
        if (!strcmp(full_name, info->name) || (info->heading && !strcmp(name, info->heading)))
            return nullptr;
        LG_AUTO_FREE char *previous_names = known_names;
        known_names = lg_format_string("%s %s", previous_names, info->name);
    }
    return lg_error_set_hint(
        lg_error_create_usage("the %s profile has no metric '%s' for --fail-on",
                              side == OLD ? "old" : "new", name),
        "record it with -e, or choose from: %s", known_names);
}

static struct lg_error *add_checked_metric(struct diff *diff,
                                           const struct lg_profile *const profiles[SIDE_COUNT],
                                           const char *name)
{
    struct checked_metric checked = {};
    for (enum side side = OLD; side < SIDE_COUNT; side++) {
        LG_TRY(find_checked_metric(profiles[side], side, name, &checked.metric[side]));
        checked.info = &profiles[side]->metrics.items[checked.metric[side]];
        checked.self_metric[side] = checked.info->self;
        checked.run_costs[side] = diff->totals[side].costs[checked.metric[side]];
    }
    LG_FOR_EACH (other, &diff->checked_metrics)
        if (other->info == checked.info)
            return nullptr;
    LG_FOR_EACH (pair, &diff->pairs) {
        if (!is_cost_exact(&checked, pair->flags[OLD]))
            continue;
        uint64_t old = pair->costs[OLD][checked.self_metric[OLD]];
        uint64_t new = pair->costs[NEW][checked.self_metric[NEW]];
        checked.comparable_costs[OLD] += old;
        checked.comparable_costs[NEW] += new;
        checked.one_sided_costs[OLD] += new ? 0 : old;
        checked.one_sided_costs[NEW] += old ? 0 : new;
    }
    LG_PUSH(&diff->checked_metrics, checked);
    return nullptr;
}

/* Returns whether `costs` is a regression, and if so adds a note. Growth from a lower bound is not
 * evidence of one. */
static bool check_growth(struct diff *diff, const char *name, const struct checked_metric *checked,
                         const uint64_t costs[SIDE_COUNT], bool old_is_exact)
{
    if (!lg_exceeds_limit(costs[OLD], costs[NEW], diff->limit))
        return false;
    diff->unchecked_count += !old_is_exact;
    if (!old_is_exact)
        return false;
    const struct lg_unit_info *unit = &lg_units[checked->info->unit];
    LG_AUTO_FREE char *percent =
        costs[OLD] ? lg_format_string(" %.1f%%,", lg_compute_growth_percent(costs[OLD], costs[NEW]))
                   : lg_copy_string("");
    LG_AUTO_FREE char *note =
        lg_format_string("Regression: the %s of %s grew%s from %s to %s.",
                         checked->metric[NEW] == LG_TOTAL_NS ? "time" : checked->info->name, name,
                         percent, unit->format(costs[OLD]).chars, unit->format(costs[NEW]).chars);
    lg_table_add_note(diff->table, note);
    diff->regression_count++;
    return true;
}

/* Growth from 0 has no percentage, so it is measured against the total of the old run. */
static bool is_new_cost_significant(const struct diff *diff, const struct checked_metric *checked,
                                    const struct function_pair *pair)
{
    uint64_t added = checked->one_sided_costs[NEW], removed = checked->one_sided_costs[OLD];
    uint64_t growth =
        LG_MIN(pair->costs[NEW][checked->self_metric[NEW]], added - LG_MIN(added, removed));
    return lg_exceeds_limit(checked->run_costs[OLD], checked->run_costs[OLD] + growth, diff->limit);
}

static double compute_time_percent(const struct diff *diff, const struct function_pair *pair,
                                   enum side side)
{
    return lg_compute_percent(pair->costs[side][LG_TOTAL_NS],
                              diff->totals[side].costs[LG_TOTAL_NS]);
}

static bool check_regression(struct diff *diff, const struct function_pair *pair)
{
    bool regressed = false;
    LG_FOR_EACH (checked, &diff->checked_metrics) {
        uint64_t costs[SIDE_COUNT] = {pair->costs[OLD][checked->metric[OLD]],
                                      pair->costs[NEW][checked->metric[NEW]]};
        bool is_significant =
            costs[OLD]
                ? checked->info->unit == LG_UNIT_CALLS ||
                      lg_compute_percent(costs[NEW], checked->run_costs[NEW]) >= MIN_CHECKED_PERCENT
                : is_new_cost_significant(diff, checked, pair);
        if (is_significant || diff->options->function_count)
            regressed |= check_growth(diff, pair->name, checked, costs,
                                      is_cost_exact(checked, pair->flags[OLD]));
    }
    return regressed;
}

static void add_row(struct diff *diff, const struct function_pair *pair)
{
    static const enum lg_metric base_metrics[] = {LG_CALLS, LG_TOTAL_NS, LG_SELF_NS};
    uint64_t *const *costs = pair->costs;
    bool regressed = check_regression(diff, pair);
    uint32_t combined_flags = pair->flags[OLD] | pair->flags[NEW];
    union lg_cell *cell = lg_table_add_row(diff->table, (struct lg_row){.flags = pair->flags[NEW]});
    (cell++)->string = pair->name;
    for (size_t i = 0; i < LG_ARRAY_SIZE(base_metrics); i++) {
        uint64_t old = pair->costs[OLD][base_metrics[i]], new = pair->costs[NEW][base_metrics[i]];
        (cell++)->number = old;
        (cell++)->number = new;
        (cell++)->change = (int64_t)(new - old);
        (cell++)->real = base_metrics[i] == LG_CALLS || lg_is_timed(combined_flags)
                             ? lg_compute_growth_percent(old, new)
                             : NAN;
    }
    for (size_t i = 0; i < diff->shared_count; i++) {
        uint64_t old = costs[OLD][diff->shared[i][OLD]], new = costs[NEW][diff->shared[i][NEW]];
        (cell++)->number = old;
        (cell++)->number = new;
        (cell++)->change = (int64_t)(new - old);
    }
    (cell++)->number = lg_is_count_exact(combined_flags);
    (cell++)->number = lg_is_time_exact(combined_flags);
    (cell++)->number = regressed;
    bool comparable = lg_is_timed(pair->flags[OLD]) == lg_is_timed(pair->flags[NEW]) &&
                      lg_is_time_exact(combined_flags & ~(uint32_t)LG_FUNCTION_UNTIMED);
    (cell++)->string = !pair->present[OLD]   ? "added"
                       : !pair->present[NEW] ? "removed"
                       : regressed           ? "regressed"
                       : !comparable         ? "inexact"
                                             : "";
    cell->string = pair->name;
}

static int compare_by_change(const void *left, const void *right)
{
    const struct function_pair *pairs[] = {left, right};
    for (const enum lg_metric *metric =
             (const enum lg_metric[]){LG_TOTAL_NS, LG_CALLS, LG_MAX_METRICS};
         *metric != LG_MAX_METRICS; metric++) {
        uint64_t changes[2];
        for (size_t i = 0; i < 2; i++)
            changes[i] =
                compute_distance(pairs[i]->costs[OLD][*metric], pairs[i]->costs[NEW][*metric]);
        if (changes[0] != changes[1])
            return LG_COMPARE(changes[1], changes[0]);
    }
    uint64_t sample_changes[2];
    for (size_t i = 0; i < 2; i++)
        sample_changes[i] =
            compute_distance(pairs[i]->self_samples[OLD], pairs[i]->self_samples[NEW]);
    return sample_changes[0] != sample_changes[1] ? LG_COMPARE(sample_changes[1], sample_changes[0])
                                                  : strcmp(pairs[0]->name, pairs[1]->name);
}

static struct lg_error *add_rows(struct diff *diff)
{
    for (uint32_t i = 0; i < diff->options->function_count; i++)
        if (!diff->matched_patterns[i])
            return lg_create_unmatched_pattern_error(diff->options->functions[i]);
    LG_SORT(&diff->pairs, compare_by_change);
    for (uint32_t i = 0; i < diff->pairs.count; i++) {
        uint32_t last = diff->pairs.count - 1;
        const struct function_pair *pair =
            &diff->pairs.items[diff->options->reverse && !diff->options->sort ? last - i : i];
        if (!pair->selected || !(lg_has_costs(pair->costs[OLD], diff->metric_count[OLD]) ||
                                 lg_has_costs(pair->costs[NEW], diff->metric_count[NEW])))
            continue;
        if (fmax(fmax(compute_time_percent(diff, pair, OLD), compute_time_percent(diff, pair, NEW)),
                 pair->sample_percent) >= diff->options->threshold_percent)
            add_row(diff, pair);
        else
            diff->filtered_count++;
    }
    return nullptr;
}

/* Checks the outermost calls, whose sum is the total time of the run. */
static bool has_exact_total(const struct lg_profile *profile)
{
    uint32_t flags = 0;
    LG_FOR_EACH (node, &profile->nodes)
        if (node->kind == LG_NODE_CALL && node->parent == profile->threads.items[node->thread].root)
            flags = lg_accumulate_flags(flags, profile->functions.items[node->function].flags);
    return lg_is_time_exact(flags);
}

static void check_whole_run(struct diff *diff, const struct checked_metric *checked,
                            const struct lg_profile *old)
{
    if (checked->info->inclusive)
        check_growth(diff, "the whole run", checked, checked->run_costs,
                     checked->info->unit == LG_UNIT_SAMPLES || has_exact_total(old));
    else
        check_growth(diff, "the whole run", checked, checked->comparable_costs, true);
}

static void add_summary(struct diff *diff, const struct lg_profile *old)
{
    struct lg_table *table = diff->table;
    const uint64_t *totals[SIDE_COUNT] = {diff->totals[OLD].costs, diff->totals[NEW].costs};
    if (!diff->options->function_count)
        LG_FOR_EACH (checked, &diff->checked_metrics)
            check_whole_run(diff, checked, old);
    if (diff->unchecked_count)
        lg_table_add_note(table, "Growth from an old figure that was inexact was not judged.");
    LG_AUTO_FREE char *title = lg_format_string(
        "Calls went from %s to %s, and their time from %s to %s",
        lg_format_count(totals[OLD][LG_CALLS]).chars, lg_format_count(totals[NEW][LG_CALLS]).chars,
        lg_format_duration(totals[OLD][LG_TOTAL_NS]).chars,
        lg_format_duration(totals[NEW][LG_TOTAL_NS]).chars);
    lg_table_add_title(table, title);
    lg_table_add_property(table, "view", LG_CELL_STRING, (union lg_cell){.string = "diff"});
    lg_table_add_property(table, "old_total_ns", LG_CELL_DURATION,
                          (union lg_cell){totals[OLD][LG_TOTAL_NS]});
    lg_table_add_property(table, "new_total_ns", LG_CELL_DURATION,
                          (union lg_cell){totals[NEW][LG_TOTAL_NS]});
    lg_table_add_property(table, "regressions", LG_CELL_COUNT,
                          (union lg_cell){diff->regression_count});
}

static void clear_diff(struct diff *diff)
{
    lg_string_pool_clear(&diff->names);
    lg_cost_pool_clear(&diff->pool);
    free(diff->pairs.items);
    free(diff->checked_metrics.items);
    free(diff->matched_patterns);
}

struct lg_error *lg_diff_create(const struct lg_profile *old, const struct lg_profile *new,
                                const struct lg_view_options *options, struct lg_diff_limit limit,
                                struct lg_table **table, uint32_t *regression_count)
{
    LG_AUTO(lg_table) created = lg_table_create(columns, LG_ARRAY_SIZE(columns));
    LG_CLEANUP(clear_diff)
    struct diff diff = {.options = options,
                        .limit = limit,
                        .table = created,
                        .matched_patterns = LG_NEW(bool, options->function_count),
                        .metric_count = {old->metrics.count, new->metrics.count}};
    add_columns(&diff, old, new);
    add_side(&diff, OLD, old);
    add_side(&diff, NEW, new);
    for (uint32_t i = 0; i < limit.metric_count; i++)
        LG_TRY(
            add_checked_metric(&diff, (const struct lg_profile *[]){old, new}, limit.metrics[i]));
    LG_TRY(add_rows(&diff));
    add_summary(&diff, old);
    LG_TRY(lg_apply_sort_and_limit(created, options, nullptr, diff.filtered_count));
    *regression_count = diff.regression_count;
    *table = LG_MOVE(created);
    return nullptr;
}

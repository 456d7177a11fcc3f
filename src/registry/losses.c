/* SPDX-License-Identifier: BSD-2-Clause */
/* The name and explanation of each loss, and the marks that a loss leaves on functions. */
#include <errno.h>

#include "state.h"

static const struct lg_loss losses[LG_LOSS_KIND_COUNT] = {
    [LG_DROP_CONTEXT] = {"calls_without_context",
                         "the tree was full, so these calls have their caller but no longer path; "
                         "raise --max-nodes",
                         0},
    [LG_DROP_CALL] = {"uncounted_calls",
                      "the tree and the edge table were full; raise --max-nodes or --max-edges", 0},
    [LG_DROP_FRAME] = {"calls_without_frame",
                       "too many calls were open, so these have no time and their callees have "
                       "the wrong caller; raise --max-frames",
                       0},
    [LG_DROP_EXIT] = {"unseen_exits",
                      "these calls ended where no probe could see it, so their times are lower "
                      "bounds",
                      0},
    [LG_LOSS_UNCERTAIN_CALLERS] =
        {"uncertain_callers",
         "these calls ended unseen, and later calls from untraced code were counted under them, "
         "which may be the wrong caller; select the code that they jump to",
         0},
    [LG_DROP_CALL_SITE] = {"unknown_call_sites",
                           "the stack's page was not in memory, so these calls have no "
                           "line, and no caller unless a traced one was open",
                           0},
    [LG_DROP_READ] = {"unreadable_memory",
                      "a probe needed a page that was not in memory, so a caller or a size may be "
                      "wrong, or a value missing",
                      0},
    [LG_DROP_THREAD] =
        {"hits_without_thread",
         "the thread table is full, so calls in further threads were not counted; raise "
         "--max-threads",
         0},
    [LG_DROP_PROCESS] =
        {"untracked_processes",
         "the process table is full, so calls in further processes were not counted; raise "
         "--max-threads",
         0},
    [LG_DROP_STACK] = {"untracked_stacks",
                       "the stack table is full, so further fibers or goroutines were not tracked; "
                       "raise --max-threads",
                       0},
    [LG_DROP_STATS] = {"calls_without_statistics",
                       "too many functions ran for all to get a histogram; select fewer", 0},
    [LG_DROP_CALL_PATH] = {"mpi_calls_without_path",
                           "the tree and the table of MPI call paths were full, so the callers' "
                           "inclusive bytes are lower bounds; raise --max-nodes",
                           0},
    [LG_DROP_PERF_READ] =
        {"unread_counters",
         "a CPU's counter could not be read, so counts are lower bounds; ask for fewer "
         "events, or on a hybrid processor use taskset to keep to the cores that have the event",
         0},
    [LG_DROP_SWITCH] = {"unseen_switches",
                        "the kernel did not report that a thread woke or came to a CPU, so its "
                        "time may be in the wrong column, and its counters are rough",
                        0},
    [LG_DROP_GOROUTINE_COSTS] = {"costs_across_goroutines",
                                 "Go switches goroutines unseen, so the costs from -e are rough "
                                 "for calls that wait or run long",
                                 0},
    [LG_DROP_ALLOCATION] = {"unfinished_allocations",
                            "these calls to an allocator were not seen to return, as when new "
                            "throws, and are not counted",
                            0},
    [LG_DROP_BLOCK_SIZE] = {"frees_of_unknown_size",
                            "these blocks date from before the attach or a fork, or too many were "
                            "live, so freed bytes are lower bounds",
                            0},
    [LG_LOSS_UNWATCHED_ALLOCATORS] =
        {"unwatched_allocators",
         "these programs have no malloc that could be probed in full, so their "
         "allocations are missing",
         0},
    [LG_LOSS_LATE_ALLOCATOR_PROBES] =
        {"late_allocator_probes",
         "these processes ran before their malloc was probed, so allocations "
         "are lower bounds; launch the program under livegrind",
         0},
    [LG_DROP_BLOCK_COUNTER] = {"uncounted_block_steps",
                               "the table of blocks and values was full; raise --max-probes", 0},
    [LG_DROP_BLOCK_TRACE] =
        {"gaps_in_block_order",
         "probes came faster than they were read, so the order of blocks lacks these "
         "steps; the counts have them",
         0},
    [LG_LOSS_UNREADABLE_VALUES] =
        {"unreadable_values",
         "no probe could read what --values asks of these functions, as when "
         "one begins with a loop",
         0},
    [LG_LOSS_UNLISTED_VALUES] =
        {"unlisted_values",
         "there were too many different values, so these are in the histogram only", 0},
    [LG_LOSS_UNLISTED_PATHS] =
        {"unlisted_paths", "there were too many different paths, so these are counted together", 0},
    [LG_LOSS_BLOCKS_NOT_IN_TRACE] =
        {"blocks_not_in_trace",
         "these are counted, but did not fit in the order of blocks; raise --trace=N", 0},
    [LG_LOSS_SKIPPED_FUNCTIONS] = {"skipped_functions",
                                   "these cannot be probed; livegrind list says why", 0},
    [LG_LOSS_MUTED_FUNCTIONS] =
        {"muted_functions",
         "their probes cost too much and were removed, so their counts are lower "
         "bounds, and their callees count under their callers; name one without a "
         "wildcard, or use --budget off, to make it exact",
         0},
    [LG_LOSS_ADDED_FUNCTIONS] =
        {"added_functions",
         "these got their probes during the run, so their counts are lower bounds; "
         "select them with -f",
         0},
    [LG_LOSS_LATE_ATTACHES] =
        {"late_attaches",
         "a new process or library ran before its probes were in place, so counts are "
         "lower bounds; launch the program under livegrind, or use -b",
         0},
    [LG_LOSS_UNWATCHED_PROCESSES] =
        {"unwatched_processes",
         "a process's first thread has exited, so libraries that it loads now are "
         "not seen; use -b for them",
         0},
    [LG_LOSS_FAILED_ATTACHES] = {"failed_attaches",
                                 "probes could not be put into a process; --verbose says why", 0},
    [LG_LOSS_REFUSED_PROBES] = {"refused_probes", "the kernel would not probe these instructions",
                                0},
    [LG_LOSS_UNPROBED_STACK_SWITCHES] =
        {"unprobed_stack_switches",
         "these instructions may switch stacks but cannot be probed, so "
         "callers and times are wrong around any that ran",
         0},
    [LG_LOSS_REWRITTEN_FILES] = {"rewritten_files",
                                 "a file was overwritten, and its probes were removed", 0},
    [LG_LOSS_UNREACHABLE_FUNCTIONS] =
        {"unreachable_functions",
         "these run from writable or anonymous memory, where no probe fires, so "
         "their counts are lower bounds; --sample shows their time",
         0},
    [LG_LOSS_MUTED_POLLS] =
        {"muted_polls",
         "these MPI functions were called too often to count, so their figures are "
         "lower bounds; name one with -f to count every call",
         0},
    [LG_LOSS_UNKNOWN_MPI_LIBRARIES] =
        {"unknown_mpi_libraries",
         "only Open MPI's and MPICH's handles can be read, so calls and times are "
         "counted, but no bytes",
         0},
    [LG_DROP_MPI_MESSAGE] =
        {"untracked_mpi_messages",
         "the table of MPI requests, channels or unpaired messages was full, or one call had too "
         "many requests, so the bytes of receives and persistent requests are inexact",
         0},
    [LG_DROP_MPI_ARRIVAL] = {"untracked_mpi_arrivals",
                             "the table of collectives was full, so late_ns is a lower bound", 0},
    [LG_DROP_OMP_TEAM] = {"untracked_omp_teams",
                          "the table of OpenMP regions was full, so these regions' workers are "
                          "missing from their callers' totals",
                          0},
    [LG_LOSS_UNFINISHED_REGIONS] =
        {"unfinished_regions",
         "the stop function of a --region was not called before the thread "
         "or the recording ended, so the region's time is a lower bound",
         0},
    [LG_LOSS_INVALID_RANKS] = {"invalid_ranks",
                               "the rank in these processes' environment is not a number from 0 to "
                               "16,777,215, so they were not traced",
                               0},
    [LG_LOSS_CALLS_NOT_IN_TRACE] =
        {"calls_not_in_trace",
         "these are counted, but did not fit in the timeline; raise --trace=N", 0},
    [LG_LOSS_TRUNCATED_SAMPLES] =
        {"truncated_samples",
         "their outer frames could not be found, so they are under " LG_TRUNCATED_NAME
         " and missing from those functions' totals",
         0},
    [LG_LOSS_SAMPLES_WITHOUT_CONTEXT] = {"samples_without_context",
                                         "the tree was full, so these have only their innermost "
                                         "frame; raise --max-nodes",
                                         0},
    [LG_LOSS_DROPPED_SAMPLES] = {"dropped_samples",
                                 "the sample table was full; raise --max-nodes or lower the rate",
                                 0},
    [LG_LOSS_FAILED_SAMPLING] = {"failed_sampling",
                                 "some or all threads could not be sampled; --sample says why", 0},
    [LG_LOSS_THROTTLED_SAMPLES] =
        {"throttled_samples",
         "the kernel suppressed about this many samples, so sample counts are lower bounds; "
         "lower --sample, or raise kernel.perf_event_max_sample_rate",
         0},
    [LG_LOSS_LATE_SAMPLED_CPUS] =
        {"late_sampled_cpus",
         "these CPUs came online during the run and were not sampled for up to one "
         "--interval, so sample counts are lower bounds",
         0},
};

void lg_record_loss(struct lg_registry *registry, enum lg_loss_kind kind, uint64_t count)
{
    struct lg_loss loss = losses[kind];
    loss.count = count;
    lg_profile_add_loss(registry->config.profile, loss);
}

static struct lg_function *get_profile_function(struct lg_registry *registry, uint32_t id)
{
    return &registry->config.profile->functions.items[registry->functions.items[id].profile_index];
}

void lg_record_missed_calls(struct lg_registry *registry, const struct lg_loaded_plan *loaded,
                            enum lg_loss_kind kind, uint64_t count)
{
    lg_record_loss(registry, kind, count);
    uint32_t function_count =
        loaded ? loaded->function_ids.count : registry->functions.count - LG_FIRST_FUNCTION_ID;
    for (uint32_t i = 0; count && i < function_count; i++) {
        uint32_t id = loaded ? loaded->function_ids.items[i] : LG_FIRST_FUNCTION_ID + i;
        get_profile_function(registry, id)->flags |= LG_FUNCTION_CALLS_INEXACT;
    }
}

bool lg_mark_missed_calls(struct lg_registry *registry, uint32_t id, const char *remark)
{
    struct lg_function *function = get_profile_function(registry, id);
    const char *previous_remark = function->remark;
    function->flags |= LG_FUNCTION_CALLS_INEXACT;
    function->remark = lg_profile_intern_string(registry->config.profile, remark);
    return function->remark != previous_remark;
}

void lg_record_failure(struct lg_registry *registry, const struct lg_loaded_plan *loaded,
                       struct lg_error *error)
{
    if (!error)
        return;
    lg_log("%s; %s", error->message, error->hint ? error->hint : "continuing");
    /* A process that has ended makes no more calls. */
    lg_record_missed_calls(registry, loaded, LG_LOSS_FAILED_ATTACHES, error->errno_value != ESRCH);
    lg_error_destroy(error);
}

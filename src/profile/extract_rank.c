/* SPDX-License-Identifier: BSD-2-Clause */
/* Extracts the profile of one rank from that of an MPI job. */
#include "internal.h"

static void copy_definitions(struct lg_profile *destination, const struct lg_profile *source)
{
    LG_FOR_EACH (object, &source->objects)
        lg_profile_add_object(destination, *object);
    LG_FOR_EACH (function, &source->functions)
        lg_profile_add_function(destination, *function);
    LG_FOR_EACH (site, &source->sites)
        lg_profile_add_site(destination, *site);
    LG_FOR_EACH (measure, &source->measures)
        lg_profile_add_measure(destination, *measure);
}

static void copy_nodes(struct lg_profile *destination, const struct lg_profile *source,
                       uint32_t rank, uint32_t *threads, uint32_t *nodes)
{
    for (uint32_t id = 0; id < source->nodes.count; id++) {
        const struct lg_node *node = &source->nodes.items[id];
        const struct lg_thread *thread = &source->threads.items[node->thread];
        if (!thread->is_rank || thread->rank != rank) {
            nodes[id] = threads[node->thread] = LG_NONE;
        } else if (node->kind == LG_NODE_ROOT) {
            threads[node->thread] = lg_profile_add_thread(destination, *thread);
            nodes[id] = destination->threads.items[threads[node->thread]].root;
        } else {
            uint64_t costs[LG_MAX_METRICS];
            nodes[id] = lg_profile_add_node(destination, nodes[node->parent], node->function,
                                            node->site, node->kind);
            lg_profile_read_costs(source, id, costs);
            lg_profile_add_costs(destination, nodes[id], costs);
        }
    }
}

struct lg_profile *lg_profile_extract_rank(const struct lg_profile *job, const struct lg_rank *rank)
{
    struct lg_profile *profile = lg_profile_create();
    LG_AUTO_FREE uint32_t *threads = LG_NEW(uint32_t, job->threads.count);
    LG_AUTO_FREE uint32_t *nodes = LG_NEW(uint32_t, job->nodes.count);
    profile->run = job->run;
    profile->run.command = lg_profile_intern_string(profile, job->run.command);
    profile->run.host = lg_profile_intern_string(profile, rank->host);
    profile->run.pid = rank->pid;
    copy_definitions(profile, job);
    profile->selected_metric = job->selected_metric;
    copy_nodes(profile, job, rank->rank, threads, nodes);
    lg_job_copy(profile, job, nodes, threads, rank->rank);
    LG_FOR_EACH (source, &job->trace) {
        struct lg_traced_call call = *source;
        call.thread = threads[call.thread];
        if (call.thread != LG_NONE)
            LG_PUSH(&profile->trace, call);
    }
    LG_FOR_EACH (loss, &job->losses)
        lg_profile_add_loss(profile, *loss);
    /* These are measured only for the whole job. Divide them, so that a merge restores the
     * totals. */
    profile->run.overhead_ns /= job->job.ranks.count;
    profile->run.probe_hits /= job->job.ranks.count;
    profile->run.stepped_hits /= job->job.ranks.count;
    profile->run.probe_samples /= job->job.ranks.count;
    return profile;
}

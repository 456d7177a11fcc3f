/* SPDX-License-Identifier: BSD-2-Clause */
/* Attaches links through the interface that the kernel has, and closes them in the background. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "links.h"

/* A probe stays until a thread is free to close its link. */
static constexpr uint32_t MAX_THREADS = 4096;
/* Long enough for the probes to be gone, though their links may still be closing. */
static constexpr uint64_t BRIEF_WAIT_NS = 250 * LG_NS_PER_MS;
/* The kernel's internal errno for an instruction that it cannot probe. */
#define ENOTSUPP 524

struct link_manager {
    struct trace_events events;
    pthread_mutex_t lock;
    pthread_cond_t thread_ended;
    link_vector pending_links;
    uint32_t thread_count;
};

struct lg_error *link_manager_create(struct link_config config, struct link_manager **result)
{
    struct link_manager *manager = *result = LG_NEW(struct link_manager, 1);
    *manager = (struct link_manager){
        .events = {config, -1, -1, 0},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .thread_ended = PTHREAD_COND_INITIALIZER,
    };
    return config.kind == LG_LINK_EVENTS ? trace_events_open(&manager->events) : nullptr;
}

static void wait_for_threads(struct link_manager *manager, uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / LG_NS_PER_S),
                                (long)(deadline_ns % LG_NS_PER_S)};
    pthread_mutex_lock(&manager->lock);
    while (manager->thread_count && lg_get_monotonic_ns() < deadline_ns)
        pthread_cond_clockwait(&manager->thread_ended, &manager->lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&manager->lock);
}

void link_manager_destroy(struct link_manager *manager)
{
    if (!manager)
        return;
    wait_for_threads(manager, UINT64_MAX);
    lg_close_guard(&manager->events.definitions_fd);
    lg_close_guard(&manager->events.tracefs_fd);
    free(manager->pending_links.items);
    free(manager);
}

struct lg_error *link_manager_attach(struct link_manager *manager, struct link_request request,
                                     link_vector *links, uint32_t *refused_count)
{
    if (!request.count)
        return nullptr;
    struct link link = {};
    int code = manager->events.config.kind == LG_LINK_EVENTS
                   ? event_link_open(&manager->events, request, &link)
                   : multi_link_open(manager->events.config.program_fd, request, &link);
    if (!code) {
        LG_PUSH(links, link);
        return nullptr;
    }
    /* One link takes 2^20 probes at most. */
    bool is_too_long = code == E2BIG && request.count > 1;
    if (!is_too_long && code != ENOTSUPP && code != ENOEXEC && code != EOPNOTSUPP)
        return lg_error_create_errno(code, "cannot attach probes");
    /* The kernel does not say which instruction it refused_count. */
    if (request.count == 1) {
        ++*refused_count;
        return nullptr;
    }
    struct link_request rest = request;
    request.count /= 2;
    rest.count -= request.count;
    rest.file_offsets += request.count;
    rest.cookies += request.count;
    LG_TRY(link_manager_attach(manager, request, links, refused_count));
    return link_manager_attach(manager, rest, links, refused_count);
}

static void *close_links(void *argument)
{
    struct link_manager *manager = argument;
    pthread_mutex_lock(&manager->lock);
    while (manager->pending_links.count) {
        struct link link = manager->pending_links.items[--manager->pending_links.count];
        pthread_mutex_unlock(&manager->lock);
        if (link.event_id)
            event_link_close(&manager->events, &link);
        else
            CALL_IN_HELPER(SYS_close, link.fd);
        pthread_mutex_lock(&manager->lock);
    }
    manager->thread_count--;
    pthread_cond_broadcast(&manager->thread_ended);
    pthread_mutex_unlock(&manager->lock);
    return nullptr;
}

static bool start_closing_thread(struct link_manager *manager)
{
    sigset_t all_signals;
    sigfillset(&all_signals);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN * 8);
    pthread_attr_setsigmask_np(&attributes, &all_signals);
    pthread_t thread;
    bool has_started = pthread_create(&thread, &attributes, close_links, manager) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

void link_manager_detach(struct link_manager *manager, struct link link)
{
    pthread_mutex_lock(&manager->lock);
    LG_PUSH(&manager->pending_links, link);
    bool needs_thread = manager->thread_count < MAX_THREADS;
    manager->thread_count += needs_thread;
    pthread_mutex_unlock(&manager->lock);
    if (needs_thread && !start_closing_thread(manager))
        close_links(manager);
}

void link_manager_detach_all(struct link_manager *manager, link_vector *links)
{
    LG_FOR_EACH (link, links)
        link_manager_detach(manager, *link);
    free(links->items);
    *links = (link_vector){};
}

void link_manager_wait_briefly(struct link_manager *manager)
{
    wait_for_threads(manager, lg_get_monotonic_ns() + BRIEF_WAIT_NS);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Links: sets of uprobes on one file, attached and detached as a whole. */
#pragma once

#include "options.h"
#include "target.h"

struct link_config {
    enum lg_link_kind kind;
    int program_fd;
    int cookie_map_fd;              /* for trace events, whose probes share one cookie */
    lg_progress_callback *progress; /* or nullptr */
};

struct link_request {
    int file_fd;
    pid_t pid; /* 0 for every process */
    uint32_t count;
    const uint64_t *file_offsets;
    const uint64_t *cookies;
};

struct link {
    int fd;
    uint32_t batch; /* set by the link's owner */
    /* For a trace event: */
    int perf_fd;
    uint32_t event_id;
    lg_u64_vector file_offsets;
};

typedef LG_VECTOR(struct link) link_vector;

/* link_manager.c */

struct link_manager;

/* Sets `manager` even on failure. */
[[nodiscard]] struct lg_error *link_manager_create(struct link_config config,
                                                   struct link_manager **result);
/* Waits for the links that are being closed. */
void link_manager_destroy(struct link_manager *manager);
/* Appends the new links to `links`, and adds the probes that the kernel rejects to `refused_count`.
 */
[[nodiscard]] struct lg_error *link_manager_attach(struct link_manager *manager,
                                                   struct link_request request, link_vector *links,
                                                   uint32_t *refused_count);
/* Closes `link` on another thread. The kernel removes its probes and then waits for RCU, and the
 * waits of several threads overlap. */
void link_manager_detach(struct link_manager *manager, struct link link);
/* Leaves `links` empty. */
void link_manager_detach_all(struct link_manager *manager, link_vector *links);
void link_manager_wait_briefly(struct link_manager *manager);

/* syscall_helper.c: like syscall(), but a SIGKILL to livegrind does not interrupt it. */

constexpr int HELPER_ARGUMENT_COUNT = 5;
int call_in_helper(long number, const long arguments[HELPER_ARGUMENT_COUNT]);
#define CALL_IN_HELPER(number, ...)                                                                \
    call_in_helper(number, (long[HELPER_ARGUMENT_COUNT]){__VA_ARGS__})

/* multi_link.c */

constexpr uint32_t UPROBE_MULTI_ATTACH_TYPE = 48;

bool are_multi_links_supported(void);
/* Returns 0 or an errno value. */
int multi_link_open(int program_fd, struct link_request request, struct link *link);

/* event_link.c */

struct trace_events {
    struct link_config config;
    int tracefs_fd, definitions_fd;
    uint32_t count;
};

[[nodiscard]] struct lg_error *trace_events_open(struct trace_events *events);
/* Returns 0 or an errno value. */
int event_link_open(struct trace_events *events, struct link_request request, struct link *link);
/* May be called by any thread. */
void event_link_close(const struct trace_events *events, struct link *link);

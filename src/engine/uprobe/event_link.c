/* SPDX-License-Identifier: BSD-2-Clause */
/* Links for kernels without uprobe_multi. Closing a perf event takes several RCU grace periods, so
 * all of a link's probes are appended to one trace event, and share one perf event. */
#include <bpf/bpf.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/action.h"
#include "links.h"

#define GROUP_PREFIX "livegrind_"

static int write_command(const struct trace_events *events, char *command)
{
    int code = write(events->definitions_fd, command, strlen(command)) < 0 ? errno : 0;
    free(command);
    return code;
}

/* A livegrind that was killed leaves its definitions, though no probes. The kernel refuses to
 * remove an event that is in use, and one that is about to be used belongs to a process that still
 * exists. */
static void remove_stale_definitions(const struct trace_events *events)
{
    DIR *groups = fdopendir(openat(events->tracefs_fd, "events", O_RDONLY | O_CLOEXEC));
    for (const struct dirent *group; groups && (group = readdir(groups));) {
        if (strncmp(group->d_name, GROUP_PREFIX, strlen(GROUP_PREFIX)) != 0)
            continue;
        struct lg_process_status status;
        long pid = strtol(group->d_name + strlen(GROUP_PREFIX), nullptr, 10);
        struct lg_error *error = lg_process_get_status((pid_t)pid, &status);
        if (error || pid == getpid())
            write_command(events, lg_format_string("-:%s/\n", group->d_name));
        lg_error_destroy(error);
    }
    if (groups)
        closedir(groups);
}

/* The mount is attached nowhere, so the system's own mounts do not matter and do not change. */
struct lg_error *trace_events_open(struct trace_events *events)
{
    LG_AUTO_CLOSE int fs_context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (fs_context < 0 || fsconfig(fs_context, FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0 ||
        (events->tracefs_fd = fsmount(fs_context, FSMOUNT_CLOEXEC, 0)) < 0 ||
        (events->definitions_fd =
             openat(events->tracefs_fd, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        return lg_error_set_hint(
            lg_error_create_errno(errno, "cannot use tracefs, which this kernel needs"),
            "run as root, on a kernel with CONFIG_UPROBE_EVENTS");
    remove_stale_definitions(events);
    return nullptr;
}

static int define_probes(const struct trace_events *events, struct link_request request,
                         struct link *link)
{
    for (uint32_t i = 0; i < request.count; i++) {
        uint64_t offset = request.file_offsets[i];
        struct lg_probe_key key = {link->event_id, offset};
        int code = write_command(
            events, lg_format_string("p:" GROUP_PREFIX "%d/e%u /proc/self/fd/%d:0x%" PRIx64 "\n",
                                     getpid(), link->event_id, request.file_fd, offset));
        if (code)
            return code;
        LG_PUSH(&link->file_offsets, offset);
        if (bpf_map_update_elem(events->config.cookie_map_fd, &key, &request.cookies[i], 0))
            return ENOSPC;
        if (events->config.progress)
            events->config.progress("attaching probes", i + 1, request.count);
    }
    return 0;
}

static int enable_event(const struct trace_events *events, struct link_request request,
                        struct link *link)
{
    LG_AUTO_FREE char *path =
        lg_format_string("events/" GROUP_PREFIX "%d/e%u/id", getpid(), link->event_id);
    LG_AUTO_CLOSE int id_fd = openat(events->tracefs_fd, path, O_RDONLY | O_CLOEXEC);
    char id[32] = "";
    if (id_fd < 0 || read(id_fd, id, sizeof(id) - 1) < 0)
        return errno;
    struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT,
                                         .size = sizeof(attributes),
                                         .config = strtoull(id, nullptr, 10)};
    /* The program runs for every thread of the process, and on every processor. */
    link->perf_fd =
        CALL_IN_HELPER(SYS_perf_event_open, (long)&attributes, request.pid ? request.pid : -1,
                       request.pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);
    if (link->perf_fd < 0)
        return errno;
    struct bpf_link_create_opts options;
    memset(&options, 0, sizeof(options));
    options.sz = sizeof(options);
    options.perf_event.bpf_cookie = link->event_id;
    link->fd = bpf_link_create(events->config.program_fd, link->perf_fd, BPF_PERF_EVENT, &options);
    return link->fd < 0 ? errno : 0;
}

int event_link_open(struct trace_events *events, struct link_request request, struct link *link)
{
    link->event_id = ++events->count;
    link->fd = link->perf_fd = -1;
    int code = define_probes(events, request, link);
    code = code ? code : enable_event(events, request, link);
    if (code)
        event_link_close(events, link);
    return code;
}

void event_link_close(const struct trace_events *events, struct link *link)
{
    /* The kernel removes the probes when both descriptors are closed. */
    lg_close_guard(&link->fd);
    if (link->perf_fd >= 0)
        CALL_IN_HELPER(SYS_close, link->perf_fd);
    write_command(events, lg_format_string("-:" GROUP_PREFIX "%d/e%u\n", getpid(), link->event_id));
    LG_FOR_EACH (offset, &link->file_offsets) {
        struct lg_probe_key key = {link->event_id, *offset};
        bpf_map_delete_elem(events->config.cookie_map_fd, &key);
    }
    free(link->file_offsets.items);
}

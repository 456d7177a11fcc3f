/* SPDX-License-Identifier: BSD-2-Clause */
/* uprobe_multi links. Debian 12's libbpf and headers predate them, so the system call is made here.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "links.h"

struct multi_attributes {
    uint32_t program_fd, target_fd, attach_type, flags;
    uint64_t path, offsets, reference_counters, cookies;
    uint32_t count, multi_flags, pid, padding;
};

static int create_link(int program_fd, const char *path, struct link_request request)
{
    struct multi_attributes attributes = {
        .program_fd = (uint32_t)program_fd,
        .attach_type = UPROBE_MULTI_ATTACH_TYPE,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)request.file_offsets,
        .cookies = (uintptr_t)request.cookies,
        .count = request.count,
        .pid = (uint32_t)request.pid,
    };
    return CALL_IN_HELPER(SYS_bpf, BPF_LINK_CREATE, (long)&attributes, sizeof(attributes));
}

int multi_link_open(int program_fd, struct link_request request, struct link *link)
{
    LG_AUTO_FREE char *path = lg_format_string("/proc/self/fd/%d", request.file_fd);
    link->fd = create_link(program_fd, path, request);
    return link->fd < 0 ? errno : 0;
}

/* A kernel that has multi links rejects a directory with EBADF. One that also rejects a
 * negative PID has the fix that makes the filter cover all of a process's threads. */
bool are_multi_links_supported(void)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    struct bpf_prog_load_opts options = {.sz = sizeof(options),
                                         .expected_attach_type =
                                             (enum bpf_attach_type)UPROBE_MULTI_ATTACH_TYPE};
    LG_AUTO_CLOSE int program_fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "Dual BSD/GPL",
                                                 return_zero, LG_ARRAY_SIZE(return_zero), &options);
    uint64_t offset = 0;
    struct link_request request = {.count = 1, .file_offsets = &offset};
    if (program_fd < 0 || create_link(program_fd, "/", request) >= 0 || errno != EBADF)
        return false;
    request.pid = -1;
    return create_link(program_fd, "/", request) < 0 && errno == EINVAL;
}

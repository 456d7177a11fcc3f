/* SPDX-License-Identifier: BSD-2-Clause */
/* A process's status, command line, threads and descendants. */
#include <envz.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proc.h"

static constexpr int STAT_PARENT = 4;
static constexpr int STAT_FLAGS = 9;
#define PF_EXITING 0x4

/* `key` starts with a newline, which the kernel escapes in the one field that a process can set. */
static const char *find_status_field(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? line + strlen(key) : "";
}

static pid_t get_status_number(const char *status, const char *key)
{
    return (pid_t)strtol(find_status_field(status, key), nullptr, 10);
}

struct lg_error *lg_process_get_status(pid_t pid, struct lg_process_status *status)
{
    LG_AUTO_FREE char *contents = lg_proc_read(pid, "status", nullptr);
    if (!contents)
        return lg_proc_create_error(errno, pid, "status");
    char state = find_status_field(contents, "\nState:\t")[0];
    bool exited = state == 'Z' || state == 'X';
    if (exited && get_status_number(contents, "\nThreads:") <= 1)
        return lg_proc_create_error(ESRCH, pid, "status");
    const char *features = find_status_field(contents, "\nx86_Thread_features:");
    *status = (struct lg_process_status){
        .pid = get_status_number(contents, "\nTgid:"),
        .parent_pid = get_status_number(contents, "\nPPid:"),
        .tracer_pid = get_status_number(contents, "\nTracerPid:"),
        .leader_exited = exited,
        .has_shadow_stack = memmem(features, strcspn(features, "\n"), "shstk", 5),
    };
    if (status->pid != pid)
        status->leader_exited = lg_proc_find_live_thread(status->pid) != status->pid;
    return nullptr;
}

char *lg_process_get_command_line(pid_t pid)
{
    size_t size;
    char *contents = lg_proc_read(lg_proc_find_live_thread(pid), "cmdline", &size);
    if (!contents)
        return lg_copy_string("");
    while (size && !contents[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!contents[i])
            contents[i] = ' ';
    return contents;
}

char *lg_process_get_variable(pid_t pid, const char *name)
{
    size_t size;
    LG_AUTO_FREE char *environment = lg_proc_read(lg_proc_find_live_thread(pid), "environ", &size);
    const char *value = environment ? envz_get(environment, size, name) : nullptr;
    return value ? lg_copy_string(value) : nullptr;
}

bool lg_system_has_shadow_stacks(void)
{
    /* map_shadow_stack checks for support, with EOPNOTSUPP, before it rejects these flags. */
    constexpr long MAP_SHADOW_STACK = 453;
    return syscall(MAP_SHADOW_STACK, 0, 0, ~0U) < 0 && errno == EINVAL;
}

/* Returns field `field_number`, counted from 1, of "PID (NAME) STATE PARENT ...", or -1 with errno
 * set. NAME may contain any character. */
static long read_stat_field(pid_t id, int field_number)
{
    LG_AUTO_FREE char *contents = lg_proc_read(id, "stat", nullptr);
    const char *cursor = contents ? strrchr(contents, ')') : nullptr;
    for (int index = 2; cursor && index < field_number; index++)
        cursor = strchr(cursor + 1, ' ');
    return cursor ? strtol(cursor, nullptr, 10) : -1;
}

static bool is_thread_exiting(pid_t tid)
{
    long flags = read_stat_field(tid, STAT_FLAGS);
    return flags < 0 ? errno == ENOENT || errno == ESRCH : flags & PF_EXITING;
}

bool lg_process_is_exiting(pid_t pid)
{
    if (!is_thread_exiting(pid))
        return false;
    lg_pids tids = {};
    lg_process_list_threads(pid, &tids);
    bool all = true;
    LG_FOR_EACH (tid, &tids)
        all = all && is_thread_exiting(*tid);
    free(tids.items);
    /* Check again, since a thread that calls exec takes over the leader's TID. */
    return all && is_thread_exiting(pid);
}

void lg_process_add_descendants(lg_pids *pids)
{
    LG_CLEANUP(lg_map_clear) struct lg_map excluded = {}, first_child = {};
    LG_FOR_EACH (pid, pids)
        *lg_map_get_or_insert(&excluded, (uint64_t)*pid) = true;
    *lg_map_get_or_insert(&excluded, (uint64_t)getpid()) = true;

    lg_pids all = {};
    lg_proc_list_ids("/proc", &all);
    LG_AUTO_FREE uint32_t *next_sibling = LG_NEW(uint32_t, all.count);
    for (uint32_t i = all.count; i-- > 0;) {
        if (lg_map_get(&excluded, (uint64_t)all.items[i]) != LG_NONE)
            continue;
        uint32_t *first = lg_map_get_or_insert(
            &first_child, (uint64_t)read_stat_field(all.items[i], STAT_PARENT));
        next_sibling[i] = *first;
        *first = i;
    }
    for (uint32_t i = 0; i < pids->count; i++) {
        uint32_t *child = lg_map_get_or_insert(&first_child, (uint64_t)pids->items[i]);
        for (; *child < all.count; *child = next_sibling[*child])
            LG_PUSH(pids, all.items[*child]);
    }
    free(all.items);
}

/* Each overlay mount reports a shared file with a different device, but one uprobe applies to all
 * of them. */
static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino &&
           (a->st_dev == b->st_dev ||
            (a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
             a->st_ctim.tv_nsec == b->st_ctim.tv_nsec));
}

static bool stat_executable(pid_t pid, struct stat *executable)
{
    if (stat(lg_proc_format_path(pid, "exe").string, executable) == 0)
        return true;
    pid_t tid = errno == ENOENT ? lg_proc_find_live_thread(pid) : pid;
    return tid != pid && stat(lg_proc_format_path(tid, "exe").string, executable) == 0;
}

void lg_process_find_by_executable(int fd, lg_pids *pids)
{
    struct stat expected, executable;
    if (fstat(fd, &expected) < 0)
        return;
    lg_pids all = {};
    lg_proc_list_ids("/proc", &all);
    LG_FOR_EACH (pid, &all)
        if (stat_executable(*pid, &executable) && is_same_file(&executable, &expected))
            LG_PUSH(pids, *pid);
    free(all.items);
}

void lg_process_list_threads(pid_t pid, lg_pids *tids)
{
    lg_proc_list_ids(lg_proc_format_path(pid, "task").string, tids);
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct lg_proc_path lg_proc_format_path(pid_t pid, const char *name)
{
    struct lg_proc_path path;
    snprintf(path.string, sizeof(path.string), "/proc/%d/%s", pid, name);
    return path;
}

char *lg_proc_read(pid_t pid, const char *name, size_t *size)
{
    LG_AUTO_CLOSE int fd = open(lg_proc_format_path(pid, name).string, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return nullptr;
    LG_AUTO_FREE char *contents = nullptr;
    uint32_t capacity = 0;
    size_t length = 0;
    for (ssize_t read_size = 1; read_size; length += (size_t)read_size) {
        contents = lg_vector_reserve(contents, &capacity, length + 4096, 1);
        read_size = read(fd, contents + length, capacity - length - 1);
        if (read_size < 0)
            return nullptr;
    }
    contents[length] = '\0';
    if (size)
        *size = length;
    return LG_MOVE(contents);
}

void lg_proc_list_ids(const char *directory, lg_pids *ids)
{
    DIR *entries = opendir(directory);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pid_t id = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (id > 0)
            LG_PUSH(ids, id);
    }
    closedir(entries);
}

static bool has_memory(pid_t tid)
{
    char first_byte;
    return readlink(lg_proc_format_path(tid, "exe").string, &first_byte, 1) >= 0 || errno != ENOENT;
}

pid_t lg_proc_find_live_thread(pid_t pid)
{
    /* The directory has two links, and one for each thread. */
    struct stat tasks;
    if (has_memory(pid) || stat(lg_proc_format_path(pid, "task").string, &tasks) < 0 ||
        tasks.st_nlink <= 3)
        return pid;
    lg_pids threads = {};
    lg_proc_list_ids(lg_proc_format_path(pid, "task").string, &threads);
    pid_t live_tid = pid;
    for (uint32_t i = 0; live_tid == pid && i < threads.count; i++)
        if (has_memory(threads.items[i]))
            live_tid = threads.items[i];
    free(threads.items);
    return live_tid;
}

struct lg_error *lg_proc_create_error(int error_number, pid_t pid, const char *subject)
{
    if (error_number == ENOENT || error_number == ESRCH)
        return lg_error_set_hint(lg_error_create_errno(ESRCH, "cannot find process %d", pid),
                                 "check the PID with ps; the process may have ended");
    struct lg_error *error =
        lg_error_create_errno(error_number, "cannot read the %s of process %d", subject, pid);
    return error_number == EACCES || error_number == EPERM
               ? lg_error_set_hint(error, "run livegrind with sudo")
               : error;
}

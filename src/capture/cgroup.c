/* SPDX-License-Identifier: BSD-2-Clause */
/* A cgroup as a target. */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "state.h"

struct lg_error *lg_capture_add_cgroup(struct lg_capture *capture, const char *path)
{
    struct statfs file_system;
    struct stat status;
    capture->scope.cgroup_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct lg_error *error = nullptr;
    if (capture->scope.cgroup_fd < 0 || fstatfs(capture->scope.cgroup_fd, &file_system) != 0 ||
        fstat(capture->scope.cgroup_fd, &status) != 0)
        error = lg_error_create_errno(errno, "cannot open the cgroup %s", path);
    else if (file_system.f_type != CGROUP2_SUPER_MAGIC)
        error = lg_error_create("%s is not a cgroup of the unified hierarchy", path);
    else
        capture->context.arena->control->cgroup_id = status.st_ino;
    return error ? lg_error_set_hint(error, "give its directory, such as "
                                            "/sys/fs/cgroup/system.slice/nginx.service")
                 : nullptr;
}

static struct lg_error *add_listed_processes(struct lg_capture *capture, const char *path)
{
    LG_AUTO_FCLOSE FILE *list = fopen(path, "re");
    for (char line[32]; list && fgets(line, sizeof(line), list);) {
        pid_t pid = (pid_t)strtol(line, nullptr, 10);
        if (pid > 0 && pid != getpid())
            LG_TRY(capture->context.engine->ops->add_process(capture->context.engine, pid, false));
    }
    return nullptr;
}

struct lg_error *add_cgroup_members(struct lg_capture *capture)
{
    if (capture->scope.cgroup_fd < 0 || lg_is_system_wide(&capture->scope))
        return nullptr;
    LG_AUTO_FREE char *root_path = lg_format_string("/proc/self/fd/%d/", capture->scope.cgroup_fd);
    FTS *tree = fts_open((char *const[]){root_path, nullptr},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, nullptr);
    struct lg_error *error = nullptr;
    for (const FTSENT *entry; tree && !error && (entry = fts_read(tree));)
        if (strcmp(entry->fts_name, "cgroup.procs") == 0)
            error = add_listed_processes(capture, entry->fts_path);
    if (tree)
        fts_close(tree);
    return error;
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "base.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int lg_reopen_regular_file(int path_fd)
{
    LG_AUTO_CLOSE int fd = path_fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = ENOEXEC;
        return -1;
    }
    LG_AUTO_FREE char *fd_path = lg_format_string("/proc/self/fd/%d", fd);
    /* Without O_NONBLOCK, the holder of a lease on the file could block this call. */
    return open(fd_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int lg_open_in_root(int root_fd, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    /* Resolving ".." fails with EAGAIN if any rename or mount happens concurrently. */
    long fd;
    int attempts_left = 16;
    do
        fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
    while (fd < 0 && errno == EAGAIN && --attempts_left);
    return lg_reopen_regular_file((int)fd);
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "base.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct lg_error *create_write_error(int errno_value, const char *path)
{
    return lg_error_set_hint(lg_error_create_errno(errno_value, "cannot write %s", path),
                             errno_value == ENOSPC || errno_value == EDQUOT || errno_value == EFBIG
                                 ? "free some space, or choose another path with -o"
                                 : "choose a file in a directory that you can write to, with -o");
}

struct lg_error *lg_atomic_file_create(const char *path, struct lg_atomic_file **file)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return lg_error_set_hint(lg_error_create("cannot write %s: it is not a regular file", path),
                                 "pass the path of a regular file to -o");
    LG_AUTO_FREE char *temporary_path = lg_format_string("%s.XXXXXX", path);
    int fd = mkostemp(temporary_path, O_CLOEXEC);
    if (fd < 0)
        return create_write_error(errno, path);
    LG_AUTO(lg_atomic_file) created = LG_NEW(struct lg_atomic_file, 1);
    *created =
        (struct lg_atomic_file){lg_copy_string(path), LG_MOVE(temporary_path), fdopen(fd, "w")};
    if (!created->stream) {
        close(fd);
        return create_write_error(ENOMEM, path);
    }
    *file = LG_MOVE(created);
    return nullptr;
}

struct lg_error *lg_atomic_file_commit(struct lg_atomic_file *file)
{
    /* stdio keeps no errno for an earlier failed write. ENOSPC is the usual cause. */
    if (fflush(file->stream) != 0)
        return create_write_error(errno, file->path);
    if (ferror(file->stream))
        return create_write_error(ENOSPC, file->path);
    if (rename(file->temporary_path, file->path) != 0)
        return create_write_error(errno, file->path);
    free(LG_MOVE(file->temporary_path));
    return nullptr;
}

void lg_atomic_file_destroy(struct lg_atomic_file *file)
{
    if (!file)
        return;
    if (file->stream)
        fclose(file->stream);
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->temporary_path);
    free(file->path);
    free(file);
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "source.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "target.h"

static constexpr int MAX_FILE_MEGABYTES = 64;
static constexpr size_t MAX_LINE_BYTES = 4096;
static constexpr size_t TAB_WIDTH = 8;

/* Opening a device or a FIFO has side effects, as has reading some procfs and sysfs files. So the
 * file is checked through an O_PATH descriptor, and then reopened through that descriptor. */
static struct lg_error *open_regular_file(const char *path, int *fd, size_t *size)
{
    LG_AUTO_CLOSE int path_fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    struct statfs filesystem;
    if (path_fd < 0 || fstat(path_fd, &status) != 0 || fstatfs(path_fd, &filesystem) != 0)
        return lg_error_create_errno(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) || !status.st_size || filesystem.f_type == PROC_SUPER_MAGIC ||
        filesystem.f_type == SYSFS_MAGIC)
        return lg_error_create("%s is not a source file", path);
    if (status.st_size > MAX_FILE_MEGABYTES << 20)
        return lg_error_create("%s is larger than %d MB", path, MAX_FILE_MEGABYTES);
    LG_AUTO_FREE char *link = lg_format_string("/proc/self/fd/%d", path_fd);
    *size = (size_t)status.st_size;
    *fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? lg_error_create_errno(errno, "cannot read %s", path) : nullptr;
}

/* `path` comes from an untrusted binary or profile, so under sudo it must not be opened as root. */
static struct lg_error *open_as_invoking_user(const char *path, int *fd, size_t *size)
{
    LG_AUTO(lg_user) user = nullptr;
    LG_TRY(lg_user_create(LG_USER_IDS_ONLY, &user));
    LG_TRY(lg_user_impersonate(user));
    struct lg_error *error = open_regular_file(path, fd, size);
    lg_user_end_impersonation(user);
    return error;
}

static struct lg_error *read_lines(struct lg_source *source)
{
    LG_AUTO_CLOSE int fd = -1;
    size_t size = 0;
    LG_TRY(open_as_invoking_user(source->path, &fd, &size));
    source->contents = LG_NEW(char, size + 1);
    ssize_t length = read(fd, source->contents, size);
    if (length < 0)
        return lg_error_create_errno(errno, "cannot read %s", source->path);
    if (memchr(source->contents, '\0', (size_t)length))
        return lg_error_create("%s is not text", source->path);
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *rest = source->contents;
    if (strncmp(rest, byte_order_mark, strlen(byte_order_mark)) == 0)
        rest += strlen(byte_order_mark);
    while (rest && *rest)
        LG_PUSH(&source->lines, strsep(&rest, "\n"));
    return nullptr;
}

void lg_source_load(struct lg_source *source, const char *path)
{
    if (source->path && strcmp(source->path, path) == 0)
        return;
    lg_source_clear(source);
    source->path = lg_copy_string(path);
    source->error = read_lines(source);
}

void lg_source_clear(struct lg_source *source)
{
    struct lg_source old = *source;
    memset(source, 0, sizeof(*source));
    free(old.path);
    lg_error_destroy(old.error);
    free(old.contents);
    free(old.lines.items);
}

/* Returns the index of the last byte of the control sequence (ESC [) that starts at `index`. */
static size_t find_sequence_end(const char *line, size_t length, size_t index)
{
    for (index += 2; index < length && line[index] >= ' ' && line[index] < '@';)
        index++;
    return index;
}

char *lg_normalize_line(const char *line, size_t length)
{
    while (length && line[length - 1] == '\r')
        length--;
    char output[MAX_LINE_BYTES + TAB_WIDTH];
    size_t output_length = 0;
    const char *last_return = memrchr(line, '\r', length);
    size_t index = last_return ? (size_t)(last_return - line) + 1 : 0;
    for (; index < length && output_length < MAX_LINE_BYTES; index++) {
        if (line[index] == '\033' && index + 1 < length && line[index + 1] == '[') {
            index = find_sequence_end(line, length, index);
        } else if (line[index] == '\t') {
            do
                output[output_length++] = ' ';
            while (output_length % TAB_WIDTH);
        } else if (line[index]) {
            output[output_length++] = line[index];
        }
    }
    return lg_format_string("%.*s", (int)output_length, output);
}

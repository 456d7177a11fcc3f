/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a process's executable mappings, and opens their files from outside its namespaces. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "proc.h"

#define DELETED_SUFFIX " (deleted)"

/* The kernel's PROCMAP_QUERY, which Debian 12's headers predate. */
struct mapping_query {
    uint64_t size, query_flags, address;
    uint64_t start, end, vma_flags, page_size, file_offset, inode;
    uint32_t major, minor, path_size, build_id_size;
    uint64_t path, build_id;
};
static_assert(sizeof(struct mapping_query) == 104, "must match struct procmap_query");

#define QUERY_MAPPING _IOWR('f', 17, struct mapping_query)
#define VMA_WRITABLE 0x02
#define VMA_EXECUTABLE 0x04
#define VMA_SHARED 0x08
#define COVERING_OR_NEXT_VMA 0x10 /* the first mapping at or above `address` */

/* Returns 0, or an errno value and an empty `target`. */
static int read_link(pid_t tid, const char *name, char *target)
{
    ssize_t length = readlink(lg_proc_format_path(tid, name).string, target, PATH_MAX - 1);
    target[LG_MAX(length, 0)] = '\0';
    return length < 0 ? errno : 0;
}

static void unescape_newlines(char *path)
{
    for (char *escape = path; (escape = strstr(escape, "\\012"));) {
        *escape++ = '\n';
        memmove(escape, escape + 3, strlen(escape + 3) + 1);
    }
}

static char *get_path_in_root(const char *root, const char *path)
{
    size_t root_length = strlen(root), suffix_length = strlen(DELETED_SUFFIX);
    if (strncmp(path, root, root_length) == 0 && path[root_length] == '/')
        path += root_length;
    char *copy = lg_copy_string(path);
    size_t length = strlen(copy);
    if (length > suffix_length && strcmp(copy + length - suffix_length, DELETED_SUFFIX) == 0)
        copy[length - suffix_length] = '\0';
    return copy;
}

static bool is_file_mapping(const struct lg_mapping *mapping)
{
    return mapping->file.inode && mapping->path[0] == '/';
}

/* Huge pages and shared memory show as deleted files. */
static bool may_be_anonymous(const struct lg_mapping *mapping)
{
    return !mapping->path[0] || strncmp(mapping->path, "[anon", strlen("[anon")) == 0 ||
           strstr(mapping->path, DELETED_SUFFIX);
}

static void add_mapping(lg_mappings *mappings, struct lg_mapping mapping)
{
    if (!is_file_mapping(&mapping))
        return;
    mapping.path = lg_copy_string(mapping.path);
    LG_PUSH(mappings, mapping);
}

struct maps_line {
    struct lg_mapping mapping;
    bool is_readable, is_code;
};

/* Parses "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". The path points into `text`. */
static bool parse_line(char *text, struct maps_line *line)
{
    char *cursor = strchr(text, ' ');
    if (!cursor || strnlen(cursor, 6) < 6)
        return false;
    *line =
        (struct maps_line){.mapping.is_writable_or_shared = cursor[2] == 'w' || cursor[4] == 's',
                           .is_readable = cursor[1] == 'r',
                           .is_code = cursor[3] == 'x'};
    struct lg_mapping *mapping = &line->mapping;
    mapping->start = strtoull(text, &cursor, 16);
    mapping->end = strtoull(cursor + 1, &cursor, 16);
    mapping->file_offset = strtoull(cursor + 5, &cursor, 16);
    unsigned major = (unsigned)strtoul(cursor, &cursor, 16),
             minor = (unsigned)strtoul(cursor + 1, &cursor, 16);
    mapping->file = (struct lg_file_id){makedev(major, minor), strtoull(cursor, &cursor, 10)};
    mapping->path = cursor + strspn(cursor, " ");
    unescape_newlines(mapping->path);
    return true;
}

/* Adds the anonymous mapping `copy` as a part of the file of `neighbor`, if that is another file.
 */
static bool add_copy(lg_mappings *mappings, const struct lg_mapping *copy,
                     const struct lg_mapping *neighbor, enum lg_adjacent_segment segment)
{
    if (!is_file_mapping(neighbor) || neighbor->file.inode == copy->file.inode)
        return false;
    add_mapping(mappings, (struct lg_mapping){.start = copy->start,
                                              .end = copy->end,
                                              .file_offset = neighbor->file_offset + copy->start -
                                                             neighbor->start,
                                              .file = neighbor->file,
                                              .path = neighbor->path,
                                              .copied_from = segment});
    return true;
}

/* `previous` and `next` are the lines around `line`, or nullptr. */
static void add_if_copy(lg_mappings *mappings, const struct maps_line *previous,
                        const struct maps_line *line, const struct maps_line *next)
{
    if (previous && (previous->is_code || !previous->mapping.file_offset) &&
        add_copy(mappings, &line->mapping, &previous->mapping,
                 previous->is_code ? LG_CODE_SEGMENT : LG_FIRST_SEGMENT))
        return;
    if (next && next->is_readable && next->mapping.file_offset)
        add_copy(mappings, &line->mapping, &next->mapping,
                 next->is_code ? LG_CODE_SEGMENT : LG_LAST_SEGMENT);
}

static struct lg_error *parse_mappings(pid_t pid, pid_t tid, lg_mappings *mappings)
{
    LG_AUTO_FREE char *text = lg_proc_read(tid, "maps", nullptr);
    if (!text || !text[0])
        return lg_proc_create_error(text ? ESRCH : errno, pid, "mappings");
    lg_mappings_clear(mappings);
    LG_VECTOR(struct maps_line) lines = {};
    struct maps_line parsed;
    for (char *rest = text; rest;)
        if (parse_line(strsep(&rest, "\n"), &parsed))
            LG_PUSH(&lines, parsed);
    for (uint32_t i = 0; i < lines.count; i++) {
        const struct maps_line *line = &lines.items[i];
        if (!line->is_code)
            continue;
        add_mapping(mappings, line->mapping);
        if (may_be_anonymous(&line->mapping))
            add_if_copy(mappings, i ? line - 1 : nullptr, line,
                        i + 1 < lines.count ? line + 1 : nullptr);
    }
    free(lines.items);
    return nullptr;
}

/* PROCMAP_QUERY is several times faster than parsing /proc/PID/maps, which matters while a process
 * is in a ptrace stop. Returns false before Linux 6.11, on any error, and for anonymous code, which
 * is identified by its adjacent mappings. */
static bool query_mappings(pid_t tid, lg_mappings *mappings)
{
    LG_AUTO_CLOSE int fd = open(lg_proc_format_path(tid, "maps").string, O_RDONLY | O_CLOEXEC);
    char path[PATH_MAX];
    lg_mappings_clear(mappings);
    for (uint64_t address = 0; fd >= 0;) {
        struct mapping_query query = {.size = sizeof(query),
                                      .query_flags = VMA_EXECUTABLE | COVERING_OR_NEXT_VMA,
                                      .address = address,
                                      .path_size = sizeof(path),
                                      .path = (uintptr_t)path};
        path[0] = '\0';
        if (ioctl(fd, QUERY_MAPPING, &query) != 0)
            return errno == ENOENT;
        struct lg_mapping mapping = {.start = query.start,
                                     .end = query.end,
                                     .file_offset = query.file_offset,
                                     .file = {makedev(query.major, query.minor), query.inode},
                                     .path = path,
                                     .is_writable_or_shared =
                                         query.vma_flags & (VMA_WRITABLE | VMA_SHARED)};
        if (may_be_anonymous(&mapping))
            return false;
        add_mapping(mappings, mapping);
        address = query.end;
    }
    return false;
}

struct lg_error *lg_process_get_mappings(pid_t pid, lg_mappings *mappings)
{
    pid_t tid = lg_proc_find_live_thread(pid);
    if (!query_mappings(tid, mappings))
        LG_TRY(parse_mappings(pid, tid, mappings));
    char root[PATH_MAX], program[PATH_MAX];
    /* CAP_PERFMON can suffice to read the mappings, but not to open their files. */
    if (read_link(tid, "root", root) == EACCES)
        return lg_proc_create_error(EACCES, pid, "files");
    read_link(tid, "exe", program);
    LG_FOR_EACH (mapping, mappings) {
        LG_AUTO_FREE char *host_path = mapping->path;
        /* Compare paths, since on btrfs and overlayfs stat reports a different device than the
         * mapping has. */
        mapping->is_main_executable = strcmp(host_path, program) == 0;
        mapping->path = get_path_in_root(root, host_path);
    }
    return nullptr;
}

void lg_mappings_clear(lg_mappings *mappings)
{
    LG_FOR_EACH (mapping, mappings)
        free(mapping->path);
    free(mappings->items);
    *mappings = (lg_mappings){};
}

struct lg_error *lg_process_open_root(pid_t pid, int *fd)
{
    *fd = open(lg_proc_format_path(lg_proc_find_live_thread(pid), "root").string,
               O_PATH | O_DIRECTORY | O_CLOEXEC);
    return *fd < 0 ? lg_proc_create_error(errno, pid, "root directory") : nullptr;
}

/* Returns `fd` if it is the mapped file; otherwise closes it and returns -1. Overlayfs may renumber
 * inodes, so there a file opened through a /proc link (`is_proc_link`) is accepted. */
static int verify_mapped_file(int fd, const struct lg_mapping *mapping, bool is_proc_link)
{
    struct stat file;
    struct statfs filesystem;
    if (fd < 0 || (fstat(fd, &file) == 0 && file.st_ino == mapping->file.inode) ||
        (is_proc_link && fstatfs(fd, &filesystem) == 0 &&
         filesystem.f_type == OVERLAYFS_SUPER_MAGIC))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}

static int open_proc_link(pid_t tid, const char *name, const struct lg_mapping *mapping)
{
    int path_fd = open(lg_proc_format_path(tid, name).string, O_PATH | O_CLOEXEC);
    return verify_mapped_file(lg_reopen_regular_file(path_fd), mapping, true);
}

struct lg_error *lg_process_open_mapping(pid_t pid, const struct lg_mapping *mapping, int *fd)
{
    pid_t tid = lg_proc_find_live_thread(pid);
    LG_AUTO_FREE char *link =
        lg_format_string("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    if ((*fd = open_proc_link(tid, link, mapping)) >= 0)
        return nullptr;
    /* map_files requires CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE, and an unchanged address range.
     */
    int error_number = errno;
    if (mapping->is_main_executable && (*fd = open_proc_link(tid, "exe", mapping)) >= 0)
        return nullptr;
    LG_AUTO_CLOSE int root_fd = -1;
    LG_TRY(lg_process_open_root(pid, &root_fd));
    if ((*fd = verify_mapped_file(lg_open_in_root(root_fd, mapping->path), mapping, false)) >= 0)
        return nullptr;
    struct lg_error *error =
        lg_error_create_errno(error_number, "cannot open %s of process %d", mapping->path, pid);
    if (error_number != EPERM)
        return error;
    return lg_error_set_hint(error,
                             "a file that was deleted or replaced can only be opened with "
                             "CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE: run livegrind with sudo");
}

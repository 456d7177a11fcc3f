/* SPDX-License-Identifier: BSD-2-Clause */
#include "debug_files.h"

#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"
static constexpr size_t MAX_MINI_DEBUG_BYTES = (size_t)256 << 20;

/* Identifies a debug file by `build_id`, or by `crc` if that is empty. */
struct file_identity {
    const char *build_id;
    uint32_t crc;
};

/* Closes `opened_fd`, which may be -1. Returns nullptr unless it is a native ELF file. */
static struct lg_file *map_file(int opened_fd, const char *path)
{
    LG_AUTO_CLOSE int fd = opened_fd;
    struct lg_file *file = nullptr;
    if (fd >= 0)
        lg_error_destroy(lg_file_open(fd, path, &file));
    return file;
}

static struct lg_file *open_if_matching(int opened_fd, const char *path,
                                        struct file_identity expected)
{
    LG_AUTO(lg_file) file = map_file(opened_fd, path);
    if (!file || !(lg_file_has_dwarf(file) || lg_file_find_section_by_type(file, SHT_SYMTAB) ||
                   lg_file_read_raw_section(file, ".debug_str").size))
        return nullptr;
    bool is_match = expected.build_id[0]
                        ? strcmp(file->build_id.hex, expected.build_id) == 0
                        : lzma_crc32(file->contents.bytes, file->contents.size, 0) == expected.crc;
    lg_log("%s debug file %s", is_match ? "using" : "ignoring mismatched", path);
    return is_match ? LG_MOVE(file) : nullptr;
}

/* Frees `new_path`. */
static struct lg_file *try_path(int root_fd, char *new_path, struct file_identity expected)
{
    LG_AUTO_FREE char *path = new_path;
    return open_if_matching(lg_open_in_root(root_fd, path), path, expected);
}

/* A build ID is globally unique, so the host may provide the file for a container's program. */
static struct lg_file *find_by_build_id(int root_fd, const char *id)
{
    if (!id[0])
        return nullptr;
    struct file_identity expected = {.build_id = id};
    LG_AUTO_FREE char *path =
        lg_format_string(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
    struct lg_file *file = open_if_matching(lg_open_in_root(root_fd, path), path, expected);
    return file ? file
                : open_if_matching(lg_reopen_regular_file(open(path, O_PATH | O_CLOEXEC)), path,
                                   expected);
}

static struct lg_file *download_debug_file(const char *id)
{
    if (!id[0])
        return nullptr;
    return open_if_matching(lg_debuginfod_fetch(id), "from debuginfod",
                            (struct file_identity){.build_id = id});
}

static char *format_sibling_path(const char *prefix, const char *path, const char *subdirectory,
                                 const char *name)
{
    int directory_length = (int)(basename(path) - path);
    return lg_format_string("%s%.*s%s%s", prefix, directory_length, path, subdirectory, name);
}

static struct lg_file *find_by_debuglink(const struct lg_elf *elf, int root_fd)
{
    static const char *const search_paths[][2] = {
        {"", ""}, {"", ".debug/"}, {DEBUG_DIRECTORY "/", ""}};
    struct cursor link = lg_file_read_raw_section(elf->file, ".gnu_debuglink");
    const char *name = cursor_get_string(link, 0);
    if (!name[0] || strchr(name, '/'))
        return nullptr;
    struct file_identity expected = {elf->image.build_id,
                                     CURSOR_GET_ITEM(link, uint32_t, strlen(name) / 4 + 1)};
    struct lg_file *file = nullptr;
    for (size_t i = 0; !file && i < LG_ARRAY_SIZE(search_paths); i++)
        file = try_path(
            root_fd, format_sibling_path(search_paths[i][0], elf->path, search_paths[i][1], name),
            expected);
    return file;
}

static struct lg_file *find_supplement(const struct lg_elf *elf, int root_fd)
{
    struct cursor link =
        lg_file_read_raw_section(elf->debug ? elf->debug : elf->file, ".gnu_debugaltlink");
    const char *name = cursor_get_string(link, 0);
    struct lg_build_id id = lg_format_build_id(cursor_seek(link, strlen(name) + 1));
    if (!id.hex[0])
        return nullptr;
    struct file_identity expected = {.build_id = id.hex};
    struct lg_file *file = try_path(
        root_fd, format_sibling_path("", name[0] == '/' ? "" : elf->path, "", name), expected);
    /* Fedora uses "../../.dwz/NAME", relative to the debug file's resolved path. */
    if (!file)
        file = try_path(root_fd, lg_format_string(DEBUG_DIRECTORY "/.dwz/%s", basename(name)),
                        expected);
    if (!file)
        file = find_by_build_id(root_fd, id.hex);
    return file ? file : download_debug_file(id.hex);
}

/* MiniDebugInfo: an ELF file of the symbols that are not dynamic, compressed with xz. */
static struct lg_file *decompress_mini_debug(struct cursor compressed)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!compressed.size || lzma_stream_decoder(&stream, MAX_MINI_DEBUG_BYTES, 0) != LZMA_OK)
        return nullptr;
    stream.next_in = compressed.bytes;
    stream.avail_in = compressed.size;
    LG_AUTO_FREE uint8_t *buffer = nullptr;
    lzma_ret result = LZMA_OK;
    for (size_t capacity = 1 << 16; result == LZMA_OK && capacity <= MAX_MINI_DEBUG_BYTES;
         capacity *= 2) {
        buffer = lg_reallocate(buffer, capacity + 1, 1);
        stream.next_out = buffer + stream.total_out;
        stream.avail_out = capacity - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    if (result != LZMA_STREAM_END)
        return nullptr;
    buffer[size] = 0;
    return lg_file_open_buffer(LG_MOVE(buffer), size);
}

void lg_find_debug_files(struct lg_elf *elf, int root_fd)
{
    bool has_symtab = lg_file_find_section_by_type(elf->file, SHT_SYMTAB);
    if (!has_symtab || !lg_file_has_dwarf(elf->file)) {
        elf->debug = find_by_build_id(root_fd, elf->image.build_id);
        if (!elf->debug)
            elf->debug = find_by_debuglink(elf, root_fd);
        if (!elf->debug)
            elf->debug = download_debug_file(elf->image.build_id);
    }
    if (!has_symtab && !(elf->debug && lg_file_find_section_by_type(elf->debug, SHT_SYMTAB)))
        elf->mini_debug =
            decompress_mini_debug(lg_file_read_raw_section(elf->file, ".gnu_debugdata"));
    elf->supplement = find_supplement(elf, root_fd);
    /* Every file with split DWARF has this section, so other files cost no descriptor. */
    if (lg_file_find_section(elf->file, ".debug_addr", nullptr) ||
        (elf->debug && lg_file_find_section(elf->debug, ".debug_addr", nullptr)))
        elf->root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
}

/* Frees `new_path`. */
static struct lg_file *map_file_in_root(const struct lg_elf *elf, char *new_path)
{
    LG_AUTO_FREE char *path = new_path;
    return map_file(lg_open_in_root(elf->root_fd, path), path);
}

void lg_find_dwo_file(const struct lg_elf *elf, const char *directory, const char *name,
                      bool (*try_file)(struct lg_file *file, void *context), void *context)
{
    LG_AUTO_FREE char *build_path = name[0] == '/' || !directory
                                        ? lg_copy_string(name)
                                        : lg_format_string("%s/%s", directory, name);
    /* The last two find the file after the build directory was moved or installed. */
    const char *const paths[] = {build_path, name, basename(name)};
    for (size_t i = 0; i < LG_ARRAY_SIZE(paths); i++) {
        if (i > 0 && strcmp(paths[i], paths[i - 1]) == 0)
            continue;
        struct lg_file *file = map_file_in_root(
            elf, format_sibling_path("", paths[i][0] == '/' ? "" : elf->path, "", paths[i]));
        if (file && try_file(file, context))
            return;
    }
    lg_log("no inlined calls for a unit of %s: %s is missing or from another build", elf->path,
           build_path);
}

struct lg_file *lg_find_dwarf_package(const struct lg_elf *elf)
{
    struct lg_file *file = map_file_in_root(elf, lg_format_string("%s.dwp", elf->path));
    return file ? file
                : map_file_in_root(elf, lg_format_string(DEBUG_DIRECTORY "/%s.dwp", elf->path));
}

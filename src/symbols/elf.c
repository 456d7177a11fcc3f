/* SPDX-License-Identifier: BSD-2-Clause */
/* Creates and destroys an lg_elf. */
#include <stdlib.h>
#include <unistd.h>

#include "debug_files.h"
#include "dwarf_units.h"
#include "fde.h"
#include "go_table.h"

static void init_image(struct lg_elf *elf)
{
    const struct lg_file *file = elf->file;
    elf->image = (struct lg_image){
        .entry_vaddr = file->header.e_entry,
        .soname = "",
        .build_id = file->build_id.hex,
        .position_independent = file->header.e_type == ET_DYN,
        .has_interpreter = lg_file_find_segment_by_type(file, PT_INTERP),
    };
}

struct lg_error *lg_elf_open(int fd, const char *path, int root_fd, struct lg_elf **elf)
{
    LG_AUTO(lg_elf) opened = LG_NEW(struct lg_elf, 1);
    opened->root_fd = -1;
    opened->path = lg_copy_string(path);
    LG_TRY(lg_file_open(fd, path, &opened->file));
    uint16_t type = opened->file->header.e_type;
    if ((type != ET_EXEC && type != ET_DYN) || !lg_file_find_segment_by_type(opened->file, PT_LOAD))
        return lg_error_set_hint(
            lg_error_create("%s is neither a program nor a shared library", path),
            "name the file that it is linked into");
    init_image(opened);
    lg_read_spans(opened);
    lg_read_dynamic(opened);
    lg_find_debug_files(opened, root_fd);
    lg_index_fdes(opened);
    lg_read_go_table(opened);
    lg_read_rseq_ranges(opened);
    LG_TRY(lg_read_symbols(opened));
    lg_build_functions(opened);
    lg_mark_go_functions(opened);
    LG_TRY(lg_elf_check_not_truncated(opened));
    *elf = LG_MOVE(opened);
    return nullptr;
}

struct lg_error *lg_elf_check_not_truncated(const struct lg_elf *elf)
{
    if (!lg_file_mapping_is_truncated(elf->file->mapping))
        return nullptr;
    return lg_error_set_hint(lg_error_create("%s was cut short while it was being read", elf->path),
                             "retry after the file has been completely written");
}

void lg_elf_destroy(struct lg_elf *elf)
{
    if (!elf)
        return;
    lg_dwarf_destroy(elf->dwarf);
    lg_file_destroy(elf->file);
    lg_file_destroy(elf->debug);
    lg_file_destroy(elf->supplement);
    lg_file_destroy(elf->mini_debug);
    lg_string_pool_clear(&elf->unversioned_names);
    free(elf->spans.items);
    free(elf->functions.items);
    free(elf->imports.items);
    free(elf->symbols.items);
    free(elf->untyped_labels.items);
    free(elf->fde_ranges.items);
    free(elf->debug_fde_ranges.items);
    free(elf->pointers.items);
    free(elf->rseq_ranges.items);
    if (elf->root_fd >= 0)
        close(elf->root_fd);
    free(elf->path);
    free(elf);
}

const struct lg_image *lg_elf_get_image(const struct lg_elf *elf)
{
    return &elf->image;
}

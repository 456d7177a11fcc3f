/* SPDX-License-Identifier: BSD-2-Clause */
/* Maintains the BPF map from a process and an address to the unwind rows of the code page there. */
#include <bpf/bpf.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "programs.skel.h"
#include "sampler.h"

/* Pages are published in aligned ranges of this size. Code near a hot page tends to be hot, and
 * building a page's rows costs less than a deferred sample. */
static constexpr uint64_t PUBLISHED_RANGE_SIZE = 8 * LG_PAGE_SIZE;
static constexpr uint64_t MAX_VDSO_SIZE = 16 * LG_PAGE_SIZE;

static uint64_t align_to_page(uint64_t address)
{
    return address - address % LG_PAGE_SIZE;
}

static int get_page_map_fd(const struct sampler *sampler)
{
    return bpf_map__fd(sampler->context->engine->programs->maps.rows_of_page);
}

struct address_space *sampler_get_address_space(struct sampler *sampler, uint32_t process_index)
{
    LG_GROW_TO_INDEX(&sampler->spaces, process_index);
    return &sampler->spaces.items[process_index];
}

/* Every process has the same vDSO, so this reads livegrind's own. */
static struct lg_code_object *read_vdso(struct lg_registry *registry)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */
    LG_AUTO_CLOSE int root_fd = open("/", O_PATH | O_CLOEXEC);
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (header && write(fd, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)) < 0)
        lg_log("cannot copy the vDSO");
    struct lg_error *error = nullptr;
    struct lg_code_object *object = lg_registry_add_file(registry, fd, "[vdso]", root_fd, &error);
    lg_error_destroy(error);
    return object;
}

/* A mapping, and the object of its file or nullptr. */
struct resolved_vma {
    struct lg_vma vma;
    struct lg_code_object *object;
};

/* Returns the index of the code page at `address`, or 0. */
static uint32_t find_code_page(struct sampler *sampler, const struct lg_process *process,
                               uint64_t address, const struct resolved_vma *resolved)
{
    const struct lg_vma *vma = &resolved->vma;
    if (resolved->object && resolved->object->elf)
        return sampler_intern_code_page(sampler, resolved->object,
                                        address - vma->start + vma->file_offset);
    /* The main executable is never unloaded, but it may move its text to anonymous memory. */
    LG_FOR_EACH_MAPPING (mapping, process)
        if (address >= mapping->start && address < mapping->end &&
            (!vma->end || mapping->is_executable || mapping->is_copy))
            return sampler_intern_code_page(sampler, mapping->object,
                                            address - mapping->start + mapping->file_offset);
    uint64_t vdso_address = sampler_get_address_space(sampler, process->index)->vdso_address;
    if (!vdso_address || address - vdso_address >= MAX_VDSO_SIZE || vma->file_id)
        return 0;
    sampler->vdso = sampler->vdso ? sampler->vdso : read_vdso(sampler->context->registry);
    return sampler_intern_code_page(sampler, sampler->vdso, address - vdso_address);
}

static void invalidate_page(struct sampler *sampler, uint32_t process_index, uint64_t address)
{
    struct address_space *space = sampler_get_address_space(sampler, process_index);
    bpf_map_delete_elem(get_page_map_fd(sampler), &(struct lg_page_key){process_index, address});
    LG_ATOMIC_ADD(sampler->control->table_generation, 1);
    *lg_map_get_or_insert(&space->pages, address) = LG_NONE;
    *lg_map_get_or_insert(&space->invalidations, address) = sampler->control->table_generation;
}

bool sampler_was_page_replaced(struct sampler *sampler, const struct lg_walk *walk)
{
    const struct address_space *space = sampler_get_address_space(sampler, walk->process);
    uint32_t count = lg_map_get(&space->invalidations, align_to_page(lg_walk_get_address(walk)));
    return count != LG_NONE && count > walk->table_generation;
}

void sampler_refresh_pages(struct sampler *sampler, struct lg_process *process)
{
    if (LG_SHARED(lg_get_process_record(sampler->context->arena, process)->ended_ns))
        return;
    lg_error_destroy(lg_registry_read_mappings(sampler->context->registry, process));
    LG_FOR_EACH (entry, &sampler_get_address_space(sampler, process->index)->pages.entries)
        if (entry->value != LG_NONE &&
            entry->value != find_code_page(sampler, process, entry->key, &(struct resolved_vma){}))
            invalidate_page(sampler, process->index, entry->key);
}

/* Returns the file that `vma` maps, or nullptr if it could not be opened while it was mapped. */
static struct lg_code_object *
find_mapped_object(struct sampler *sampler, struct lg_process *process, const struct lg_vma *vma)
{
    struct lg_code_object *object = sampler_find_object(sampler, vma->file_id);
    if (object)
        return object;
    sampler_refresh_pages(sampler, process);
    /* A file's mtime, and so its ID, can change without the object becoming stale. */
    LG_FOR_EACH_MAPPING (mapping, process)
        if (lg_vma_contains(vma, mapping->start))
            sampler_identify_object(sampler, mapping->object);
    return sampler_find_object(sampler, vma->file_id);
}

static void publish_page(struct sampler *sampler, uint32_t process_index, uint64_t address,
                         uint32_t page_index, uint64_t mapping_id)
{
    struct lg_map *pages = &sampler_get_address_space(sampler, process_index)->pages;
    if (lg_map_get(pages, address) != LG_NONE && lg_map_get(pages, address) != page_index)
        invalidate_page(sampler, process_index, address);
    struct code_page *page = &sampler->code_pages.items[page_index];
    sampler_build_unwind_rows(sampler, page);
    struct lg_page_key key = {process_index, address};
    struct lg_page_rows rows = {mapping_id, page_index, page->first_row, page->row_count, 0};
    if (rows.count && bpf_map_update_elem(get_page_map_fd(sampler), &key, &rows, BPF_ANY) == 0)
        *lg_map_get_or_insert(pages, address) = page_index;
}

static bool is_page_published(struct sampler *sampler, struct lg_page_key key, uint32_t page_index,
                              uint64_t mapping_id)
{
    struct lg_page_rows rows;
    return bpf_map_lookup_elem(get_page_map_fd(sampler), &key, &rows) == 0 &&
           rows.code_page == page_index && rows.mapping_id == mapping_id;
}

uint32_t sampler_resolve_page(struct sampler *sampler, struct lg_process *process, uint64_t address,
                              const struct lg_vma *vma)
{
    address = align_to_page(address);
    uint32_t cached =
        lg_map_get(&sampler_get_address_space(sampler, process->index)->pages, address);
    if (!vma->end && cached != LG_NONE)
        return cached;
    struct resolved_vma resolved = {*vma, vma->file_id ? find_mapped_object(sampler, process, vma)
                                                       : nullptr};
    uint64_t mapping_id = lg_get_mapping_id(vma);
    uint32_t result = find_code_page(sampler, process, address, &resolved);
    if (is_page_published(sampler, (struct lg_page_key){process->index, address}, result,
                          mapping_id))
        return result;
    for (uint64_t offset = 0; offset < PUBLISHED_RANGE_SIZE; offset += LG_PAGE_SIZE) {
        uint64_t neighbor = address - address % PUBLISHED_RANGE_SIZE + offset;
        if (vma->end && !lg_vma_contains(vma, neighbor))
            continue;
        uint32_t page_index = find_code_page(sampler, process, neighbor, &resolved);
        if (page_index || neighbor == address)
            publish_page(sampler, process->index, neighbor, page_index, mapping_id);
    }
    return result;
}

void sampler_reset_address_space(struct sampler *sampler, uint32_t process_index)
{
    struct address_space *space = sampler_get_address_space(sampler, process_index);
    LG_FOR_EACH (entry, &space->pages.entries)
        invalidate_page(sampler, process_index, entry->key);
    lg_map_clear(&space->pages);
    lg_map_clear(&space->invalidations);
    *space = (struct address_space){};
}

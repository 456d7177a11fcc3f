/* SPDX-License-Identifier: BSD-2-Clause */
/* The code that each process maps. */
#include "state.h"

bool lg_process_maps_object(const struct lg_process *process, const struct lg_code_object *object)
{
    LG_FOR_EACH_MAPPING (mapping, process)
        if (mapping->object == object)
            return true;
    return false;
}

struct lg_code_object *lg_process_find_object(const struct lg_process *process, uint64_t address,
                                              uint64_t *vaddr)
{
    for (uint32_t i = process ? process->mappings.count : 0; i--;) {
        const struct lg_code_mapping *mapping = &process->mappings.items[i];
        if (address >= mapping->start && address < mapping->end &&
            lg_image_translate_offset(lg_elf_get_image(mapping->object->elf),
                                      address - mapping->start + mapping->file_offset, vaddr))
            return mapping->object;
    }
    return nullptr;
}

/* Segments differ in the distance from their file offsets to their addresses. Corrects the offset
 * of `copy` for that, and returns whether it then covers any code. */
static bool locate_copy(const struct lg_image *image, enum lg_adjacent_segment segment,
                        struct lg_code_mapping *copy)
{
    for (uint32_t i = 0; i < image->span_count; i++) {
        const struct lg_span *code = &image->spans[i], *adjacent = code;
        if (segment != LG_CODE_SEGMENT)
            adjacent = &image->spans[segment == LG_FIRST_SEGMENT ? 0 : image->span_count - 1];
        uint64_t vaddr = copy->file_offset + (adjacent->vaddr - adjacent->file_offset);
        if (code->is_code && vaddr < code->vaddr + code->size &&
            code->vaddr < vaddr + (copy->end - copy->start)) {
            copy->file_offset = vaddr - (code->vaddr - code->file_offset);
            return true;
        }
    }
    return false;
}

struct lg_error *lg_registry_resolve_mapping(struct lg_registry *registry, pid_t pid,
                                             const struct lg_mapping *mapping,
                                             struct lg_code_mapping *result)
{
    *result = (struct lg_code_mapping){mapping->start,
                                       mapping->end,
                                       mapping->file_offset,
                                       nullptr,
                                       mapping->is_main_executable,
                                       mapping->copied_from != LG_NOT_COPIED};
    struct lg_code_object *object;
    LG_TRY(find_mapped_file(registry, pid, mapping, &object));
    if (object->elf && (!result->is_copy ||
                        locate_copy(lg_elf_get_image(object->elf), mapping->copied_from, result)))
        result->object = object;
    return nullptr;
}

/* After `ld.so PROGRAM`, the kernel reports the dynamic linker as the executable. The program is
 * the object that requests a dynamic linker and is not a library. */
static void find_explicit_program(struct lg_process *process)
{
    bool has_explicit_linker = false;
    LG_FOR_EACH_MAPPING (mapping, process)
        has_explicit_linker |= mapping->is_executable && mapping->object->dynamic_linker;
    for (uint32_t i = process->first_current_mapping;
         has_explicit_linker && i < process->mappings.count; i++) {
        struct lg_code_mapping *mapping = &process->mappings.items[i];
        const struct lg_image *image = lg_elf_get_image(mapping->object->elf);
        mapping->is_executable = image->has_interpreter && !image->soname[0];
    }
}

/* Makes the `count` entries of `current` the mappings of `process`, and keeps the old ones that
 * they do not overlap. */
static void replace_mappings(struct lg_process *process, const struct lg_code_mapping *current,
                             uint32_t count)
{
    uint32_t kept_count = 0, unchanged_count = 0;
    LG_FOR_EACH_MAPPING (old, process)
        for (uint32_t i = 0; i < count; i++)
            unchanged_count += current[i].start == old->start && current[i].object == old->object;
    process->mapping_change_count +=
        process->mappings.count - process->first_current_mapping + count - 2 * unchanged_count;
    LG_FOR_EACH (old, &process->mappings) {
        bool is_replaced = false;
        for (uint32_t i = 0; i < count; i++)
            is_replaced |= current[i].start < old->end && old->start < current[i].end;
        if (!is_replaced)
            process->mappings.items[kept_count++] = *old;
    }
    process->first_current_mapping = process->mappings.count = kept_count;
    for (uint32_t i = 0; i < count; i++)
        if (current[i].object)
            LG_PUSH(&process->mappings, current[i]);
}

struct lg_error *lg_registry_read_mappings(struct lg_registry *registry, struct lg_process *process)
{
    LG_CLEANUP(lg_mappings_clear) lg_mappings mappings = {};
    LG_TRY(lg_process_get_mappings(process->pid, &mappings));
    LG_AUTO_FREE struct lg_code_mapping *current = LG_NEW(struct lg_code_mapping, mappings.count);
    for (uint32_t i = 0; i < mappings.count; i++) {
        const struct lg_mapping *mapping = &mappings.items[i];
        struct lg_error *error =
            lg_registry_resolve_mapping(registry, process->pid, mapping, &current[i]);
        /* A library can be unmapped meanwhile, and anonymous code can appear as a file. */
        if (mapping->is_main_executable)
            LG_TRY(error);
        else if (error)
            lg_log("%s", error->message);
        lg_error_destroy(error);
        process->has_unprobeable_mapping |=
            current[i].object && (mapping->copied_from || mapping->is_writable_or_shared);
    }
    replace_mappings(process, current, mappings.count);
    find_explicit_program(process);
    return nullptr;
}

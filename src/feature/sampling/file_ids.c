/* SPDX-License-Identifier: BSD-2-Clause */
/* Matches the mappings that BPF reports to objects. An address alone does not identify a file, as a
 * library can be unloaded and another loaded there before /proc/PID/maps is read again. */
#include <bpf/bpf.h>
#include <sys/mman.h>

#include "programs.skel.h"
#include "sampler.h"

struct lg_vma sampler_query_vma(struct sampler *sampler, uint64_t mm, uint64_t address)
{
    const struct programs *programs = sampler->context->engine->programs;
    struct lg_sampler_control *control = sampler->control;
    control->query_mm = mm;
    control->query_address = address;
    control->query_result = (struct lg_vma){};
    LIBBPF_OPTS(bpf_test_run_opts, options);
    bpf_prog_test_run_opts(bpf_program__fd(programs->progs.query_vma), &options);
    return control->query_result;
}

/* Maps the file and queries BPF for its ID. The device and inode from stat cannot be used: under
 * overlayfs they need not be those of the inode that is mapped. */
void sampler_identify_object(struct sampler *sampler, const struct lg_code_object *object)
{
    if (object->is_stale)
        return;
    void *address = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, object->fd, 0);
    if (address == MAP_FAILED)
        return;
    uint64_t file_id = sampler_query_vma(sampler, 0, (uintptr_t)address).file_id;
    *lg_map_get_or_insert(&sampler->objects_by_file_id, file_id) = object->index;
    munmap(address, 1);
}

struct lg_code_object *sampler_find_object(struct sampler *sampler, uint64_t file_id)
{
    const lg_code_objects *objects = lg_registry_get_objects(sampler->context->registry);
    while (sampler->identified_object_count < objects->count)
        sampler_identify_object(sampler, objects->items[sampler->identified_object_count++]);
    uint32_t index = lg_map_get(&sampler->objects_by_file_id, file_id);
    return index == LG_NONE || objects->items[index]->is_stale ? nullptr : objects->items[index];
}

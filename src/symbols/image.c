/* SPDX-License-Identifier: BSD-2-Clause */
/* Lookups by address in an lg_image. */
#include "internal.h"

const struct lg_span *lg_image_find_span(const struct lg_image *image, uint64_t vaddr)
{
    const struct lg_span *span = FIND_FLOOR_IN_ARRAY(image->spans, image->span_count, vaddr);
    return span && vaddr - span->vaddr < span->size ? span : nullptr;
}

uint32_t lg_image_find_function(const struct lg_image *image, uint64_t vaddr)
{
    const struct lg_elf_function *function =
        FIND_FLOOR_IN_ARRAY(image->functions, image->function_count, vaddr);
    if (!function || vaddr - function->vaddr >= function->size)
        return LG_NONE;
    return (uint32_t)(function - image->functions);
}

const struct lg_import *lg_image_find_import(const struct lg_image *image, uint64_t slot_vaddr)
{
    const struct lg_import *import =
        FIND_FLOOR_IN_ARRAY(image->imports, image->import_count, slot_vaddr);
    return import && import->slot_vaddr == slot_vaddr ? import : nullptr;
}

bool lg_image_translate_offset(const struct lg_image *image, uint64_t file_offset, uint64_t *vaddr)
{
    for (uint32_t i = 0; i < image->span_count; i++) {
        const struct lg_span *span = &image->spans[i];
        if (span->is_code && file_offset - span->file_offset < span->size) {
            *vaddr = span->vaddr + (file_offset - span->file_offset);
            return true;
        }
    }
    return false;
}

const struct lg_span *lg_image_find_code_span(const struct lg_image *image, uint64_t vaddr)
{
    const struct lg_span *span = lg_image_find_span(image, vaddr);
    return span && span->is_code ? span : nullptr;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Scans x86-64 code for references. Byte patterns select the few addresses to decode, because
 * decoding all of a large library would take seconds. */
#include <string.h>

#include "x86.h"

static constexpr int SHORT_BRANCH_RANGE = 128;

static uint32_t read_u32(const uint8_t *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof(value));
    return value;
}

/* Returns false only if no displacement that starts in the chunk at `offset` points into the range
 * of `set`. */
static bool may_contain_reference(const struct lg_span *span, uint64_t offset,
                                  const struct lg_address_set *set)
{
    uint64_t from_start = span->vaddr + offset - set->start,
             margin = SCAN_CHUNK_SIZE + SHORT_BRANCH_RANGE;
    if (from_start + margin < set->size + 2 * margin || set->size > UINT32_MAX ||
        offset + SCAN_CHUNK_SIZE + sizeof(uint32_t) > span->size)
        return true;
    uint32_t found = 0;
    for (uint32_t phase = 0; phase < sizeof(uint32_t); phase++) {
        const uint8_t *bytes = span->bytes + offset + phase;
        uint32_t next = (uint32_t)(from_start + phase + sizeof(uint32_t));
        for (uint32_t i = 0; i < SCAN_CHUNK_SIZE; i += sizeof(uint32_t))
            found |= next + i + read_u32(bytes + i) < (uint32_t)set->size;
    }
    return found;
}

static void scan_chunk(const struct lg_span *span, uint64_t offset,
                       const struct lg_address_set *set, lg_reference_visitor *visit, void *context)
{
    const uint8_t *bytes = span->bytes;
    for (uint64_t i = offset, end = LG_MIN(offset + SCAN_CHUNK_SIZE, span->size); i < end; i++) {
        uint64_t vaddr = span->vaddr + i;
        uint8_t previous_byte = bytes[i - 1];
        uint64_t target = vaddr + 1 + (uint64_t)(int8_t)bytes[i];
        if (lg_address_set_contains(set, target) &&
            (previous_byte >> 4 == 7 || previous_byte == 0xeb || (previous_byte & 0xfc) == 0xe0))
            visit(context, LG_REFERENCE_SHORT_BRANCH, vaddr, target);
        if (i + sizeof(uint32_t) > span->size)
            continue;
        target = vaddr + sizeof(uint32_t) + (uint64_t)(int32_t)read_u32(bytes + i);
        if (!lg_address_set_contains(set, target))
            continue;
        if (previous_byte == 0xe8)
            visit(context, LG_REFERENCE_CALL, vaddr, target);
        else if (previous_byte == 0xe9 ||
                 (i > 1 && bytes[i - 2] == 0x0f && previous_byte >> 4 == 8))
            visit(context, LG_REFERENCE_BRANCH, vaddr, target);
        else if ((previous_byte & 0xc7) == 0x05)
            visit(context, LG_REFERENCE_VALUE, vaddr, target);
    }
}

void lg_scan_references(const struct lg_span *span, const struct lg_address_set *set,
                        lg_reference_visitor *visit, void *context)
{
    for (uint64_t offset = 1; offset < span->size; offset += SCAN_CHUNK_SIZE)
        if (may_contain_reference(span, offset, set))
            scan_chunk(span, offset, set, visit, context);
}

bool may_be_indirect_jump(const struct lg_span *span, uint64_t offset)
{
    const uint8_t *bytes = span->bytes + offset;
    return offset + 1 < span->size && bytes[0] == 0xff &&
           ((bytes[1] & 0xf8) == 0xe0 || (bytes[1] & 0xf8) == 0x20);
}

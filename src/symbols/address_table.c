/* SPDX-License-Identifier: BSD-2-Clause */
/* Uses a radix sort, because qsort dominates the time to open a file. */
#include "address_table.h"

#include <string.h>

static constexpr uint32_t DIGIT_BITS = 11;
static constexpr uint32_t RADIX = 1U << DIGIT_BITS;

static uint64_t get_address(const void *items, size_t index, size_t size)
{
    uint64_t address;
    memcpy(&address, (const char *)items + index * size, sizeof(address));
    return address;
}

static void sort_by_digit(const char *source, char *destination, uint32_t count, size_t size,
                          unsigned shift)
{
    uint32_t offsets[RADIX + 1] = {};
    for (uint32_t i = 0; i < count; i++)
        offsets[(get_address(source, i, size) >> shift) % RADIX + 1]++;
    for (uint32_t digit = 1; digit < RADIX; digit++)
        offsets[digit] += offsets[digit - 1];
    for (uint32_t i = 0; i < count; i++)
        memcpy(destination + size * offsets[(get_address(source, i, size) >> shift) % RADIX]++,
               source + size * i, size);
}

void lg_sort_by_address(void *items, uint32_t count, size_t size)
{
    uint64_t varying_bits = 0;
    bool ordered = true;
    for (uint32_t i = 1; i < count; i++) {
        uint64_t previous = get_address(items, i - 1, size), address = get_address(items, i, size);
        varying_bits |= previous ^ address;
        ordered &= previous <= address;
    }
    if (ordered)
        return;
    LG_AUTO_FREE char *buffer = lg_reallocate(nullptr, count, size);
    char *source = items;
    for (unsigned shift = 0; shift < 64 && varying_bits >> shift; shift += DIGIT_BITS) {
        char *destination = source == buffer ? items : buffer;
        sort_by_digit(source, destination, count, size, shift);
        source = destination;
    }
    if (source == buffer)
        memcpy(items, buffer, count * size);
}

uint32_t lg_find_upper_bound(const void *items, uint32_t count, size_t size, uint64_t address)
{
    uint32_t low = 0, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (get_address(items, middle, size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

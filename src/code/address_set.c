/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "code.h"

struct lg_address_set lg_address_set_create(uint64_t start, uint64_t end)
{
    uint64_t size = end > start ? end - start : 0;
    return (struct lg_address_set){start, size, LG_NEW(uint8_t, size / 8 + 1)};
}

void lg_address_set_clear(struct lg_address_set *set)
{
    free(set->bits);
}

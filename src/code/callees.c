/* SPDX-License-Identifier: BSD-2-Clause */
/* Lists the direct callees of a function. */
#include "code.h"

void lg_find_direct_callees(const struct lg_elf *elf, uint32_t elf_function, lg_u32_vector *callees)
{
    LG_CLEANUP(lg_code_clear) struct lg_code code = lg_code_create(elf);
    LG_CLEANUP(lg_cfg_clear) struct lg_cfg cfg;
    lg_cfg_init(&cfg, &code, elf_function);
    LG_FOR_EACH (node, &cfg.nodes)
        if (node->destination.elf_function != LG_NONE)
            LG_PUSH(callees, node->destination.elf_function);
}

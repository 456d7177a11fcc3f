/* SPDX-License-Identifier: BSD-2-Clause */
/* Creation and release of the planner's working state. */
#include "planner.h"

#include <stdlib.h>
#include <string.h>

struct planner planner_create(const struct lg_elf *elf, const struct lg_plan_options *options)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    struct planner planner = {
        .code = lg_code_create(elf),
        .options = *options,
        .plan_indices = LG_NEW(uint32_t, image->function_count),
        .summaries = LG_NEW(struct function_summary *, image->function_count),
    };
    memset(planner.plan_indices, 0xff, image->function_count * sizeof(uint32_t));
    return planner;
}

void planner_clear(struct planner *planner)
{
    for (uint32_t elf_function = 0; elf_function < planner->code.image->function_count;
         elf_function++)
        function_summary_destroy(planner->summaries[elf_function]);
    free(planner->summaries);
    free(planner->plan_indices);
    lg_code_clear(&planner->code);
}

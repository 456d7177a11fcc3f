/* SPDX-License-Identifier: BSD-2-Clause */
/* Patterns and symbols. The input is a pattern file, applied to the program that FUZZ_PROGRAM
 * names. It is also demangled as a symbol. */
#include <fcntl.h>

#include "fuzz.h"
#include "symbols/pattern.h"

static struct lg_elf *get_program(void)
{
    static struct lg_elf *elf;
    const char *path = getenv("FUZZ_PROGRAM");
    REQUIRE(path);
    if (!elf)
        REQUIRE(fuzz_check_success(lg_elf_open(open(path, O_RDONLY | O_CLOEXEC), path, -1, &elf)));
    return elf;
}

static void apply_as_list(const uint8_t *data, size_t size)
{
    LG_AUTO_CLOSE int fd = fuzz_create_memfd(data, size);
    LG_AUTO_FREE char *argument = lg_format_string("@/proc/self/fd/%d", fd);
    LG_AUTO(lg_selection) selection = lg_selection_create();
    if (!fuzz_check_success(lg_selection_add(selection, argument, false)))
        return;
    struct lg_elf *elf = get_program();
    lg_u32_vector functions = {};
    lg_selection_apply(selection, elf, true, &functions, nullptr);
    for (uint32_t i = 1; i < functions.count; i++)
        REQUIRE(functions.items[i - 1] < functions.items[i]);
    fuzz_check_success(lg_selection_check(selection, &elf, 1));
    free(functions.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    apply_as_list(data, size);
    LG_AUTO_FREE char *symbol = lg_format_string("%.*s", (int)size, size ? (const char *)data : "");
    if (!*symbol)
        return 0;
    AUTO_NAME_VARIANTS variants = lg_get_name_variants(symbol, false, LG_DETAIL_RETURN_TYPE);
    LG_AUTO_FREE char *once = lg_escape_unprintable(variants.plain);
    LG_AUTO_FREE char *twice = lg_escape_unprintable(once);
    REQUIRE(strcmp(once, twice) == 0 && !strpbrk(once, "\033\n\r"));
    return 0;
}

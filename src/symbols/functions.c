/* SPDX-License-Identifier: BSD-2-Clause */
/* Merges symbols and FDEs, both sorted by address, into functions. */
#include "cfi.h"
#include "symbol_suffix.h"

/* The symbols and the FDE that start at one address. */
struct candidate {
    uint64_t vaddr;
    struct lg_code_symbol *symbols;
    uint32_t symbol_count;
    bool has_fde;
};

struct builder {
    struct lg_elf *elf;
    struct lg_fde fde;
    uint64_t known_end;        /* end of the code covered by symbol sizes and FDEs so far */
    const struct lg_span *plt; /* the last one added */
};

/* The alias with the lowest rank is preferred. */
static uint32_t get_alias_rank(const struct lg_code_symbol *symbol)
{
    /* MPI's profiling interface adds an alias for each function, which applications do not call. */
    bool is_alias =
        strncmp(symbol->name, "PMPI_", 5) == 0 || strncmp(symbol->name, "pmpi_", 5) == 0;
    uint32_t underscores = (uint32_t)LG_MIN(strspn(symbol->name, "_") + is_alias, 7);
    return (symbol->attributes & LG_SYMBOL_UNTYPED ? 1U << 9 : 0) | (symbol->size ? 0 : 1U << 8) |
           (symbol->flags & LG_ELF_FUNCTION_IFUNC ? 0 : 1U << 7) |
           (symbol->attributes & LG_SYMBOL_LOCAL ? 1U << 6 : 0) |
           (symbol->attributes & LG_SYMBOL_HIDDEN_VERSION ? 1U << 5 : 0) | underscores << 1 |
           (symbol->attributes & LG_SYMBOL_WEAK ? 1 : 0);
}

static bool is_preferred_alias(const struct lg_code_symbol *a, const struct lg_code_symbol *b)
{
    int order = LG_COMPARE(get_alias_rank(a), get_alias_rank(b));
    if (!order)
        order = LG_COMPARE(strlen(a->name), strlen(b->name));
    return (order ? order : strcmp(a->name, b->name)) < 0;
}

static void truncate_previous_function(struct lg_elf *elf, uint64_t vaddr, bool only_if_estimated)
{
    if (!elf->functions.count)
        return;
    struct lg_elf_function *previous = &elf->functions.items[elf->functions.count - 1];
    if (!only_if_estimated || previous->flags & LG_ELF_FUNCTION_SIZE_ESTIMATED)
        previous->size = (uint32_t)LG_MIN(previous->size, vaddr - previous->vaddr);
}

/* A label with no type and no FDE may be data, which a probe would corrupt. */
static bool is_function_start(const struct builder *builder, const struct candidate *candidate)
{
    bool has_data = false;
    for (uint32_t i = 0; i < candidate->symbol_count; i++) {
        if (!(candidate->symbols[i].attributes & (LG_SYMBOL_UNTYPED | LG_SYMBOL_DATA)))
            return true;
        has_data |= candidate->symbols[i].attributes & LG_SYMBOL_DATA;
    }
    return candidate->has_fde && !has_data && candidate->vaddr >= builder->known_end;
}

/* A local untyped label may be just a branch target, so it does not end a function. */
static bool ends_estimated_size(const struct candidate *candidate)
{
    for (uint32_t i = 0; i < candidate->symbol_count; i++)
        if (candidate->symbols[i].attributes != (LG_SYMBOL_UNTYPED | LG_SYMBOL_LOCAL))
            return true;
    return false;
}

static void assign_symbols(struct lg_elf *elf, const struct candidate *candidate,
                           struct lg_elf_function *function)
{
    const struct lg_code_symbol *best = nullptr;
    for (uint32_t i = 0; i < candidate->symbol_count; i++) {
        struct lg_code_symbol *symbol = &candidate->symbols[i];
        if (symbol->attributes & LG_SYMBOL_DATA)
            continue;
        symbol->function_index = elf->functions.count;
        function->flags |= symbol->flags;
        function->size = LG_MAX(function->size, symbol->size);
        if (!best || is_preferred_alias(symbol, best))
            best = symbol;
    }
    function->symbol = best ? best->name : nullptr;
    if (best && lg_symbol_is_cold(best->name))
        function->flags |= LG_ELF_FUNCTION_FRAGMENT;
}

/* On arm64, LLVM 14 can emit CFI that describes the complete frame from the first instruction. So a
 * function with a symbol and its own FDE is not classified as a fragment there. */
static uint32_t get_fde_flags(const struct lg_fde *fde, const struct lg_elf_function *function)
{
    bool is_entry_point =
        LG_ARM64 && function->symbol && fde->vaddr == function->vaddr && !fde->cie.is_signal_frame;
    return lg_cfi_get_entry_flags(fde, function->vaddr) &
           ~(is_entry_point ? LG_ELF_FUNCTION_FRAGMENT : 0U);
}

static void add_function(struct builder *builder, const struct candidate *candidate,
                         const struct lg_span *span)
{
    struct lg_elf *elf = builder->elf;
    struct lg_elf_function function = {.vaddr = candidate->vaddr};
    assign_symbols(elf, candidate, &function);
    const struct lg_fde_range *range = lg_find_fde_range(elf, function.vaddr);
    if (range && lg_read_fde(elf, range->offset, &builder->fde))
        function.flags |= get_fde_flags(&builder->fde, &function);
    if (range && !function.symbol && !function.flags && lg_fde_is_cold_fragment(elf, range))
        function.flags |= LG_ELF_FUNCTION_FRAGMENT;
    if (function.vaddr == elf->image.entry_vaddr)
        function.flags |= LG_ELF_FUNCTION_OUTERMOST;

    uint64_t span_end = span->vaddr + span->size, end = function.vaddr + function.size;
    if (!function.size)
        end = range ? range->vaddr + range->size : builder->known_end;
    if (end > function.vaddr) {
        end = LG_MIN(end, span_end);
        builder->known_end = LG_MAX(builder->known_end, end);
    } else {
        end = span_end;
        function.flags |= LG_ELF_FUNCTION_SIZE_ESTIMATED;
    }
    function.size = (uint32_t)LG_MIN(end - function.vaddr, UINT32_MAX);
    truncate_previous_function(elf, function.vaddr, false);
    LG_PUSH(&elf->functions, function);
}

static void process_candidate(struct builder *builder, const struct candidate *candidate)
{
    const struct lg_span *span = lg_image_find_span(&builder->elf->image, candidate->vaddr);
    if (span == builder->plt)
        return;
    if (is_function_start(builder, candidate))
        add_function(builder, candidate, span);
    else if (ends_estimated_size(candidate))
        truncate_previous_function(builder->elf, candidate->vaddr, true);
}

/* Each PLT section becomes one fragment, named after the section. */
static void list_plts(const struct lg_elf *elf, struct lg_elf_function *plts, uint32_t *count)
{
    static const char *const names[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
    for (size_t i = 0; i < LG_ARRAY_SIZE(names); i++) {
        struct cursor section = lg_file_read_raw_section(elf->file, names[i]);
        const struct lg_span *span = lg_image_find_code_span(&elf->image, section.vaddr);
        if (section.size && span && span->size <= UINT32_MAX)
            plts[(*count)++] = (struct lg_elf_function){span->vaddr, (uint32_t)span->size,
                                                        LG_ELF_FUNCTION_FRAGMENT, names[i]};
    }
    lg_sort_by_address(plts, *count, sizeof(*plts));
}

static void add_plt(struct builder *builder, const struct lg_elf_function *plt)
{
    const struct lg_span *span = lg_image_find_span(&builder->elf->image, plt->vaddr);
    if (span != builder->plt)
        LG_PUSH(&builder->elf->functions, *plt);
    builder->plt = span;
}

static void remove_unused_symbols(struct lg_elf *elf)
{
    uint32_t output_count = 0;
    LG_FOR_EACH (symbol, &elf->symbols) {
        if (symbol->function_index != LG_NONE)
            elf->symbols.items[output_count++] = *symbol;
        else if (symbol->attributes & LG_SYMBOL_UNTYPED)
            LG_PUSH(&elf->untyped_labels, symbol->name);
    }
    elf->symbols.count = output_count;
}

void lg_build_functions(struct lg_elf *elf)
{
    struct builder builder = {.elf = elf, .fde = NO_FDE};
    struct lg_elf_function plts[4];
    uint32_t plt_count = 0, plt = 0, symbol = 0, range = 0;
    list_plts(elf, plts, &plt_count);
    for (;;) {
        uint64_t symbol_vaddr =
            symbol < elf->symbols.count ? elf->symbols.items[symbol].vaddr : UINT64_MAX;
        uint64_t fde_vaddr =
            range < elf->fde_ranges.count ? elf->fde_ranges.items[range].vaddr : UINT64_MAX;
        struct candidate candidate = {.vaddr = LG_MIN(symbol_vaddr, fde_vaddr),
                                      .has_fde = fde_vaddr <= symbol_vaddr};
        while (plt < plt_count && plts[plt].vaddr <= candidate.vaddr)
            add_plt(&builder, &plts[plt++]);
        if (candidate.vaddr == UINT64_MAX)
            break;
        for (; symbol < elf->symbols.count && elf->symbols.items[symbol].vaddr == candidate.vaddr;
             symbol++) {
            candidate.symbols = &elf->symbols.items[symbol - candidate.symbol_count];
            elf->symbols.items[symbol].function_index = LG_NONE;
            candidate.symbol_count++;
        }
        while (range < elf->fde_ranges.count &&
               elf->fde_ranges.items[range].vaddr == candidate.vaddr)
            range++;
        process_candidate(&builder, &candidate);
    }
    remove_unused_symbols(elf);
    elf->image.functions = elf->functions.items;
    elf->image.function_count = elf->functions.count;
}

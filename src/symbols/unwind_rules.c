/* SPDX-License-Identifier: BSD-2-Clause */
/* Converts the unwind tables of an address range into the sampler's unwind rules. */
#include <dwarf.h>

#include "cfi.h"
#include "go_unwind.h"

static constexpr uint32_t MAX_CFI_INSTRUCTIONS = 1 << 20;
static constexpr uint32_t PLT_ENTRY_SIZE = 16;
/* The code at the ELF entry point may have no FDE. It makes its call within this many bytes. */
static constexpr uint32_t ENTRY_CODE_SIZE = 96;

/* A rule, and the exclusive end of the range to which it applies. */
struct rule_range {
    struct lg_unwind_rule rule;
    uint64_t end;
};

static bool consume_operation(struct cursor *expression, uint8_t operation)
{
    if (!expression->size || expression->bytes[0] != operation)
        return false;
    cursor_consume(expression, 1);
    return true;
}

static bool set_base(struct lg_unwind_rule *rule, uint64_t column, uint64_t offset)
{
    if (get_column_register(column) == LG_NO_REGISTER || (int64_t)offset != (int32_t)offset)
        return false;
    rule->base = get_column_register(column);
    rule->offset = (int32_t)offset;
    return true;
}

/* A PLT entry pushes a word: its CFA expression adds 8 where (rip & 15) >= a literal. */
static bool read_plt_expression(struct cursor rest, uint64_t vaddr, struct rule_range *result)
{
    static const uint8_t prefix[] = {DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and};
    static const uint8_t suffix[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
    if (rest.size != sizeof(prefix) + 1 + sizeof(suffix) ||
        memcmp(rest.bytes, prefix, sizeof(prefix)) != 0 ||
        memcmp(rest.bytes + sizeof(prefix) + 1, suffix, sizeof(suffix)) != 0)
        return false;
    uint64_t entry = vaddr - vaddr % PLT_ENTRY_SIZE;
    uint64_t push_end = entry + (uint8_t)(rest.bytes[sizeof(prefix)] - DW_OP_lit0);
    result->rule.addend = vaddr >= push_end ? 8 : 0;
    result->end = LG_MIN(result->end, vaddr >= push_end ? entry + PLT_ENTRY_SIZE : push_end);
    return true;
}

/* Supports the expressions of PLTs, realigned stacks, and assembly that saves its stack pointer. */
static bool read_cfa_expression(struct cursor expression, uint64_t vaddr, struct rule_range *result)
{
    struct lg_unwind_rule *rule = &result->rule;
    uint64_t column = (uint64_t)CURSOR_READ(&expression, uint8_t) - DW_OP_breg0;
    if (!set_base(rule, column, cursor_read_leb128(&expression, true)))
        return false;
    if (read_plt_expression(expression, vaddr, result))
        return true;
    if (consume_operation(&expression, DW_OP_deref))
        rule->kind = LG_RULE_INDIRECT;
    if (consume_operation(&expression, DW_OP_plus_uconst))
        rule->addend = (int32_t)cursor_read_uleb128(&expression);
    return !expression.size && !expression.failed;
}

static int16_t get_short_offset(struct cfi_register_rule saved)
{
    return (int16_t)((int64_t)saved.offset == (int16_t)saved.offset ? saved.offset : 0);
}

static struct rule_range read_row(const struct cfi_row *row, uint64_t vaddr, uint64_t end)
{
    if (row->return_undefined)
        return (struct rule_range){{.kind = LG_RULE_OUTERMOST}, end};
    struct cursor fp = row->fp.expression;
    struct rule_range result = {
        {.kind = LG_RULE_PLAIN,
         .fp_points_to_saved =
             fp.size == 2 && fp.bytes[0] == DW_OP_breg0 + FP_COLUMN && !fp.bytes[1],
         .fp_offset = get_short_offset(row->fp),
         .unwound_offset = get_short_offset(LG_ARM64 ? row->return_address : row->unwound)},
        end};
    bool is_known = row->cfa_column == NO_COLUMN
                        ? read_cfa_expression(row->cfa_expression, vaddr, &result)
                        : set_base(&result.rule, row->cfa_column, row->cfa_offset);
    /* As in vfork. With another base, as in longjmp, the CFA is not the caller's stack pointer. */
    if (row->return_address.is_in_register) {
        struct lg_unwind_rule *rule = &result.rule;
        rule->return_register = get_column_register(row->return_address.column);
        is_known &= row->cfa_column == SP_COLUMN && rule->return_register != LG_NO_REGISTER;
        rule->kind = is_known ? LG_RULE_REGISTER : LG_RULE_UNKNOWN;
        return result;
    }
    int64_t return_offset = LG_ARM64 ? result.rule.unwound_offset : -LG_CALL_PUSHES;
    if (!is_known || (int64_t)row->return_address.offset != return_offset)
        return (struct rule_range){{.kind = LG_RULE_UNKNOWN}, end};
    return result;
}

static void append_row(lg_elf_unwind_rows *rows, uint32_t first, uint64_t vaddr,
                       struct lg_unwind_rule rule)
{
    if (rows->count == first ||
        memcmp(&rows->items[rows->count - 1].rule, &rule, sizeof(rule)) != 0)
        LG_PUSH(rows, (struct lg_elf_unwind_row){vaddr, rule});
}

/* `fde` is nullptr for an entry that could not be read. */
static void append_fde_rows(const struct lg_fde *fde, uint64_t vaddr, uint64_t end,
                            lg_elf_unwind_rows *rows, uint32_t first)
{
    struct cfi_interpreter interpreter;
    bool is_valid = fde && lg_cfi_start(&interpreter, fde, MAX_CFI_INSTRUCTIONS);
    while (vaddr < end) {
        struct rule_range result = {{.kind = LG_RULE_UNKNOWN}, end};
        if (is_valid && fde->cie.is_signal_frame)
            result.rule.kind = LG_RULE_SIGNAL;
        else if (is_valid && lg_cfi_run_to(&interpreter, vaddr))
            result = read_row(&interpreter.row, vaddr, LG_MIN(interpreter.vaddr, end));
        append_row(rows, first, vaddr, result.rule);
        vaddr = result.end;
    }
}

/* The kernel's arm64 signal trampoline has no FDE. It is a nop followed by rt_sigreturn. */
static bool is_before_signal_return(const struct lg_elf *elf, uint64_t vaddr)
{
    static const uint32_t code[] = {0xd503201f, 0xd2801168, 0xd4000001};
    struct cursor bytes = lg_file_read_at_vaddr(elf->file, vaddr);
    return bytes.size >= sizeof(code) && memcmp(bytes.bytes, code, sizeof(code)) == 0;
}

/* On arm64, PLT stubs have no FDE either. */
static struct rule_range infer_arm64_rule(const struct lg_elf *elf, uint64_t vaddr, uint64_t end)
{
    uint32_t function = lg_image_find_function(&elf->image, vaddr);
    const char *symbol = function == LG_NONE ? nullptr : elf->image.functions[function].symbol;
    if (symbol && symbol[0] == '.' && strstr(symbol, "plt"))
        return (struct rule_range){LG_FRAMELESS_RULE, end};
    uint64_t next = vaddr - vaddr % LG_CODE_ALIGNMENT + LG_CODE_ALIGNMENT;
    if (is_before_signal_return(elf, next - LG_CODE_ALIGNMENT))
        return (struct rule_range){{.kind = LG_RULE_SIGNAL},
                                   next + UINT64_C(2) * LG_CODE_ALIGNMENT};
    return (struct rule_range){LG_FRAME_POINTER_RULE(LG_RULE_PLAIN), next};
}

static struct rule_range infer_rule(const struct lg_elf *elf, uint64_t vaddr)
{
    const struct lg_image *image = &elf->image;
    uint32_t upper_bound = lg_find_upper_bound(image->functions, image->function_count,
                                               sizeof(*image->functions), vaddr);
    uint64_t end =
        upper_bound < image->function_count ? image->functions[upper_bound].vaddr : UINT64_MAX;
    uint32_t flags = upper_bound ? image->functions[upper_bound - 1].flags : 0;
    if (flags & LG_ELF_FUNCTION_GO && !(flags & LG_ELF_FUNCTION_OUTERMOST)) {
        struct lg_unwind_rule rule = lg_get_go_unwind_rule(elf, vaddr, &end);
        return (struct rule_range){rule, end};
    }
    if (flags & LG_ELF_FUNCTION_GO || vaddr - image->entry_vaddr < ENTRY_CODE_SIZE)
        return (struct rule_range){{.kind = LG_RULE_OUTERMOST}, end};
    if (LG_ARM64)
        return infer_arm64_rule(elf, vaddr, end);
    return (struct rule_range){LG_FRAME_POINTER_RULE(LG_RULE_PLAIN),
                               vaddr < image->entry_vaddr ? LG_MIN(end, image->entry_vaddr) : end};
}

/* Returns the range that covers `vaddr`, or nullptr. Lowers `*end` to where the result changes. */
static const struct lg_fde_range *find_fde_range(const struct lg_fde_range *fde_ranges,
                                                 uint32_t count, uint64_t vaddr, uint64_t *end)
{
    uint32_t upper_bound = lg_find_upper_bound(fde_ranges, count, sizeof(*fde_ranges), vaddr);
    if (upper_bound < count)
        *end = LG_MIN(*end, fde_ranges[upper_bound].vaddr);
    const struct lg_fde_range *range = upper_bound ? &fde_ranges[upper_bound - 1] : nullptr;
    if (!range || vaddr - range->vaddr >= range->size)
        return nullptr;
    *end = LG_MIN(*end, range->vaddr + range->size);
    return range;
}

/* The entries that Go's linker writes to .debug_frame do not describe stack switches. */
static bool is_go_code(const struct lg_elf *elf, uint64_t vaddr)
{
    const struct lg_elf_function *function = FIND_FLOOR(&elf->functions, vaddr);
    return function && function->flags & LG_ELF_FUNCTION_GO;
}

void lg_elf_get_unwind_rows(const struct lg_elf *elf, uint64_t vaddr, uint64_t end,
                            lg_elf_unwind_rows *rows)
{
    for (uint32_t first = rows->count; vaddr < end;) {
        uint64_t next = end;
        struct lg_fde fde = NO_FDE;
        const struct lg_fde_range *range =
            find_fde_range(elf->fde_ranges.items, elf->fde_ranges.count, vaddr, &next);
        const struct lg_fde_range *debug_range =
            range || is_go_code(elf, vaddr)
                ? nullptr
                : find_fde_range(elf->debug_fde_ranges.items, elf->debug_fde_ranges.count, vaddr,
                                 &next);
        if (range || debug_range) {
            bool is_valid = range ? lg_read_fde(elf, range->offset, &fde)
                                  : lg_read_debug_fde(elf, debug_range->offset, &fde);
            append_fde_rows(is_valid ? &fde : nullptr, vaddr, next, rows, first);
        } else {
            struct rule_range result = infer_rule(elf, vaddr);
            append_row(rows, first, vaddr, result.rule);
            next = result.end > vaddr ? LG_MIN(next, result.end) : next;
        }
        vaddr = next;
    }
}

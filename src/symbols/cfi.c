/* SPDX-License-Identifier: BSD-2-Clause */
#include "cfi.h"

#include <dwarf.h>

/* Bounds the time spent on one function. One that exceeds it is classified as a fragment. */
static constexpr uint32_t MAX_ENTRY_INSTRUCTIONS = 4096;

/* The operands of each opcode: u is ULEB128, s SLEB128, b a block, and a digit a size in bytes. */
static const char *const operand_forms[] = {
    [DW_CFA_nop] = "",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "uu",
    [DW_CFA_restore_extended] = "u",
    [DW_CFA_undefined] = "u",
    [DW_CFA_same_value] = "u",
    [DW_CFA_register] = "uu",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "uu",
    [DW_CFA_def_cfa_register] = "u",
    [DW_CFA_def_cfa_offset] = "u",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "ub",
    [DW_CFA_offset_extended_sf] = "us",
    [DW_CFA_def_cfa_sf] = "us",
    [DW_CFA_def_cfa_offset_sf] = "s",
    [DW_CFA_val_offset] = "uu",
    [DW_CFA_val_offset_sf] = "us",
    [DW_CFA_val_expression] = "ub",
    [DW_CFA_AARCH64_negate_ra_state] = "",
    [DW_CFA_GNU_args_size] = "u",
    [DW_CFA_GNU_negative_offset_extended] = "uu",
};

/* Returns the opcode. Short forms, which encode an operand in it, map to their long equivalents. */
static uint8_t decode_instruction(struct cursor *code, const struct lg_cie *cie,
                                  uint64_t operands[2], struct cursor *block)
{
    uint8_t opcode = CURSOR_READ(code, uint8_t);
    operands[0] = opcode & 0x3f;
    switch (opcode & 0xc0) {
    case DW_CFA_advance_loc:
        return DW_CFA_advance_loc1;
    case DW_CFA_offset:
        operands[1] = cursor_read_uleb128(code);
        return DW_CFA_offset_extended;
    case DW_CFA_restore:
        return DW_CFA_restore_extended;
    }
    if (opcode >= LG_ARRAY_SIZE(operand_forms) || !operand_forms[opcode]) {
        *code = FAILED_CURSOR;
        return DW_CFA_nop;
    }
    for (const char *form = operand_forms[opcode]; *form; form++, operands++) {
        *operands = 0;
        if (*form == 'u')
            *operands = cursor_read_uleb128(code);
        else if (*form == 's')
            *operands = cursor_read_leb128(code, true) * cie->data_alignment;
        else if (*form == 'b')
            *block = cursor_consume(code, cursor_read_uleb128(code));
        else
            cursor_read(code, operands, (size_t)(*form - '0'));
    }
    return opcode;
}

/* Returns NULL for a register that the unwinder does not track. */
static struct cfi_register_rule *find_register_rule(const struct cfi_interpreter *interpreter,
                                                    struct cfi_row *row, uint64_t column)
{
    if (column == interpreter->cie->return_column)
        return &row->return_address;
    return column == FP_COLUMN ? &row->fp : column == UNWOUND_COLUMN ? &row->unwound : nullptr;
}

static void set_register_rule(struct cfi_interpreter *interpreter, uint8_t opcode,
                              const uint64_t operands[2], struct cursor block)
{
    struct cfi_register_rule *rule =
        find_register_rule(interpreter, &interpreter->row, operands[0]);
    if (!rule)
        return;
    *rule = (struct cfi_register_rule){};
    if (opcode == DW_CFA_offset_extended)
        rule->offset = operands[1] * interpreter->cie->data_alignment;
    else if (opcode == DW_CFA_offset_extended_sf)
        rule->offset = operands[1];
    else if (opcode == DW_CFA_expression)
        rule->expression = block;
    else if (opcode == DW_CFA_register)
        *rule = (struct cfi_register_rule){.is_in_register = true, .column = operands[1]};
    else if (opcode == DW_CFA_restore_extended)
        *rule = *find_register_rule(interpreter, &interpreter->initial, operands[0]);
    if (rule == &interpreter->row.return_address)
        interpreter->row.return_undefined = opcode == DW_CFA_undefined;
}

static bool execute_instruction(struct cfi_interpreter *interpreter)
{
    uint64_t operands[2] = {};
    struct cursor block = {};
    struct cfi_row *row = &interpreter->row;
    uint8_t opcode = decode_instruction(&interpreter->code, interpreter->cie, operands, &block);
    switch (opcode) {
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        interpreter->vaddr += operands[0] * interpreter->cie->code_alignment;
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        row->cfa_column = operands[0];
        row->cfa_offset = operands[1];
        break;
    case DW_CFA_def_cfa_register:
        row->cfa_column = operands[0];
        break;
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = operands[0];
        break;
    case DW_CFA_def_cfa_expression:
        row->cfa_column = NO_COLUMN;
        row->cfa_expression = block;
        break;
    case DW_CFA_remember_state:
        if (interpreter->depth == LG_ARRAY_SIZE(interpreter->state_stack))
            return false;
        interpreter->state_stack[interpreter->depth++] = *row;
        break;
    case DW_CFA_restore_state:
        if (!interpreter->depth)
            return false;
        *row = interpreter->state_stack[--interpreter->depth];
        break;
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
    case DW_CFA_GNU_args_size:
        break;
    default:
        set_register_rule(interpreter, opcode, operands, block);
    }
    return !interpreter->code.failed;
}

bool lg_cfi_run_to(struct cfi_interpreter *interpreter, uint64_t vaddr)
{
    while (interpreter->code.size && interpreter->vaddr <= vaddr)
        if (!interpreter->remaining_instructions-- || !execute_instruction(interpreter))
            return false;
    if (interpreter->vaddr <= vaddr)
        interpreter->vaddr = UINT64_MAX;
    return true;
}

bool lg_cfi_start(struct cfi_interpreter *interpreter, const struct lg_fde *fde,
                  uint32_t max_instructions)
{
    interpreter->cie = &fde->cie;
    interpreter->code = fde->cie.instructions;
    interpreter->vaddr = fde->vaddr;
    interpreter->row = interpreter->initial = (struct cfi_row){.cfa_column = NO_COLUMN};
    interpreter->depth = 0;
    interpreter->remaining_instructions = max_instructions;
    if (!lg_cfi_run_to(interpreter, fde->vaddr))
        return false;
    interpreter->initial = interpreter->row;
    interpreter->code = fde->instructions;
    interpreter->vaddr = fde->vaddr;
    return true;
}

uint32_t lg_cfi_get_entry_flags(const struct lg_fde *fde, uint64_t vaddr)
{
    struct cfi_interpreter interpreter;
    if (fde->cie.is_signal_frame || !lg_cfi_start(&interpreter, fde, MAX_ENTRY_INSTRUCTIONS) ||
        !lg_cfi_run_to(&interpreter, vaddr))
        return LG_ELF_FUNCTION_FRAGMENT;
    if (interpreter.row.return_undefined)
        return LG_ELF_FUNCTION_OUTERMOST;
    bool is_call_frame =
        interpreter.row.cfa_column == SP_COLUMN && interpreter.row.cfa_offset == LG_CALL_PUSHES;
    return is_call_frame ? 0 : LG_ELF_FUNCTION_FRAGMENT;
}

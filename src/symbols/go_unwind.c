/* SPDX-License-Identifier: BSD-2-Clause */
#include "go_unwind.h"

#include "go_table.h"

/* The runtime's stack-switching functions are all shorter than this. */
static constexpr uint64_t MAX_SWITCH_FUNCTION_SIZE = 1024;

#define STARTS_WITH(code, literal)                                                                 \
    ((code).size >= sizeof(literal) - 1 && memcmp((code).bytes, literal, sizeof(literal) - 1) == 0)

static bool is_function(const struct lg_go_frame *frame, const char *name)
{
    return strcmp(frame->function_name, name) == 0;
}

/* Returns the code after the first `pattern` between the function's start and `vaddr`. */
static struct cursor find_earlier_code(const struct lg_elf *elf, const struct lg_go_frame *frame,
                                       uint64_t vaddr, const char *pattern)
{
    struct cursor code =
        cursor_slice(lg_file_read_at_vaddr(elf->file, frame->function_vaddr), 0,
                     LG_MIN(vaddr - frame->function_vaddr, MAX_SWITCH_FUNCTION_SIZE));
    const uint8_t *match =
        code.size ? memmem(code.bytes, code.size, pattern, strlen(pattern)) : nullptr;
    return match ? cursor_seek(code, (uint64_t)(match - code.bytes) + strlen(pattern))
                 : FAILED_CURSOR;
}

static struct lg_unwind_rule get_arm64_rule(const struct lg_elf *elf,
                                            const struct lg_go_frame *frame, uint64_t vaddr)
{
    /* ldr x29, [x28, #104]: the frame pointer now comes from g0, and leads to no caller. */
    if (frame->writes_sp && !find_earlier_code(elf, frame, vaddr, "\x9d\x37\x40\xf9").failed)
        return (struct lg_unwind_rule){.kind = LG_RULE_UNKNOWN};
    return frame->size ? LG_FRAME_POINTER_RULE(LG_RULE_GO) : LG_FRAMELESS_RULE;
}

/* The rule for the return address of asmcgocall's call to C. */
static struct lg_unwind_rule get_cgo_call_rule(const struct lg_elf *elf,
                                               const struct lg_go_frame *frame, uint64_t vaddr)
{
    /* and $-16, %rsp; mov %rdi, OFFSET(%rsp), which saves the g. */
    struct cursor operand =
        find_earlier_code(elf, frame, vaddr, "\x48\x83\xe4\xf0\x48\x89\x7c\x24");
    uint8_t g_offset = CURSOR_READ(&operand, uint8_t);
    return (struct lg_unwind_rule){.kind = operand.failed ? LG_RULE_UNKNOWN : LG_RULE_GO_CGO_CALL,
                                   .base = LG_SP,
                                   .fp_offset = frame->size ? -16 : 0,
                                   .offset = g_offset,
                                   .addend = (int32_t)(frame->size + LG_CALL_PUSHES)};
}

/* Whether the instruction is in a prologue before %rbp is set, or an epilogue after it is restored:
 * lea N(%rsp), %rbp; mov %rsp, %rbp; or add $N, %rsp before a ret. */
static bool has_callers_fp(struct cursor code)
{
    return STARTS_WITH(code, "\x48\x8d\x6c\x24") || STARTS_WITH(code, "\x48\x89\xe5") ||
           (STARTS_WITH(code, "\x48\x83\xc4") && CURSOR_GET_ITEM(code, uint8_t, 4) == 0xc3);
}

/* The frame size is exact at every instruction, which the frame pointer is not: prologues set it
 * late, and assembly may use it for data. It serves only where the function writes %rsp. */
static struct lg_unwind_rule get_x86_rule(const struct lg_elf *elf, const struct lg_go_frame *frame,
                                          uint64_t vaddr, uint64_t *end)
{
    struct cursor code = lg_file_read_at_vaddr(elf->file, vaddr);
    struct lg_unwind_rule rule = {.kind = LG_RULE_PLAIN,
                                  .base = LG_SP,
                                  .fp_offset = frame->size ? -16 : 0,
                                  .offset = (int32_t)(frame->size + LG_CALL_PUSHES)};
    /* A signal handler injects the calls to these. */
    if (is_function(frame, "runtime.asyncPreempt") || is_function(frame, "runtime.sigpanic"))
        rule.kind = LG_RULE_INTERRUPTED;
    /* mov %rbp, N(%rsp) at the start of a frame: the slot has not been written yet. */
    if (STARTS_WITH(code, "\x48\x89\x6c\x24") || STARTS_WITH(code, "\x48\x89\xac\x24")) {
        struct lg_go_frame previous = lg_get_go_frame(&elf->go, vaddr - 1);
        if (previous.size == 0) {
            rule.fp_offset = 0;
            *end = vaddr + 1;
            return rule;
        }
    }
    if (!frame->writes_sp || vaddr == frame->function_vaddr)
        return rule;
    bool is_cgo_call = is_function(frame, "runtime.asmcgocall");
    struct cursor from_previous_byte = lg_file_read_at_vaddr(elf->file, vaddr - 1);
    if (is_cgo_call && STARTS_WITH(from_previous_byte, "\xff\xd0")) /* call *%rax */
        return get_cgo_call_rule(elf, frame, vaddr);
    if (frame->size)
        return has_callers_fp(code) ? rule : LG_FRAME_POINTER_RULE(LG_RULE_GO);
    if (STARTS_WITH(code, "\xc3")) /* ret */
        return rule;
    if (is_cgo_call || is_function(frame, "runtime.systemstack"))
        return (struct lg_unwind_rule){.kind = LG_RULE_GO_SYSTEM_STACK, .addend = LG_CALL_PUSHES};
    return (struct lg_unwind_rule){.kind = LG_RULE_UNKNOWN};
}

struct lg_unwind_rule lg_get_go_unwind_rule(const struct lg_elf *elf, uint64_t vaddr, uint64_t *end)
{
    struct lg_go_frame frame = lg_get_go_frame(&elf->go, vaddr);
    if (frame.size < 0)
        return LG_FRAME_POINTER_RULE(LG_RULE_GO);
    *end = LG_MIN(*end, frame.writes_sp ? vaddr + 1 : frame.end);
    /* These never return. The goroutine that called them may already run on another thread. */
    if (is_function(&frame, "runtime.mcall") || is_function(&frame, "runtime.morestack") ||
        is_function(&frame, "gogo"))
        return (struct lg_unwind_rule){.kind = LG_RULE_OUTERMOST};
    return LG_ARM64 ? get_arm64_rule(elf, &frame, vaddr) : get_x86_rule(elf, &frame, vaddr, end);
}

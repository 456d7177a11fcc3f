# SPDX-License-Identifier: BSD-2-Clause
"""Code that the decoder cannot read, and Intel APX, which it reads by translation."""

import re

import pytest

from callgrind_oracle import ARM64
from generator import Program
from harness import ROOT

# Without APX, the handler gives each APX instruction its effect on rsp and skips it.
APX_PROGRAM = r"""
#define _GNU_SOURCE
#include <signal.h>
#include <ucontext.h>
void outer(long count);
__attribute__((noipa)) void inner(void) {}
__asm__(".text; .globl outer; .type outer, @function; outer:"
        "pushp %r16; push2 %r17, %r18; mov %rdi, %r20; push %rbx; push %rbx; mov %rdi, %rbx;"
        "1: add %r20, %r21, %r22; call inner; dec %rbx; jnz 1b;"
        "pop %rbx; pop %rbx; pop2 %r18, %r17; popp %r16; ret; .size outer, . - outer");
static void emulate(int, siginfo_t *, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (void *)registers[REG_RIP];
    int opcode = code[*code == 0x62 ? 4 : 2];
    registers[REG_RSP] += opcode == 0x50 ? -8 : opcode == 0x58 ? 8 : opcode == 0xff ? -16 : opcode == 0x8f ? 16 : 0;
    registers[REG_RIP] += *code == 0x62 ? 6 : opcode == 0x89 ? 4 : 3;
}
int main(void)
{
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = emulate, .sa_flags = SA_SIGINFO}, nullptr);
    for (int i = 0; i < 3; i++) {
        outer(10);
        inner();
    }
}
"""


def compile_source(lab, source, *command):
    (lab.directory / "source").write_text(source)
    result = lab.run(*command, "-w", f"-I{ROOT}/tests/fixtures", "source", "-o", "program")
    assert result.status == 0, result.stderr
    return lab.directory / "program"


def disassemble(lab, program):
    """Returns {function: {offset: the first byte of the instruction there}}."""
    functions = {}
    for line in lab.run("llvm-objdump-22", "-d", program).stdout.splitlines():
        if label := re.fullmatch(r"([0-9a-f]+) <(.*)>:", line):
            start_address, first_bytes = int(label[1], 16), functions.setdefault(label[2], {})
        elif instruction := re.match(r" *([0-9a-f]+): ([0-9a-f]{2}) ", line):
            first_bytes[int(instruction[1], 16) - start_address] = instruction[2]
    return functions


def get_block_counts(profile):
    return [(row["count"], row["exact"]) for row in sorted(profile.rows("blocks"), key=lambda row: row["address"])]


def test_undecoded_loops_are_not_counted_as_calls(lab):
    result, profile = lab.launch([lab.copy("blocks/undecoded")])
    assert result.status == 0
    profile.assert_exact(dict.fromkeys(
        ["loops_after_entry", "loops_indirectly", "loops_to_entry", "is_jumped_into", "jumps_into_other"], 3))
    listing = lab.livegrind("list", "-b", lab.copy("blocks/undecoded", "listed"), "-f", "ambiguous_*").stdout
    assert len(re.findall(r"skipped .*may loop back to its entry", listing)) == 2
    assert not {"ambiguous_direct", "ambiguous_indirect"} & profile.calls().keys()


def test_loop_to_entry_with_conditional_tail_call(lab):
    _, profile = lab.launch([lab.copy("blocks/undecoded")], "-f", "may_leave_loop")
    profile.assert_exact({"may_leave_loop": 3})


def test_blocks_before_undecoded_code_are_lower_bounds(lab):
    _, profile = lab.launch([lab.copy("blocks/undecoded")], "--blocks", "loops_after_entry")
    assert get_block_counts(profile) == [(3, False), (60, False)]


if not ARM64:
    def test_apx_function_is_counted_and_timed(lab):
        program = compile_source(lab, APX_PROGRAM, "gcc", "-x", "c", "-O2")
        result, profile = lab.launch([program], "-f", "main", "-f", "inner", "--blocks", "outer")
        assert result.status == 0
        profile.assert_exact({"outer": 3, "inner": 33})
        assert (profile.edges()["outer", "inner"], profile.edges()["main", "inner"]) == (30, 3)
        assert get_block_counts(profile) == [(count, True) for count in (3, 30, 30, 3)]
        assert profile.rows("asm")[0]["text"] == ".byte 0xd5, 0x18, 0x50"

    @pytest.mark.parametrize("compiler", ["gcc", "clang-22"])
    def test_compiled_apx_code_is_followed(lab, compiler):
        program = compile_source(lab, Program(0).source, compiler, "-x", "c", "-O2", "-march=diamondrapids")
        functions = disassemble(lab, program)
        assert sum(not {"d5", "62"}.isdisjoint(first_bytes.values()) for first_bytes in functions.values()) > 5
        listing = lab.livegrind("list", "-b", program, "-f", "*").stdout
        assert "skipped" not in listing and "cannot be followed" not in listing
        entries = re.findall(r" \+(\d+).* program +(\S+)", listing)
        assert len(entries) > 20
        for offset, name in entries:
            assert functions[name][int(offset)] not in ("d5", "62"), name

    @pytest.mark.parametrize("code, loss_count", [
        ("jmp 1f; .byte 6; 1: mov %rdi, %rsp", None),
        ("mov %rsi, %r16; mov %rdi, %rsp", None),
        (".byte 6; mov %rdi, %rsp", 1),
        ("mov (%r16), %rsp", 1),
    ])
    def test_stack_switch_is_probed_or_reported(lab, code, loss_count):
        source = f'__asm__(".text; .type swap, @function; swap: {code}; ret; .size swap, . - swap"); int main() {{}}'
        result, profile = lab.launch([compile_source(lab, source, "gcc", "-x", "c")], "-f", "main", "--verbose")
        assert "changes stacks" in result.stderr.partition(f"read {lab.directory}/program")[0]
        assert profile.losses().get("unprobed_stack_switches") == loss_count

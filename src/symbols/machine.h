/* SPDX-License-Identifier: BSD-2-Clause */
/* ELF relocation types and DWARF register numbers for the build's architecture. */
#pragma once

#include <elf.h>

#include "abi/machine.h"

#if LG_ARM64

#define ELF_MACHINE EM_AARCH64
#define RELOCATION_NONE R_AARCH64_NONE
#define RELOCATION_RELATIVE R_AARCH64_RELATIVE
#define RELOCATION_PLT_SLOT R_AARCH64_JUMP_SLOT
#define RELOCATION_GOT_SLOT R_AARCH64_GLOB_DAT
#define RELOCATION_POINTER R_AARCH64_ABS64

#define FP_COLUMN 29
#define UNWOUND_COLUMN 30
#define SP_COLUMN 31

static inline uint8_t get_column_register(uint64_t column)
{
    return column <= SP_COLUMN ? (uint8_t)column : LG_NO_REGISTER;
}

#else

#define ELF_MACHINE EM_X86_64
#define RELOCATION_NONE R_X86_64_NONE
#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#define RELOCATION_PLT_SLOT R_X86_64_JUMP_SLOT
#define RELOCATION_GOT_SLOT R_X86_64_GLOB_DAT
#define RELOCATION_POINTER R_X86_64_64

#define UNWOUND_COLUMN 3
#define FP_COLUMN 6
#define SP_COLUMN 7

static inline uint8_t get_column_register(uint64_t column)
{
    static const uint8_t names[] = {
        LG_RAX, LG_RDX, LG_RCX, LG_RBX, LG_RSI, LG_RDI, LG_RBP, LG_RSP,
        LG_R8,  LG_R9,  LG_R10, LG_R11, LG_R12, LG_R13, LG_R14, LG_R15,
    };
    return column < sizeof(names) ? names[column] : LG_NO_REGISTER;
}

#endif

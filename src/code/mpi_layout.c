/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the fields that the argument reader needs in a build of Open MPI or MPICH, by analyzing the
 * library's own accessors, MPI_Type_size and MPI_Comm_rank. */
#include <string.h>

#include "isa.h"

/* An MPICH object pool has the kind of its objects at one of two offsets, followed by their
 * size. */
static constexpr uint32_t FIRST_POOL_KIND = 0x24;
static constexpr uint32_t LAST_POOL_KIND = 0x28;
static constexpr int KIND_COMMUNICATOR = 1;
static constexpr int KIND_DATATYPE = 3;
static constexpr int MPICH_TYPE_SIZE = 8;
static constexpr uint32_t MPICH_DATATYPE_NULL = 0x0c000000;
static constexpr uint32_t MPICH_CHAR = 0x4c000101;
/* The distance from a communicator's context ID to its rank, and the size of an object's header. */
static constexpr int MPICH_CONTEXT_DISTANCE = 8;
static constexpr int OPEN_MPI_4_CONTEXT_DISTANCE = 4;
static constexpr int HEADER_SIZE = 16;
/* The size limit of a function that only copies a field. */
static constexpr int MAX_GETTER_SIZE = 32;

struct accessor {
    uint32_t first_word; /* the offset of the first 64-bit field that it loads */
    uint32_t copied_int; /* the offset of the 32-bit field that it loads and directly stores */
    uint64_t pool;
    uint32_t pool_size_offset;
    uint64_t builtin_types;
};

/* Returns the offset of the field of `size` bytes that `move` loads, or 0. */
static uint32_t get_loaded_field(struct memory_move move, size_t size)
{
    return !move.stores && move.size == size && move.offset >= HEADER_SIZE ? (uint32_t)move.offset
                                                                           : 0;
}

static bool read_file_bytes(const struct lg_elf *elf, uint64_t vaddr, void *buffer, size_t size)
{
    const struct lg_span *span = lg_image_find_span(lg_elf_get_image(elf), vaddr);
    if (!span || vaddr - span->vaddr + size > span->size)
        return false;
    memcpy(buffer, span->bytes + (vaddr - span->vaddr), size);
    return true;
}

static bool is_builtin_type_table(const struct lg_elf *elf, uint64_t vaddr)
{
    struct lg_mpich_builtin_type types[2];
    return read_file_bytes(elf, vaddr, types, sizeof(types)) &&
           types[0].handle == MPICH_DATATYPE_NULL && types[1].handle == MPICH_CHAR;
}

/* Returns the offset of the object size in the pool at `vaddr`, or 0 if it is no pool of `kind`. */
static uint32_t find_pool_size_offset(const struct lg_elf *elf, uint64_t vaddr, uint32_t kind)
{
    uint32_t words[LAST_POOL_KIND / sizeof(uint32_t) + 2];
    if (!read_file_bytes(elf, vaddr, words, sizeof(words)))
        return 0;
    /* In the file, all words before the kind are zero. */
    uint32_t index = 0;
    while (index + 2 < LG_ARRAY_SIZE(words) && !words[index])
        index++;
    bool is_pool =
        index * sizeof(*words) >= FIRST_POOL_KIND && words[index] == kind && words[index + 1];
    return is_pool ? (index + 1) * sizeof(*words) : 0;
}

static struct accessor analyze_accessor(const struct lg_elf *elf, uint32_t index, uint32_t kind)
{
    const struct lg_image *image = lg_elf_get_image(elf);
    const struct lg_elf_function *elf_function =
        index == LG_NONE ? nullptr : &image->functions[index];
    uint32_t field = 0;
    struct accessor accessor = {};
    uint8_t field_register = LG_NO_REGISTER;
    struct lg_insn insn;
    for (uint32_t offset = 0; elf_function && offset < elf_function->size; offset += insn.length) {
        if (!lg_decode_instruction(image, elf_function->vaddr + offset, &insn))
            break;
        struct memory_move move = decode_memory_move(image, insn.vaddr);
        uint64_t referenced_vaddr = insn.reference;
        if (move.fixed_vaddr && !lg_elf_read_pointer(elf, move.fixed_vaddr, &referenced_vaddr))
            referenced_vaddr = insn.reference;
        if (!accessor.pool &&
            (accessor.pool_size_offset = find_pool_size_offset(elf, referenced_vaddr, kind)))
            accessor.pool = referenced_vaddr;
        if (is_builtin_type_table(elf, referenced_vaddr))
            accessor.builtin_types = referenced_vaddr;
        uint32_t callee =
            insn.control == LG_CONTROL_CALL ? lg_image_find_function(image, insn.target) : LG_NONE;
        if (!accessor.copied_int && callee != LG_NONE && elf_function->size > MAX_GETTER_SIZE &&
            image->functions[callee].size <= MAX_GETTER_SIZE)
            accessor.copied_int = analyze_accessor(elf, callee, kind).copied_int;
        if (!accessor.first_word)
            accessor.first_word = get_loaded_field(move, sizeof(uint64_t));
        if (!accessor.copied_int && move.stores && move.reg == field_register)
            accessor.copied_int = field;
        if (get_loaded_field(move, sizeof(uint32_t)) || insn.control != LG_CONTROL_NEXT) {
            field = get_loaded_field(move, sizeof(uint32_t));
            field_register = field ? move.reg : LG_NO_REGISTER;
        }
    }
    return accessor;
}

struct lg_mpi_layout lg_detect_mpi_layout(const struct lg_elf *elf)
{
    struct accessor type =
        analyze_accessor(elf, lg_elf_find_function(elf, "PMPI_Type_size"), KIND_DATATYPE);
    struct accessor communicator =
        analyze_accessor(elf, lg_elf_find_function(elf, "PMPI_Comm_rank"), KIND_COMMUNICATOR);
    uint32_t rank = communicator.copied_int;
    bool is_mpi_5 = lg_elf_find_function(elf, "PMPI_Abi_get_fortran_booleans") != LG_NONE;
    bool has_abi_name = strstr(lg_elf_get_image(elf)->soname, "libmpi_abi.");
    if (!has_abi_name && lg_elf_find_function(elf, "ompi_mpi_finalize") != LG_NONE) {
        /* With sessions, the members of a communicator no longer share a context ID. */
        bool has_context = rank && lg_elf_find_function(elf, "PMPI_Session_init") == LG_NONE;
        return (struct lg_mpi_layout){
            .family = LG_MPI_OPEN,
            .type_size_offset = type.first_word,
            .rank_offset = rank,
            .context_offset = has_context ? rank - OPEN_MPI_4_CONTEXT_DISTANCE : 0,
        };
    }
    /* Before MPI 5.0, libmpi_abi.so had the constants of a draft. */
    bool is_standard_abi =
        has_abi_name && is_mpi_5 && lg_elf_find_function(elf, "MPIR_Err_create_code") != LG_NONE;
    if (!is_standard_abi && (has_abi_name || lg_elf_find_function(elf, "MPIR_Dup_fn") == LG_NONE))
        return (struct lg_mpi_layout){};
    return (struct lg_mpi_layout){
        .family = LG_MPI_MPICH,
        .type_size_offset = MPICH_TYPE_SIZE,
        .rank_offset = rank,
        .context_offset = rank ? rank - MPICH_CONTEXT_DISTANCE : 0,
        .type_pool = type.pool,
        .communicator_pool = communicator.pool,
        .pool_size_offset = LG_MAX(type.pool_size_offset, communicator.pool_size_offset),
        .is_standard_abi = is_standard_abi,
        .has_groups = is_mpi_5,
        .builtin_types = type.builtin_types,
    };
}

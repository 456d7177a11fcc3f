/* SPDX-License-Identifier: BSD-2-Clause */
/* Decodes the handles of Open MPI and MPICH.
 *
 * The offset of a communicator's member table differs between builds, so it is searched for. An
 * offset is accepted only if it maps this process to the rank that its launcher assigned. */
#include "parallel.h"

#define WORD 8
#define SEARCHED_WORDS 256

/* In an Open MPI group, and in one of the processes that it points to. */
#define GROUP_SIZE 16
#define GROUP_RANK 20
#define GROUP_PROCESSES 32
#define PROCESS_RANK 44

/* An MPICH handle's top two bits say where its object is. */
#define BUILT_IN 1
#define DIRECT 2
#define WORLD 0x44000000
#define SELF 0x44000001
#define FLOAT_INT 0x8c000000
#define PAIR_TYPE_COUNT 5
#define POOL_BLOCKS 0x10
#define POOL_DIRECT 0x30

/* In the standard ABI, smaller handles are predefined. MPICH's others point to its own handle. */
#define ABI_FIRST_POINTER 0x1000
#define ABI_WORLD 0x101
#define ABI_SELF 0x102
#define ABI_FLOAT_INT 0x228

/* MPICH 5's communicator, from its rank on. */
struct mpich_communicator {
    uint32_t rank, size, padding;
    uint32_t group_low, group_high;
    uint32_t is_inter;
};

struct mpich_group {
    uint32_t handle, reference_count, size, rank;
    uint8_t has_list;
    uint64_t list_or_offset, stride;
};

/* How an MPICH 4 communicator numbers its members: `mode` is twice one of these, plus 1 if the
 * map is known to stay within the job, as that of every communicator but a listed one is. */
enum rank_map_mode {
    MAP_DIRECT,
    MAP_OFFSET,
    MAP_STRIDE,
    MAP_STRIDE_BLOCK,
    MAP_LIST,
};

struct rank_map {
    uint32_t mode, table, size;
    uint32_t offset, stride, block_size;
    uint64_t list_owner, list;
};

static __always_inline uint32_t read_int(uint64_t address)
{
    return (uint32_t)read_user(address, sizeof(uint32_t));
}

/* Returns the object's address, or 0 if `handle` is not in the pool. */
static __always_inline uint64_t find_pooled_object(const struct lg_rank_record *rank, uint64_t pool,
                                                   uint32_t handle)
{
    uint64_t size = read_int(pool + rank->layout.pool_size_offset);
    if (!pool || handle >> 30 < DIRECT)
        return 0;
    bool is_direct = handle >> 30 == DIRECT;
    uint64_t block = is_direct ? pool + POOL_DIRECT
                               : lg_read_word(pool + POOL_BLOCKS) + (handle >> 12 & 0x3fff) * WORD;
    uint64_t object = lg_read_word(block) + (handle & (is_direct ? 0x3ffffff : 0xfff)) * size;
    return read_int(object) == handle ? object : 0;
}

/* The size of a Fortran type depends on the compiler, so it is read from the library's table.
 * `index` is the low byte of MPICH's own handle for the type. */
static __always_inline uint64_t read_fortran_type_size(uint64_t table, uint64_t index)
{
    struct lg_mpich_builtin_type type;
    if (!table ||
        bpf_probe_read_user(&type, sizeof(type), (const void *)table + index * sizeof(type)) ||
        (type.handle & 0xff) != index || type.internal_handle >> 30 != BUILT_IN)
        return UNKNOWN;
    return type.internal_handle >> 8 & 0xff;
}

/* The handles are those of the MPI 5.0 standard's ABI, and the sizes those of LP64. */
__noinline uint64_t get_predefined_type_size(uint64_t table, uint32_t handle)
{
    switch (handle) {
    case 0x207:           /* MPI_PACKED */
    case 0x238 ... 0x239: /* MPI_C_BOOL, MPI_CXX_BOOL */
        return 1;
    case 0x208: /* MPI_SHORT */
    case 0x20c: /* MPI_UNSIGNED_SHORT */
        return 2;
    case 0x209: /* MPI_INT */
    case 0x20d: /* MPI_UNSIGNED */
    case 0x210: /* MPI_FLOAT */
    case 0x23c: /* MPI_WCHAR */
        return 4;
    case 0x22c: /* MPI_SHORT_INT */
        return 6;
    case 0x201 ... 0x203: /* MPI_AINT, MPI_COUNT, MPI_OFFSET */
    case 0x20a ... 0x20b: /* MPI_LONG, MPI_LONG_LONG */
    case 0x20e ... 0x20f: /* the same, unsigned */
    case 0x212 ... 0x214: /* float complex, MPI_DOUBLE */
    case 0x228:           /* MPI_FLOAT_INT */
    case 0x22b:           /* MPI_2INT */
        return 8;
    case 0x229 ... 0x22a: /* MPI_DOUBLE_INT, MPI_LONG_INT */
        return 12;
    case 0x216 ... 0x217: /* double complex */
    case 0x220:           /* MPI_LONG_DOUBLE */
        return 16;
    case 0x22d: /* MPI_LONG_DOUBLE_INT */
        return 20;
    case 0x224 ... 0x225: /* long double complex */
        return 32;
    case 0x240 ... 0x2ff: /* fixed sizes, whose logarithm is in bits 3 to 5 */
        return 1U << (handle >> 3 & 7);
    case 0x218: /* MPI_LOGICAL */
        return read_fortran_type_size(table, 0x1d);
    case 0x219 ... 0x21a: /* MPI_INTEGER, MPI_REAL */
        return read_fortran_type_size(table, 0x1b + handle - 0x219);
    case 0x21b ... 0x21c: /* MPI_COMPLEX, MPI_DOUBLE_PRECISION */
        return read_fortran_type_size(table, 0x1e + handle - 0x21b);
    case 0x21d: /* MPI_DOUBLE_COMPLEX */
        return read_fortran_type_size(table, 0x22);
    case 0x21e: /* MPI_CHARACTER */
        return read_fortran_type_size(table, 0x1a);
    case 0x230: /* MPI_2REAL */
        return read_fortran_type_size(table, 0x21);
    case 0x231: /* MPI_2DOUBLE_PRECISION */
        return read_fortran_type_size(table, 0x23);
    case 0x232: /* MPI_2INTEGER */
        return read_fortran_type_size(table, 0x20);
    default:
        return UNKNOWN;
    }
}

__noinline uint64_t get_type_size(uint32_t process, uint64_t handle)
{
    const struct lg_rank_record *rank = get_rank(process);
    if (!rank)
        return UNKNOWN;
    if (rank->layout.is_standard_abi) {
        if (handle < ABI_FIRST_POINTER)
            return get_predefined_type_size(rank->layout.builtin_types, (uint32_t)handle);
    } else if (rank->layout.family == LG_MPI_MPICH) {
        if ((uint32_t)handle >> 30 == BUILT_IN)
            return handle >> 8 & 0xff;
        /* The pair types have the same order in the standard ABI, but for MPI_2INT. */
        uint32_t pair_index = (uint32_t)handle - FLOAT_INT;
        if (pair_index < PAIR_TYPE_COUNT)
            return get_predefined_type_size(0, ABI_FLOAT_INT + pair_index + (pair_index > 2));
        handle = find_pooled_object(rank, rank->layout.type_pool, (uint32_t)handle);
    }
    uint32_t offset = rank->layout.type_size_offset;
    return offset && handle ? read_user(handle + offset, sizeof(uint64_t)) : UNKNOWN;
}

/* A peer that has not been contacted yet is an odd word with its rank in the upper half. */
__noinline uint32_t get_open_mpi_group_member(uint64_t group, uint32_t member)
{
    uint64_t process =
        lg_read_word(lg_read_word(group + GROUP_PROCESSES) + (uint64_t)member * WORD);
    return process & 1 ? (uint32_t)(process >> 32) : read_int(process + PROCESS_RANK);
}

__noinline uint32_t get_rank_map_member(uint64_t address, uint32_t member)
{
    struct rank_map map;
    if (bpf_probe_read_user(&map, sizeof(map), (const void *)address) || map.table ||
        member >= map.size)
        return LG_UNKNOWN_RANK;
    switch (map.mode / 2) {
    case MAP_DIRECT:
        return member;
    case MAP_OFFSET:
        return map.offset + member;
    case MAP_STRIDE:
        return map.offset + member * map.stride;
    case MAP_STRIDE_BLOCK:
        return map.offset + member / map.block_size * map.stride + member % map.block_size;
    case MAP_LIST:
        return read_int(map.list + (uint64_t)member * sizeof(uint32_t));
    default:
        return LG_UNKNOWN_RANK;
    }
}

/* The upper half of a process ID is 0 for the processes of this job. */
__noinline uint32_t get_mpich_group_member(uint64_t address, uint32_t member)
{
    struct mpich_group group;
    if (bpf_probe_read_user(&group, sizeof(group), (const void *)address) || member >= group.size)
        return LG_UNKNOWN_RANK;
    uint64_t process_id = group.has_list
                              ? read_user(group.list_or_offset + (uint64_t)member * WORD, WORD)
                              : group.list_or_offset + member * group.stride;
    return process_id >> 32 ? LG_UNKNOWN_RANK : (uint32_t)process_id;
}

__noinline uint32_t get_world_rank(const struct lg_caller_record *caller, uint32_t member)
{
    if (!caller || !caller->communicator.is_known || member >= caller->communicator.size)
        return LG_UNKNOWN_RANK;
    uint64_t members = caller->communicator.members;
    if (!members)
        return caller->communicator.first_member + member;
    const struct lg_rank_record *rank = get_rank(caller->process);
    if (rank && rank->layout.has_groups)
        return get_mpich_group_member(members, member);
    return is_mpich(caller) ? get_rank_map_member(members, member)
                            : get_open_mpi_group_member(members, member);
}

struct search {
    const struct lg_rank_record *rank;
    uint64_t object;
    uint32_t own_rank, size;
    uint32_t offset;
};

static long test_members_offset(uint32_t step, struct search *search)
{
    const struct lg_rank_record *rank = search->rank;
    uint32_t offset = (rank->layout.rank_offset / WORD + step) * WORD;
    uint64_t address = search->object + offset, group = lg_read_word(address);
    bool found = rank->layout.family == LG_MPI_MPICH
                     ? (uint32_t)group &&
                           read_int(address + offsetof(struct rank_map, size)) == search->size &&
                           get_rank_map_member(address, search->own_rank) == rank->rank
                     : read_int(group + GROUP_RANK) == search->own_rank &&
                           get_open_mpi_group_member(group, search->own_rank) == rank->rank;
    if (found)
        search->offset = offset;
    return found ? LG_LOOP_BREAK : LG_LOOP_CONTINUE;
}

static __always_inline void read_object(struct lg_caller_record *caller,
                                        struct lg_rank_record *rank, uint64_t object)
{
    struct lg_mpi_communicator *found = &caller->communicator;
    found->rank = read_int(object + rank->layout.rank_offset);
    found->size = read_int(object + rank->layout.rank_offset - sizeof(uint32_t));
    if (!rank->members_offset) {
        struct search search = {rank, object, found->rank, found->size, 0};
        bpf_loop(SEARCHED_WORDS, test_members_offset, &search, 0);
        if (!search.offset)
            return;
        rank->members_offset = search.offset;
    }
    found->members = object + rank->members_offset;
    if (rank->layout.family == LG_MPI_OPEN) {
        /* The local group is followed by the remote group, which messages go to. */
        found->members = lg_read_word(found->members + WORD);
        found->size = read_int(found->members + GROUP_SIZE);
    }
    if (found->rank == (uint32_t)UNKNOWN || found->size == (uint32_t)UNKNOWN)
        return;
    found->is_known = true;
    found->is_inter = get_world_rank(caller, found->rank) != rank->rank;
    found->first_member = get_world_rank(caller, 0);
    if (rank->layout.context_offset)
        found->context = read_int(object + rank->layout.context_offset);
}

/* An intercommunicator stays unknown, as does one whose group contradicts the launcher. */
static __always_inline void read_mpich_5_object(struct lg_caller_record *caller,
                                                const struct lg_rank_record *rank, uint64_t object)
{
    struct mpich_communicator fields;
    if (bpf_probe_read_user(&fields, sizeof(fields),
                            (const void *)object + rank->layout.rank_offset) ||
        fields.is_inter)
        return;
    uint64_t group = (uint64_t)fields.group_high << 32 | fields.group_low;
    if (read_int(group + offsetof(struct mpich_group, size)) != fields.size ||
        get_mpich_group_member(group, fields.rank) != rank->rank)
        return;
    caller->communicator = (struct lg_mpi_communicator){
        .members = group,
        .rank = fields.rank,
        .size = fields.size,
        .context = read_int(object + rank->layout.context_offset),
        .first_member = get_mpich_group_member(group, 0),
        .is_known = true,
    };
}

__noinline int read_communicator(struct lg_caller_record *caller, uint64_t handle)
{
    struct lg_rank_record *rank = caller ? get_rank(caller->process) : nullptr;
    if (!rank)
        return 0;
    caller->communicator = (struct lg_mpi_communicator){};
    if (rank->layout.family == LG_MPI_MPICH) {
        bool is_standard = rank->layout.is_standard_abi;
        if (is_standard ? handle == ABI_WORLD : (uint32_t)handle == WORLD)
            caller->communicator = (struct lg_mpi_communicator){
                .rank = rank->rank, .size = rank->size, .context = WORLD, .is_known = rank->size};
        if (is_standard ? handle == ABI_SELF : (uint32_t)handle == SELF)
            caller->communicator = (struct lg_mpi_communicator){
                .size = 1, .context = SELF, .first_member = rank->rank, .is_known = true};
        if (!is_standard)
            handle = find_pooled_object(rank, rank->layout.communicator_pool, (uint32_t)handle);
        else if (handle < ABI_FIRST_POINTER)
            handle = 0;
    }
    if (!handle || !rank->layout.rank_offset)
        return 0;
    if (rank->layout.has_groups)
        read_mpich_5_object(caller, rank, handle);
    else
        read_object(caller, rank, handle);
    return 0;
}

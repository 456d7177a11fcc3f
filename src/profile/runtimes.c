/* SPDX-License-Identifier: BSD-2-Clause */
#include "profile_runtimes.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "abi/machine.h"

/* A signature has one character per argument: the letter of its kind from this string, which is
 * in the order of the argument enumeration, or a dot for an ignored argument. */
static const char argument_letters[LG_ARG_KIND_COUNT + 1] = "bnNtTBmMuUdgshrcq#QfoiS";
static constexpr char STATUS_LETTER = 'S';

struct mpi_function {
    const char *pattern; /* matches the lower-case name without "mpi_" */
    enum lg_mpi_operation_kind shape;
    const char *parameter_letters;
    enum lg_category category;
    bool polls; /* returns at once, so programs call it in a loop */
};

#define COMMUNICATION LG_CATEGORY_COMMUNICATION

/* The nonblocking and persistent variants are derived from these. */
static const struct mpi_function mpi_functions[] = {
    {"?([bsr])send", LG_OPERATION_MESSAGE, "bntdgc", COMMUNICATION, false},
    {"recv", LG_OPERATION_MESSAGE, "BmushcS", COMMUNICATION, false},
    {"sendrecv", LG_OPERATION_MESSAGE, "bntdgBmushcS", COMMUNICATION, false},
    {"sendrecv_replace", LG_OPERATION_MESSAGE, "bntdgshcS", COMMUNICATION, false},
    {"mrecv", LG_OPERATION_MATCHED_RECEIVE, "Bmu.S", COMMUNICATION, false},
    {"i?(m)probe", LG_OPERATION_NO_DATA, "", COMMUNICATION, true},
    {"?(m)probe", LG_OPERATION_NO_DATA, "", COMMUNICATION, false},
    {"start", LG_OPERATION_START, "Q", COMMUNICATION, false},
    {"startall", LG_OPERATION_START, "#Q", COMMUNICATION, false},
    {"cancel", LG_OPERATION_CANCEL, "Q", COMMUNICATION, false},
    {"wait", LG_OPERATION_COMPLETE, "QS", COMMUNICATION, false},
    {"waitall", LG_OPERATION_COMPLETE, "#QS", COMMUNICATION, false},
    {"waitany", LG_OPERATION_COMPLETE, "#QiS", COMMUNICATION, false},
    {"waitsome", LG_OPERATION_COMPLETE, "#QoiS", COMMUNICATION, false},
    {"test", LG_OPERATION_COMPLETE, "QfS", COMMUNICATION, true},
    {"testall", LG_OPERATION_COMPLETE, "#QfS", COMMUNICATION, true},
    {"testany", LG_OPERATION_COMPLETE, "#QifS", COMMUNICATION, true},
    {"testsome", LG_OPERATION_COMPLETE, "#QoiS", COMMUNICATION, true},
    {"@(request_get_status|win_test|parrived)", LG_OPERATION_NO_DATA, "", COMMUNICATION, true},
    {"barrier", LG_OPERATION_BARRIER, "c", LG_CATEGORY_BARRIER, false},
    {"bcast", LG_OPERATION_BROADCAST, "bntrc", COMMUNICATION, false},
    {"reduce", LG_OPERATION_REDUCE, "bBnt.rc", COMMUNICATION, false},
    {"allreduce", LG_OPERATION_REDUCE, "bBnt.c", COMMUNICATION, false},
    {"scan", LG_OPERATION_SCAN, "bBnt.c", COMMUNICATION, false},
    {"exscan", LG_OPERATION_EXSCAN, "bBnt.c", COMMUNICATION, false},
    {"gather", LG_OPERATION_GATHER, "bntBmurc", COMMUNICATION, false},
    {"gatherv", LG_OPERATION_GATHER, "bntBM.urc", COMMUNICATION, false},
    {"allgather", LG_OPERATION_GATHER, "bntBmuc", COMMUNICATION, false},
    {"allgatherv", LG_OPERATION_GATHER, "bntBM.uc", COMMUNICATION, false},
    {"scatter", LG_OPERATION_SCATTER, "bntBmurc", COMMUNICATION, false},
    {"scatterv", LG_OPERATION_SCATTER, "bN.tBmurc", COMMUNICATION, false},
    {"reduce_scatter", LG_OPERATION_REDUCE_SCATTER, "bBNt.c", COMMUNICATION, false},
    {"reduce_scatter_block", LG_OPERATION_REDUCE_SCATTER, "bBnt.c", COMMUNICATION, false},
    {"alltoall", LG_OPERATION_ALL_TO_ALL, "bntBmuc", COMMUNICATION, false},
    {"alltoallv", LG_OPERATION_ALL_TO_ALL, "bN.tBM.uc", COMMUNICATION, false},
    {"alltoallw", LG_OPERATION_ALL_TO_ALL, "bN.TBM.Uc", COMMUNICATION, false},
    {"neighbor_all@(gather|toall)", LG_OPERATION_NEIGHBOURS, "......c", COMMUNICATION, false},
    {"neighbor_allgatherv", LG_OPERATION_NEIGHBOURS, ".......c", COMMUNICATION, false},
    {"neighbor_alltoall[vw]", LG_OPERATION_NEIGHBOURS, "........c", COMMUNICATION, false},
    {"?(r)@(put|accumulate)", LG_OPERATION_ONE_SIDED, "bntd", COMMUNICATION, false},
    {"?(r)get", LG_OPERATION_ONE_SIDED, "Bmud", COMMUNICATION, false},
    {"?(r)get_accumulate", LG_OPERATION_ONE_SIDED, "......d", COMMUNICATION, false},
    {"fetch_and_op", LG_OPERATION_ONE_SIDED, "...d", COMMUNICATION, false},
    {"compare_and_swap", LG_OPERATION_ONE_SIDED, "....d", COMMUNICATION, false},
    {"win_@(fence|start|complete|post|wait|?(un)lock?(_all)|flush*)", LG_OPERATION_NO_DATA, "",
     COMMUNICATION, false},
    {"init?(_thread)", LG_OPERATION_INIT, "", LG_CATEGORY_SETUP, false},
    {"@(finalize|comm_@(?(i)dup?(_with_info)|split?(_type)|create?(_group)|spawn?(_multiple))|"
     "cart_@(create|sub)|?(dist_)graph_create?(_adjacent)|intercomm_@(create|merge)|"
     "win_@(create?(_dynamic)|allocate?(_shared)|free))",
     LG_OPERATION_NO_DATA, "", LG_CATEGORY_SETUP, false},
    {"file_@(open|close|sync|set_view|set_size|preallocate|?(i)@(read|write)*)",
     LG_OPERATION_NO_DATA, "", LG_CATEGORY_IO, false},
};

static const struct {
    const char *pattern;
    enum lg_category category;
    uint8_t body_argument; /* position of the outlined function, from 1; or 0 */
} openmp_functions[] = {
    {"GOMP_parallel?(_reductions|_sections|_loop_!(*_start))", LG_CATEGORY_OPENMP, 1},
    {"__kmpc_fork_call?(_if)", LG_CATEGORY_OPENMP, 3},
    {"@(GOMP_@(barrier|loop_end|sections_end)?(_cancel)|__kmpc_?(cancel_)barrier)",
     LG_CATEGORY_BARRIER, 0},
    /* A region often ends with a tail call to one of these, which then gives its end time. */
    {"@(GOMP_@(loop|sections)_end_nowait|__kmpc_for_static_fini)", LG_CATEGORY_OPENMP, 0},
};

static const char io_functions[] =
    "@(?(__)?(p)@(read|write)?(v|64|v64)|f@(read|write|flush|sync|datasync|close|open?(64)|gets|"
    "puts|printf)|open?(at)?(64)|close|_IO_*|_gfortran_st_*|_gfortran_transfer_*)";

static bool matches_pattern(const char *pattern, const char *string)
{
    return fnmatch(pattern, string, FNM_EXTMATCH) == 0;
}

static bool remove_suffix(char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    bool found = length > suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
    if (found)
        string[length - suffix_length] = '\0';
    return found;
}

static const struct mpi_function *find_mpi_function(const char *name)
{
    for (size_t i = 0; i < LG_ARRAY_SIZE(mpi_functions); i++)
        if (matches_pattern(mpi_functions[i].pattern, name))
            return &mpi_functions[i];
    return nullptr;
}

static void set_argument_position(struct lg_mpi_signature *signature, enum lg_mpi_argument argument,
                                  size_t position)
{
    signature->argument_positions[argument] = (uint8_t)position;
    signature->flags |= position > LG_REGISTER_ARGUMENTS ? LG_SIGNATURE_STACK_ARGUMENTS : 0;
}

/* A variant that returns a request takes it instead of the status argument. */
static void parse_signature(struct lg_mpi_signature *signature, const char *parameter_letters,
                            bool returns_request)
{
    size_t count = 0;
    for (; parameter_letters[count] &&
           !(returns_request && parameter_letters[count] == STATUS_LETTER);
         count++) {
        const char *letter = strchr(argument_letters, parameter_letters[count]);
        if (letter)
            set_argument_position(signature, (enum lg_mpi_argument)(letter - argument_letters),
                                  count + 1);
    }
    bool takes_info =
        signature->flags & LG_SIGNATURE_PERSISTENT && signature->kind >= LG_OPERATION_BARRIER;
    if (returns_request)
        set_argument_position(signature, LG_ARG_NEW_REQUEST, count + 1 + takes_info);
}

static void describe_mpi_function(struct lg_runtime_call *call, char *name)
{
    const struct mpi_function *function = find_mpi_function(name);
    bool returns_request = !function;
    if (!function && remove_suffix(name, "_init")) {
        call->signature.flags |= LG_SIGNATURE_PERSISTENT;
        function = find_mpi_function(name);
    } else if (!function && name[0] == 'i') {
        function = find_mpi_function(name + 1);
    }
    if (!function || (returns_request && !function->parameter_letters[0]))
        return;
    call->runtime = LG_RUNTIME_MPI;
    call->category = returns_request ? COMMUNICATION : function->category;
    call->signature.kind = (uint8_t)function->shape;
    call->signature.flags |= function->polls ? LG_SIGNATURE_POLLS : 0;
    parse_signature(&call->signature, function->parameter_letters, returns_request);
}

/* MPI_Send, PMPI_Send_c, mpi_send_, MPI_SEND, ompi_send_f, mpi_send_f08ts_large_ and so on. */
static struct lg_runtime_call classify_mpi_call(const char *symbol)
{
    struct lg_runtime_call call = {.is_wrapper = !matches_pattern("?(P)MPI_[A-Z]*[a-z]*", symbol)};
    /* MPI_Finalize ends with a tail call to ompi_mpi_finalize, which gives its end time. */
    const char *base_name =
        strcmp(symbol, "ompi_mpi_finalize") == 0 ? "finalize" : strchr(symbol, '_') + 1;
    char name[sizeof(call.name) - sizeof("MPI__c")] = "";
    for (size_t i = 0; base_name[i] && i + 1 < sizeof(name); i++)
        name[i] = (char)tolower((uint8_t)base_name[i]);
    while (remove_suffix(name, "_"))
        continue;
    bool is_wide = remove_suffix(name, "_large") || remove_suffix(name, "_c");
    call.is_wrapper |=
        remove_suffix(name, "_f08ts") || remove_suffix(name, "_f08") || remove_suffix(name, "_f");
    call.signature.flags = is_wide ? LG_SIGNATURE_LARGE_COUNTS : 0;
    snprintf(call.name, sizeof(call.name), "MPI_%s%s", name, is_wide ? "_c" : "");
    call.name[4] = (char)toupper((uint8_t)call.name[4]);
    describe_mpi_function(&call, name);
    return call.runtime ? call : (struct lg_runtime_call){};
}

struct lg_runtime_call lg_classify_runtime_call(const char *symbol)
{
    struct lg_runtime_call call = {};
    if (!symbol)
        return call;
    if (strcasestr(symbol, "mpi") &&
        matches_pattern("@(?(P)MPI_*|?(p)mpi_*|pmpir_*_f08*|ompi_*_f|ompi_mpi_finalize)", symbol))
        return classify_mpi_call(symbol);
    for (size_t i = 0; i < LG_ARRAY_SIZE(openmp_functions) && strchr("G_", symbol[0]); i++) {
        if (!matches_pattern(openmp_functions[i].pattern, symbol))
            continue;
        call.runtime = LG_RUNTIME_OPENMP;
        call.category = openmp_functions[i].category;
        call.signature.argument_positions[LG_ARG_BUFFER] = openmp_functions[i].body_argument;
        call.signature.kind =
            openmp_functions[i].body_argument ? LG_OPERATION_OMP_FORK : LG_OPERATION_NONE;
        return call;
    }
    if (strchr("_prwfoc", symbol[0]) && matches_pattern(io_functions, symbol))
        call.category = LG_CATEGORY_IO;
    return call;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Classifies MPI, OpenMP runtime and I/O functions by symbol name. */
#pragma once

#include "abi/parallel.h"
#include "base.h"

/* The time categories of the summary view. */
enum lg_category {
    LG_CATEGORY_SERIAL,
    LG_CATEGORY_COMMUNICATION,
    LG_CATEGORY_BARRIER,
    LG_CATEGORY_OPENMP,
    LG_CATEGORY_IO,
    LG_CATEGORY_SETUP,
    LG_CATEGORY_COUNT,
};

enum lg_runtime {
    LG_RUNTIME_NONE,
    LG_RUNTIME_MPI,
    LG_RUNTIME_OPENMP,
};

struct lg_runtime_call {
    enum lg_runtime runtime;
    enum lg_category category;
    /* A Fortran binding or another forwarding function. Its arguments are not read. */
    bool is_wrapper;
    struct lg_mpi_signature signature;
    char name[48]; /* the C name of an MPI function */
};

/**
 * Classifies a function.
 * @param symbol Any of its symbol names, or NULL.
 * @return Its description. `runtime` is LG_RUNTIME_NONE for I/O functions, unknown functions and
 *     local MPI functions such as MPI_Comm_rank.
 */
struct lg_runtime_call lg_classify_runtime_call(const char *symbol);

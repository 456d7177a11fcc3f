/* SPDX-License-Identifier: BSD-2-Clause */
/* MPI call paths that the calling-context tree does not represent.
 *
 * MPI bytes can become known after the call has returned, so they are counted at one index and
 * added to the callers' inclusive metrics in user space. That index is the call's node if the
 * node's ancestors are the open frames. In a full tree, or under indirect recursion, they are not,
 * and the index is that of a call path: a list of nodes from the innermost ancestor that the tree
 * does represent down to the MPI call. Path n has the index n + the node pool's capacity. */
#pragma once

#include "abi/types.h"

#define LG_MAX_CALL_PATHS (1 << 17)

struct lg_call_path {
    uint32_t node;
    uint32_t callee; /* the index of the rest of the path, or of the MPI call's node */
};

/* Element 0 of the array of paths holds `allocated_count`, which can exceed LG_MAX_CALL_PATHS. */
union lg_call_path_slot {
    struct lg_call_path path;
    uint64_t allocated_count;
};

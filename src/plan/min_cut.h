/* SPDX-License-Identifier: BSD-2-Clause */
/* Minimum vertex cuts. */
#pragma once

#include "code.h"

static constexpr uint64_t INFINITE_WEIGHT = UINT64_C(1) << 56;

/**
 * Finds the vertices of minimum total weight whose removal leaves no path from `source` to `sink`.
 * Of several such sets, it chooses the one nearest to `source`.
 * @param count the number of vertices, and of elements in `weights`
 * @param cut the vertices are appended to it
 * @return false if every cut contains a vertex of INFINITE_WEIGHT
 */
bool find_min_cut(uint32_t count, const lg_digraph_edges *edges, const uint64_t *weights,
                  uint32_t source, uint32_t sink, lg_u32_vector *cut);

/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds a profile from the rows of a file, and validates the invariants of the model. */
#pragma once

#include "schema.h"

/* The fields of a node that are needed to validate its children. */
struct node_summary {
    uint32_t thread;
    enum lg_node_kind kind;
};

struct builder {
    struct lg_profile *profile;
    struct lg_merge *merge; /* if not NULL, receives the nodes instead of `profile` */
    LG_VECTOR(struct node_summary) node_summaries;
    LG_VECTOR(struct lg_thread) threads; /* each is added to `profile` when its root is read */
};

/**
 * Adds one row.
 * @param id The id of the row.
 * @param record The row. The ids that it refers to must be in range.
 * @return NULL, or a static string that says why the row is invalid.
 */
const char *lg_builder_add_record(struct builder *builder, enum table_id table, uint32_t id,
                                  union record *record);

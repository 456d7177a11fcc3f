/* SPDX-License-Identifier: BSD-2-Clause */
/* The traffic view: messages and bytes for each pair of ranks. */
#include <stdlib.h>
#include <string.h>

#include "job.h"
#include "views.h"

static int compare_routes(const void *left, const void *right)
{
    const struct lg_traffic *a = left, *b = right;
    return a->sender != b->sender ? LG_COMPARE(a->sender, b->sender)
                                  : LG_COMPARE(a->receiver, b->receiver);
}

struct lg_error *lg_build_traffic_view(struct lg_view_builder *builder)
{
    static const struct lg_column columns[] = {
        {"sender", "from", LG_CELL_ID},
        {"receiver", "to", LG_CELL_ID},
        {"messages", "messages", LG_CELL_COUNT},
        {"bytes", "bytes", LG_CELL_BYTES},
        {"unknown_size_messages", "unsized", LG_CELL_COUNT},
    };
    lg_note_if_no_ranks(builder);
    lg_builder_add_columns(builder, columns, LG_ARRAY_SIZE(columns));
    LG_VECTOR(struct lg_traffic) routes = {};
    uint64_t unknown_receiver_count = 0;
    LG_FOR_EACH (route, &builder->profile->job.traffic) {
        uint32_t rank = builder->scope.rank;
        if (builder->scope.filter_by_rank && route->sender != rank && route->receiver != rank)
            continue;
        if (route->receiver == LG_MAX_RANKS)
            unknown_receiver_count += route->messages;
        else
            LG_PUSH(&routes, *route);
    }
    LG_SORT(&routes, compare_routes);
    LG_FOR_EACH (route, &routes) {
        const union lg_cell cells[] = {{route->sender},
                                       {route->receiver},
                                       {route->messages},
                                       {route->bytes},
                                       {route->unsized}};
        memcpy(lg_table_add_row(builder->table, (struct lg_row){}), cells, sizeof(cells));
    }
    free(routes.items);
    if (unknown_receiver_count)
        LG_PUSH(&builder->table->losses,
                (struct lg_loss){"messages_to_unknown_ranks",
                                 "their communicator could not be read, or the table of rank pairs "
                                 "was full; the mpi view counts them",
                                 unknown_receiver_count});
    return nullptr;
}

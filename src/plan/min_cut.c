/* SPDX-License-Identifier: BSD-2-Clause */
/* A minimum vertex cut, from a maximum flow along shortest augmenting paths. Vertex v is split into
 * an entry, 2v, and an exit, 2v + 1, joined by an arc with the weight of v as its capacity. */
#include "min_cut.h"

#include <stdlib.h>
#include <string.h>

/* Arc i ^ 1 is the reverse of arc i. */
struct arc {
    uint32_t to, next;
    uint64_t capacity;
};

struct network {
    uint32_t size;
    LG_VECTOR(struct arc) arcs;
    uint32_t *first_arc, *parent_arcs, *queue;
};

static void add_arc(struct network *network, uint32_t from, uint32_t to, uint64_t capacity)
{
    network->first_arc[from] =
        LG_PUSH(&network->arcs, (struct arc){to, network->first_arc[from], capacity});
    network->first_arc[to] = LG_PUSH(&network->arcs, (struct arc){from, network->first_arc[to], 0});
}

/* Leaves LG_NONE in `parent_arcs` for the unreachable vertices. */
static bool find_augmenting_path(struct network *network, uint32_t source, uint32_t sink)
{
    memset(network->parent_arcs, 0xff, network->size * sizeof(uint32_t));
    network->parent_arcs[source] = 0;
    network->queue[0] = source;
    for (uint32_t head = 0, tail = 1; head < tail; head++) {
        uint32_t index = network->first_arc[network->queue[head]];
        for (; index != LG_NONE; index = network->arcs.items[index].next) {
            const struct arc *arc = &network->arcs.items[index];
            if (!arc->capacity || network->parent_arcs[arc->to] != LG_NONE)
                continue;
            network->parent_arcs[arc->to] = index;
            if (arc->to == sink)
                return true;
            network->queue[tail++] = arc->to;
        }
    }
    return false;
}

static uint64_t augment_path(struct network *network, uint32_t source, uint32_t sink)
{
    struct arc *arcs = network->arcs.items;
    const uint32_t *parents = network->parent_arcs;
    uint64_t amount = UINT64_MAX;
    for (uint32_t vertex = sink; vertex != source; vertex = arcs[parents[vertex] ^ 1].to)
        amount = LG_MIN(amount, arcs[parents[vertex]].capacity);
    for (uint32_t vertex = sink; vertex != source; vertex = arcs[parents[vertex] ^ 1].to) {
        arcs[parents[vertex]].capacity -= amount;
        arcs[parents[vertex] ^ 1].capacity += amount;
    }
    return amount;
}

bool find_min_cut(uint32_t count, const lg_digraph_edges *edges, const uint64_t *weights,
                  uint32_t source, uint32_t sink, lg_u32_vector *cut)
{
    uint32_t size = count * 2;
    LG_AUTO_FREE uint32_t *storage = LG_NEW(uint32_t, (size_t)size * 3);
    struct network network = {size, {}, storage, storage + size, storage + (size_t)size * 2};
    memset(network.first_arc, 0xff, size * sizeof(uint32_t));
    for (uint32_t vertex = 0; vertex < count; vertex++)
        add_arc(&network, vertex * 2, vertex * 2 + 1, weights[vertex]);
    LG_FOR_EACH (edge, edges)
        add_arc(&network, edge->from * 2 + 1, edge->to * 2, INFINITE_WEIGHT * 2);

    uint64_t total = 0;
    while (total < INFINITE_WEIGHT && find_augmenting_path(&network, source * 2 + 1, sink * 2))
        total += augment_path(&network, source * 2 + 1, sink * 2);
    for (uint32_t vertex = 0; vertex < count && total < INFINITE_WEIGHT; vertex++)
        if (network.parent_arcs[vertex * 2] != LG_NONE &&
            network.parent_arcs[vertex * 2 + 1] == LG_NONE)
            LG_PUSH(cut, vertex);
    free(network.arcs.items);
    return total < INFINITE_WEIGHT;
}

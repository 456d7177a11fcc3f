/* SPDX-License-Identifier: BSD-2-Clause */
/* A trap between an exclusive load and its store makes the store fail, so the program retries
 * forever. The kernel does not refuse such a probe. */
#include "cfg.h"

/* The architecture guarantees forward progress only for sequences of up to 128 bytes. */
static constexpr int MAX_SEQUENCE_LENGTH = 64;

struct sequence {
    uint32_t nodes[MAX_SEQUENCE_LENGTH];
    bool leads_to_store[MAX_SEQUENCE_LENGTH];
    uint32_t count;
};

static uint32_t find_position(const struct sequence *sequence, uint32_t node)
{
    uint32_t position = 0;
    while (position < sequence->count && sequence->nodes[position] != node)
        position++;
    return position;
}

static void collect_sequence(const struct lg_cfg *cfg, struct sequence *sequence)
{
    for (uint32_t i = 0; i < sequence->count; i++) {
        const struct lg_insn *insn = &cfg->nodes.items[sequence->nodes[i]].instruction;
        sequence->leads_to_store[i] = insn->exclusive_access == LG_EXCLUSIVE_STORE;
        if (i && (insn->exclusive_access || insn->control == LG_CONTROL_CALL))
            continue;
        LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, sequence->nodes[i])
            if (find_position(sequence, *next) == sequence->count &&
                sequence->count < MAX_SEQUENCE_LENGTH)
                sequence->nodes[sequence->count++] = *next;
    }
}

static bool propagate_backward(struct lg_cfg *cfg, struct sequence *sequence)
{
    bool changed = false;
    for (uint32_t i = sequence->count; --i;) {
        struct lg_cfg_node *node = &cfg->nodes.items[sequence->nodes[i]];
        LG_FOR_EACH_SUCCESSOR (next, &cfg->graph, sequence->nodes[i]) {
            uint32_t position = find_position(sequence, *next);
            if (sequence->leads_to_store[i] || node->instruction.exclusive_access ||
                position == sequence->count || !sequence->leads_to_store[position])
                continue;
            sequence->leads_to_store[i] = changed = true;
            node->is_unprobeable = true;
        }
    }
    return changed;
}

void cfg_mark_exclusive_sequences(struct lg_cfg *cfg)
{
    for (uint32_t index = 0; index < cfg->nodes.count; index++) {
        if (cfg->nodes.items[index].instruction.exclusive_access != LG_EXCLUSIVE_LOAD)
            continue;
        struct sequence sequence = {.nodes = {index}, .count = 1};
        collect_sequence(cfg, &sequence);
        while (propagate_backward(cfg, &sequence)) {
        }
    }
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* The hash index, and the hash map and string pool that are built on it. */
#include "base.h"

#include <stdlib.h>
#include <string.h>

uint32_t lg_hash_string(const char *string)
{
    size_t length = strlen(string);
    uint32_t hash = (uint32_t)length;
    for (size_t offset = 0; offset < length; offset += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (length - offset >= sizeof(word))
            memcpy(&word, string + offset, sizeof(word));
        for (size_t end = length; length - offset < sizeof(word) && end > offset;)
            word = word << 8 | (uint8_t)string[--end];
        hash = lg_hash_pair(word, hash);
    }
    return hash;
}

static void insert_slot(struct lg_hash_index *index, struct lg_hash_slot slot)
{
    uint32_t position = slot.hash;
    while (index->slots[position & index->mask].id_plus_one)
        position++;
    index->slots[position & index->mask] = slot;
}

static void grow_index(struct lg_hash_index *index)
{
    struct lg_hash_index old = *index;
    index->mask = old.slots ? old.mask * 2 + 1 : 15;
    index->slots = LG_NEW(struct lg_hash_slot, (size_t)index->mask + 1);
    for (size_t i = 0; old.slots && i <= old.mask; i++)
        if (old.slots[i].id_plus_one)
            insert_slot(index, old.slots[i]);
    free(old.slots);
}

void lg_hash_index_add(struct lg_hash_index *index, uint32_t hash, uint32_t id)
{
    if (!index->slots || index->count > index->mask / 2)
        grow_index(index);
    insert_slot(index, (struct lg_hash_slot){hash, id + 1});
    index->count++;
}

void lg_hash_index_clear(struct lg_hash_index *index)
{
    free(index->slots);
    *index = (struct lg_hash_index){};
}

static struct lg_map_entry *find_entry(const struct lg_map *map, uint64_t key)
{
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&map->index, lg_hash_pair(key, 0));
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;)
        if (map->entries.items[id].key == key)
            return &map->entries.items[id];
    return nullptr;
}

uint32_t lg_map_get(const struct lg_map *map, uint64_t key)
{
    const struct lg_map_entry *entry = find_entry(map, key);
    return entry ? entry->value : LG_NONE;
}

uint32_t *lg_map_get_or_insert(struct lg_map *map, uint64_t key)
{
    struct lg_map_entry *entry = find_entry(map, key);
    if (entry)
        return &entry->value;
    uint32_t id = LG_PUSH(&map->entries, (struct lg_map_entry){key, LG_NONE});
    lg_hash_index_add(&map->index, lg_hash_pair(key, 0), id);
    return &map->entries.items[id].value;
}

void lg_map_clear(struct lg_map *map)
{
    lg_hash_index_clear(&map->index);
    free(map->entries.items);
    *map = (struct lg_map){};
}

uint32_t lg_string_pool_intern_id(struct lg_string_pool *pool, const char *string)
{
    uint32_t hash = lg_hash_string(string);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&pool->index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;)
        if (strcmp(pool->strings.items[id], string) == 0)
            return id;
    uint32_t id = LG_PUSH(&pool->strings, lg_copy_string(string));
    lg_hash_index_add(&pool->index, hash, id);
    return id;
}

const char *lg_string_pool_intern(struct lg_string_pool *pool, const char *string)
{
    uint32_t id = lg_string_pool_intern_id(pool, string);
    return pool->strings.items[id];
}

void lg_string_pool_clear(struct lg_string_pool *pool)
{
    LG_FOR_EACH (string, &pool->strings)
        free(*string);
    free(pool->strings.items);
    lg_hash_index_clear(&pool->index);
    *pool = (struct lg_string_pool){};
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of the code pages that samples have reached, and their unwind rules in BPF's format. */
#include <stdlib.h>
#include <string.h>

#include "sampler.h"

/* A page need not begin with code, so any executable span that overlaps it matches. */
static bool find_page_vaddr(const struct lg_code_object *object, uint64_t file_offset,
                            uint64_t *vaddr)
{
    if (!object || !object->elf || object->is_stale)
        return false;
    const struct lg_image *image = lg_elf_get_image(object->elf);
    for (const struct lg_span *span = image->spans; span < image->spans + image->span_count; span++)
        if (span->is_code && span->file_offset < file_offset + LG_PAGE_SIZE &&
            file_offset < span->file_offset + span->size) {
            *vaddr = span->vaddr + (file_offset - span->file_offset);
            return true;
        }
    return false;
}

uint32_t sampler_intern_code_page(struct sampler *sampler, struct lg_code_object *object,
                                  uint64_t file_offset)
{
    uint64_t vaddr;
    if (!find_page_vaddr(object, file_offset, &vaddr))
        return 0;
    uint32_t hash = lg_hash_pair((uintptr_t)object, vaddr);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&sampler->code_page_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;)
        if (sampler->code_pages.items[id].object == object &&
            sampler->code_pages.items[id].vaddr == vaddr)
            return id;
    if (sampler->code_pages.count == LG_MAX_CODE_PAGES)
        return 0;
    lg_hash_index_add(&sampler->code_page_index, hash, sampler->code_pages.count);
    return LG_PUSH(&sampler->code_pages, (struct code_page){.object = object, .vaddr = vaddr});
}

/* Returns at least one row, for the caller to free. The default is the frame pointer rule. */
static lg_elf_unwind_rows read_unwind_rows(const struct code_page *page, uint64_t offset,
                                           uint64_t size)
{
    lg_elf_unwind_rows rows = {};
    if (page->object)
        lg_elf_get_unwind_rows(page->object->elf, page->vaddr + offset, page->vaddr + offset + size,
                               &rows);
    if (!rows.count)
        LG_PUSH(&rows,
                (struct lg_elf_unwind_row){page->vaddr, LG_FRAME_POINTER_RULE(LG_RULE_PLAIN)});
    return rows;
}

struct lg_unwind_rule sampler_find_unwind_rule(const struct sampler *sampler, uint32_t page_index,
                                               uint64_t address)
{
    lg_elf_unwind_rows rows =
        read_unwind_rows(&sampler->code_pages.items[page_index], address % LG_PAGE_SIZE, 1);
    struct lg_unwind_rule rule = rows.items[0].rule;
    free(rows.items);
    return rule;
}

/* Returns the index of `rule` in `tables`, or LG_NONE if they are full. */
static uint32_t intern_rule(struct sampler *sampler, struct lg_unwind_tables *tables,
                            const struct lg_unwind_rule *rule)
{
    uint64_t words[2];
    memcpy(words, rule, sizeof(words));
    uint32_t hash = lg_hash_pair(words[0], words[1]);
    struct lg_hash_lookup lookup = lg_hash_index_lookup(&sampler->rule_index, hash);
    for (uint32_t id; (id = lg_hash_lookup_next(&lookup)) != LG_NONE;)
        if (memcmp(&tables->rules[id], rule, sizeof(*rule)) == 0)
            return id;
    if (sampler->rule_count == LG_UNWIND_RULES)
        return LG_NONE;
    tables->rules[sampler->rule_count] = *rule;
    lg_hash_index_add(&sampler->rule_index, hash, sampler->rule_count);
    return sampler->rule_count++;
}

void sampler_build_unwind_rows(struct sampler *sampler, struct code_page *page)
{
    if (page->row_count || LG_UNWIND_ROWS - sampler->row_count < LG_PAGE_SIZE)
        return;
    struct lg_unwind_tables *tables = lg_shared_array_get(&sampler->table_array, 0);
    lg_elf_unwind_rows rows = read_unwind_rows(page, 0, LG_PAGE_SIZE);
    bool has_all_rules = true;
    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t rule = intern_rule(sampler, tables, &rows.items[i].rule);
        tables->rows[sampler->row_count + i] =
            (struct lg_unwind_row){(uint16_t)(rows.items[i].vaddr - page->vaddr), (uint16_t)rule};
        has_all_rules &= rule != LG_NONE;
    }
    page->first_row = sampler->row_count;
    page->row_count = has_all_rules ? rows.count : 0;
    sampler->row_count += page->row_count;
    free(rows.items);
}

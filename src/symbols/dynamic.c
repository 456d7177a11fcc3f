/* SPDX-License-Identifier: BSD-2-Clause */
/* The dynamic section: the dynamic symbol table and the relocations. */
#include "internal.h"
#include "machine.h"

struct tags {
    uint64_t standard[DT_NUM];
    uint64_t gnu_hash, versions;
};

static struct tags read_tags(struct lg_elf *elf)
{
    struct tags tags = {};
    const Elf64_Phdr *segment = lg_file_find_segment_by_type(elf->file, PT_DYNAMIC);
    struct cursor entries =
        segment ? lg_file_read_at_vaddr(elf->file, segment->p_vaddr) : FAILED_CURSOR;
    for (Elf64_Dyn entry; cursor_read(&entries, &entry, sizeof(entry)) && entry.d_tag != DT_NULL;) {
        if (entry.d_tag == DT_TEXTREL)
            tags.standard[DT_TEXTREL] = true;
        else if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
            tags.standard[entry.d_tag] = entry.d_un.d_val;
        else if (entry.d_tag == DT_GNU_HASH)
            tags.gnu_hash = entry.d_un.d_val;
        else if (entry.d_tag == DT_VERSYM)
            tags.versions = entry.d_un.d_val;
    }
    return tags;
}

static struct cursor get_table(const struct lg_elf *elf, uint64_t vaddr)
{
    return vaddr ? lg_file_read_at_vaddr(elf->file, vaddr) : FAILED_CURSOR;
}

/* Counts the symbols of a DT_GNU_HASH table. The last one ends the chain of the highest bucket. */
static uint64_t count_hashed_symbols(struct cursor table)
{
    uint32_t bucket_count = CURSOR_READ(&table, uint32_t);
    uint32_t first = CURSOR_READ(&table, uint32_t);
    uint32_t bloom_word_count = CURSOR_READ(&table, uint32_t);
    cursor_consume(&table, sizeof(uint32_t) + bloom_word_count * sizeof(uint64_t));
    uint64_t last = 0;
    for (uint32_t i = 0; i < bucket_count && !table.failed; i++) {
        uint32_t start = CURSOR_READ(&table, uint32_t);
        last = LG_MAX(last, start);
    }
    if (last < first)
        return first;
    cursor_consume(&table, (last - first) * sizeof(uint32_t));
    while (!(CURSOR_READ(&table, uint32_t) & 1) && !table.failed)
        last++;
    return last + 1;
}

static uint64_t count_symbols(const struct lg_elf *elf, const struct tags *tags)
{
    const Elf64_Shdr *section = lg_file_find_section_by_type(elf->file, SHT_DYNSYM);
    if (section)
        return section->sh_size / sizeof(Elf64_Sym);
    if (tags->gnu_hash)
        return count_hashed_symbols(get_table(elf, tags->gnu_hash));
    return CURSOR_GET_ITEM(get_table(elf, tags->standard[DT_HASH]), uint32_t, 1);
}

static void add_relocation(struct lg_elf *elf, const Elf64_Rela *relocation)
{
    uint64_t type = ELF64_R_TYPE(relocation->r_info), index = ELF64_R_SYM(relocation->r_info);
    struct lg_relocated_pointer pointer = {.slot_vaddr = relocation->r_offset};
    if (type == RELOCATION_NONE)
        return;
    if (type == RELOCATION_RELATIVE)
        pointer.value = (uint64_t)relocation->r_addend;
    if (index && (type == RELOCATION_PLT_SLOT || type == RELOCATION_GOT_SLOT ||
                  type == RELOCATION_POINTER)) {
        Elf64_Sym symbol = CURSOR_GET_ITEM(elf->dynamic.symbols, Elf64_Sym, index);
        bool defined = symbol.st_shndx != SHN_UNDEF;
        if (defined && ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
            pointer.value = symbol.st_value + (uint64_t)relocation->r_addend;
        LG_PUSH(&elf->imports, (struct lg_import){
                                   .slot_vaddr = relocation->r_offset,
                                   .name = cursor_get_string(elf->dynamic.strings, symbol.st_name),
                                   .defined_here = defined,
                                   .address_taken = type != RELOCATION_PLT_SLOT,
                               });
    }
    LG_PUSH(&elf->pointers, pointer);
}

static void add_relocations(struct lg_elf *elf, struct cursor table)
{
    for (Elf64_Rela relocation; cursor_read(&table, &relocation, sizeof(relocation));)
        add_relocation(elf, &relocation);
}

/* Linkers put relative relocations first, sorted by address. They are the majority, and are
 * searched in place. */
static struct cursor consume_sorted_relocations(struct cursor *table)
{
    struct cursor rest = *table;
    uint64_t size = 0, previous = 0;
    for (Elf64_Rela next; cursor_read(&rest, &next, sizeof(next)); size += sizeof(next)) {
        if (next.r_info != RELOCATION_RELATIVE || next.r_offset < previous)
            break;
        previous = next.r_offset;
    }
    return cursor_consume(table, size);
}

static void read_relocations(struct lg_elf *elf, const uint64_t *tags)
{
    struct cursor data = cursor_slice(get_table(elf, tags[DT_RELA]), 0, tags[DT_RELASZ]);
    elf->ordered_relocations = consume_sorted_relocations(&data);
    add_relocations(elf, data);
    if (tags[DT_JMPREL] - tags[DT_RELA] >= tags[DT_RELASZ])
        add_relocations(elf, cursor_slice(get_table(elf, tags[DT_JMPREL]), 0, tags[DT_PLTRELSZ]));
    SORT_BY_ADDRESS(&elf->imports);
    SORT_BY_ADDRESS(&elf->pointers);
    elf->image.imports = elf->imports.items;
    elf->image.import_count = elf->imports.count;
}

void lg_read_dynamic(struct lg_elf *elf)
{
    struct tags tags = read_tags(elf);
    const uint64_t *standard = tags.standard;
    elf->dynamic = (struct lg_symbol_table){
        .symbols = get_table(elf, standard[DT_SYMTAB]),
        .strings = cursor_slice(get_table(elf, standard[DT_STRTAB]), 0, standard[DT_STRSZ]),
        .versions = get_table(elf, tags.versions),
    };
    /* Must precede the truncation of dynamic.symbols: the hash table may omit undefined symbols. */
    read_relocations(elf, standard);
    elf->dynamic.symbols =
        cursor_slice(elf->dynamic.symbols, 0, count_symbols(elf, &tags) * sizeof(Elf64_Sym));
    if (standard[DT_SONAME])
        elf->image.soname = cursor_get_string(elf->dynamic.strings, standard[DT_SONAME]);
    elf->image.has_text_relocations = standard[DT_TEXTREL] || standard[DT_FLAGS] & DF_TEXTREL;
}

static uint64_t get_relocated_value(const struct lg_elf *elf, uint64_t vaddr)
{
    const struct lg_relocated_pointer *pointer = FIND_FLOOR(&elf->pointers, vaddr);
    if (pointer && pointer->slot_vaddr == vaddr)
        return pointer->value;
    struct cursor run = elf->ordered_relocations;
    uint32_t upper_bound = lg_find_upper_bound(run.bytes, (uint32_t)(run.size / sizeof(Elf64_Rela)),
                                               sizeof(Elf64_Rela), vaddr);
    Elf64_Rela relocation = CURSOR_GET_ITEM(run, Elf64_Rela, upper_bound - 1);
    if (upper_bound && relocation.r_offset == vaddr)
        return (uint64_t)relocation.r_addend;
    /* An absolute address, or a packed (RELR) relocation, whose addend is stored in the slot. */
    return CURSOR_GET_ITEM(lg_file_read_at_vaddr(elf->file, vaddr), uint64_t, 0);
}

bool lg_elf_read_pointer(const struct lg_elf *elf, uint64_t vaddr, uint64_t *value)
{
    *value = get_relocated_value(elf, vaddr);
    LG_FOR_EACH (segment, &elf->file->segments)
        if (*value && segment->p_type == PT_LOAD && *value - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

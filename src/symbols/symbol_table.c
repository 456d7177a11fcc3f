/* SPDX-License-Identifier: BSD-2-Clause */
/* Collects the code symbols from all of the file's symbol tables, and looks them up. */
#include "go_table.h"

static constexpr uint32_t HIDDEN_VERSION = 0x8000;
/* Names can overlap in a string table, so their total length can be quadratic in the file size.
 * Real files overlap little. */
static constexpr size_t MAX_NAME_BYTES_PER_FILE_BYTE = 16;

struct reader {
    struct lg_elf *elf;
    uint64_t remaining_name_bytes;
    bool is_over_limit;
};

/* In .symtab the version is part of the name: name@OLD, name@@DEFAULT. */
static void remove_version(struct lg_elf *elf, struct lg_code_symbol *symbol, size_t length)
{
    const char *separator = memchr(symbol->name, '@', length);
    if (!separator || separator == symbol->name || elf->image.is_go)
        return;
    if (separator[1] != '@')
        symbol->attributes |= LG_SYMBOL_HIDDEN_VERSION;
    LG_AUTO_FREE char *unversioned =
        lg_format_string("%.*s", (int)(separator - symbol->name), symbol->name);
    symbol->name = lg_string_pool_intern(&elf->unversioned_names, unversioned);
}

static void add_symbol(struct reader *reader, struct lg_code_symbol symbol)
{
    if (!lg_image_find_code_span(&reader->elf->image, symbol.vaddr) || !symbol.name[0] ||
        reader->is_over_limit)
        return;
    size_t length = strlen(symbol.name);
    reader->is_over_limit = length > reader->remaining_name_bytes;
    reader->remaining_name_bytes -= length;
    remove_version(reader->elf, &symbol, length);
    symbol.hash = lg_hash_string(symbol.name);
    LG_PUSH(&reader->elf->symbols, symbol);
}

static uint16_t get_attributes(const Elf64_Sym *entry, uint16_t version)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info), binding = ELF64_ST_BIND(entry->st_info);
    return (binding == STB_LOCAL ? LG_SYMBOL_LOCAL : 0) |
           (binding == STB_WEAK ? LG_SYMBOL_WEAK : 0) |
           (version & HIDDEN_VERSION ? LG_SYMBOL_HIDDEN_VERSION : 0) |
           (type == STT_NOTYPE ? LG_SYMBOL_UNTYPED : 0) | (type == STT_OBJECT ? LG_SYMBOL_DATA : 0);
}

static void read_table(struct reader *reader, struct lg_symbol_table table, uint16_t flags)
{
    const char *source_file = nullptr;
    for (Elf64_Sym entry; cursor_read(&table.symbols, &entry, sizeof(entry));) {
        uint16_t attributes = get_attributes(&entry, CURSOR_READ(&table.versions, uint16_t));
        unsigned type = ELF64_ST_TYPE(entry.st_info);
        const char *name = cursor_get_string(table.strings, entry.st_name);
        if (type == STT_FILE)
            source_file = name[0] ? name : nullptr;
        if ((type > STT_FUNC && type != STT_GNU_IFUNC) || entry.st_shndx == SHN_UNDEF ||
            entry.st_shndx == SHN_ABS)
            continue;
        /* $x and $d only mark where arm64 code and data begin. */
        if (LG_ARM64 && type == STT_NOTYPE && name[0] == '$')
            continue;
        /* Linkers make hidden symbols local, and list them after an unrelated file. */
        bool is_static = attributes & LG_SYMBOL_LOCAL && entry.st_other == STV_DEFAULT;
        add_symbol(reader, (struct lg_code_symbol){
                               .vaddr = entry.st_value,
                               .name = name,
                               .source_file = is_static ? source_file : nullptr,
                               .size = (uint32_t)LG_MIN(entry.st_size, UINT32_MAX),
                               .flags = flags | (type == STT_GNU_IFUNC ? LG_ELF_FUNCTION_IFUNC : 0),
                               .attributes = attributes,
                           });
    }
}

static bool read_symtab(struct reader *reader, const struct lg_file *file)
{
    const Elf64_Shdr *section = file ? lg_file_find_section_by_type(file, SHT_SYMTAB) : nullptr;
    if (!section || section->sh_link >= file->sections.count)
        return false;
    struct lg_symbol_table table = {
        .symbols = lg_file_get_section_data(file, section),
        .strings = lg_file_get_section_data(file, &file->sections.items[section->sh_link]),
    };
    reader->remaining_name_bytes += MAX_NAME_BYTES_PER_FILE_BYTE * table.strings.size;
    read_table(reader, table, 0);
    return table.symbols.size;
}

struct lg_error *lg_read_symbols(struct lg_elf *elf)
{
    struct reader reader = {elf, .remaining_name_bytes =
                                     MAX_NAME_BYTES_PER_FILE_BYTE * elf->file->contents.size};
    read_table(&reader, elf->dynamic, LG_ELF_FUNCTION_EXPORTED);
    elf->image.has_symtab = read_symtab(&reader, elf->debug) || read_symtab(&reader, elf->file) ||
                            read_symtab(&reader, elf->mini_debug);
    struct lg_code_symbol symbol;
    for (uint32_t i = 0; !elf->image.has_symtab && i < elf->go.count; i++)
        if (lg_go_get_symbol(&elf->go, i, &symbol))
            add_symbol(&reader, symbol);
    if (reader.is_over_limit)
        return lg_error_set_hint(
            lg_error_create("the symbol table of %s is corrupt: its names total more than %zu "
                            "times the file size",
                            elf->path, MAX_NAME_BYTES_PER_FILE_BYTE),
            "rebuild or reinstall it");
    SORT_BY_ADDRESS(&elf->symbols);
    return nullptr;
}

uint32_t lg_elf_find_function(const struct lg_elf *elf, const char *name)
{
    uint32_t hash = lg_hash_string(name), found = LG_NONE;
    LG_FOR_EACH (symbol, &elf->symbols) {
        if (symbol->hash != hash || strcmp(symbol->name, name) != 0)
            continue;
        if (!(symbol->attributes & (LG_SYMBOL_LOCAL | LG_SYMBOL_HIDDEN_VERSION)))
            return symbol->function_index;
        found = LG_MIN(found, symbol->function_index);
    }
    return found;
}

const struct lg_code_symbol *lg_elf_get_primary_symbol(const struct lg_elf *elf, uint32_t function)
{
    const struct lg_elf_function *target = &elf->functions.items[function];
    uint32_t upper_bound = lg_find_upper_bound(elf->symbols.items, elf->symbols.count,
                                               sizeof(struct lg_code_symbol), target->vaddr);
    while (upper_bound-- > 0 && elf->symbols.items[upper_bound].function_index == function)
        if (elf->symbols.items[upper_bound].name == target->symbol)
            return &elf->symbols.items[upper_bound];
    return nullptr;
}

bool lg_elf_is_local(const struct lg_elf *elf, uint32_t function)
{
    const struct lg_code_symbol *symbol = lg_elf_get_primary_symbol(elf, function);
    return symbol && symbol->attributes & LG_SYMBOL_LOCAL;
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "go_table.h"

#include "symbol_suffix.h"

static constexpr uint32_t MAGIC_1_18 = 0xfffffff0;
static constexpr uint32_t MAGIC_1_20 = 0xfffffff1;
static constexpr uint32_t FLAG_TOP_FRAME = 1;
static constexpr uint32_t FLAG_WRITES_SP = 2;
static constexpr uint32_t FLAG_ASSEMBLY = 4;
/* Index of the word in runtime.moduledata that holds the start address of the code. */
static constexpr size_t MODULE_TEXT_WORD = 22;

struct header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, text_vaddr;
    uint64_t names, units, files, values, functions;
};

struct entry {
    uint32_t text_offset, record_offset;
};

struct record {
    uint32_t text_offset, name, argument_size, defer_return;
    uint32_t stack_values, file_values, line_values, value_count, unit;
};

static bool read_header(struct lg_elf *elf, struct cursor bytes)
{
    struct header header = CURSOR_GET_ITEM(bytes, struct header, 0);
    struct cursor functions = cursor_seek(bytes, header.functions);
    if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || !header.function_count ||
        header.function_count >= functions.size / sizeof(struct entry))
        return false;
    uint64_t text_vaddr, module = lg_file_read_raw_section(elf->file, ".go.module").vaddr;
    if (!lg_elf_read_pointer(elf, bytes.vaddr + offsetof(struct header, text_vaddr), &text_vaddr) &&
        !(module && lg_elf_read_pointer(elf, module + MODULE_TEXT_WORD * 8, &text_vaddr)))
        return false;
    elf->go = (struct lg_go_table){
        .functions = functions,
        .names = cursor_seek(bytes, header.names),
        .units = cursor_seek(bytes, header.units),
        .files = cursor_seek(bytes, header.files),
        .values = cursor_seek(bytes, header.values),
        .text_vaddr = text_vaddr,
        .count = (uint32_t)header.function_count,
        .flags_offset = sizeof(struct record) + (header.magic == MAGIC_1_18 ? 1 : 5),
    };
    return true;
}

/* An external linker merges the table into other data. */
static void search_for_header(struct lg_elf *elf, struct cursor data)
{
    static const uint8_t tail[] = {0xff, 0xff, 0xff, 0, 0, LG_CODE_ALIGNMENT, 8};
    for (const uint8_t *found;
         data.size > 1 && (found = memmem(data.bytes + 1, data.size - 1, tail, sizeof(tail)));) {
        cursor_consume(&data, (uint64_t)(found - 1 - data.bytes));
        if (read_header(elf, data))
            return;
        cursor_consume(&data, 1);
    }
}

void lg_read_go_table(struct lg_elf *elf)
{
    static const char *const section_names[] = {".gopclntab", ".data.rel.ro.gopclntab",
                                                ".data.rel.ro"};
    const struct lg_file *file = elf->file;
    elf->image.is_go = lg_file_read_raw_section(file, ".go.buildinfo").size ||
                       lg_file_read_raw_section(file, ".note.go.buildid").size ||
                       lg_file_read_raw_section(file, ".gopclntab").size;
    for (size_t i = 0; elf->image.is_go && !elf->go.count && i < LG_ARRAY_SIZE(section_names); i++)
        search_for_header(elf, lg_file_read_raw_section(file, section_names[i]));
}

static struct cursor get_record(const struct lg_go_table *table, uint32_t index)
{
    return cursor_seek(table->functions,
                       CURSOR_GET_ITEM(table->functions, struct entry, index).record_offset);
}

/* Decodes (value delta, code length) pairs, and returns the value at `*offset`. If the table ends
 * first, returns -1 and sets `*offset` to the total code length. */
static int64_t decode_value_range(const struct lg_go_table *table, uint32_t start, uint64_t *offset,
                                  uint64_t *value_end)
{
    struct cursor pairs = start ? cursor_seek(table->values, start) : FAILED_CURSOR;
    uint32_t value = UINT32_MAX;
    uint64_t end = 0;
    for (;;) {
        uint32_t delta = (uint32_t)cursor_read_uleb128(&pairs),
                 length = (uint32_t)cursor_read_uleb128(&pairs);
        if (!length || (!delta && end))
            break;
        value += delta & 1 ? ~(delta >> 1) : delta >> 1;
        *value_end = end += (uint64_t)length * LG_CODE_ALIGNMENT;
        if (*offset < end)
            return (int32_t)value;
    }
    *offset = end;
    return -1;
}

static int64_t decode_value(const struct lg_go_table *table, uint32_t start, uint64_t *offset)
{
    uint64_t value_end;
    return decode_value_range(table, start, offset, &value_end);
}

bool lg_go_get_symbol(const struct lg_go_table *table, uint32_t index,
                      struct lg_code_symbol *symbol)
{
    struct record record = CURSOR_GET_ITEM(get_record(table, index), struct record, 0);
    /* The next function is an upper bound; the SP delta table excludes the padding before it. */
    uint32_t next = CURSOR_GET_ITEM(table->functions, struct entry, index + 1).text_offset;
    uint64_t size = next > record.text_offset ? next - record.text_offset : 0;
    decode_value(table, record.stack_values, &size);
    *symbol = (struct lg_code_symbol){
        .vaddr = table->text_vaddr + record.text_offset,
        .name = cursor_get_string(table->names, record.name),
        .size = (uint32_t)size,
    };
    return size;
}

static struct cursor find_record(const struct lg_go_table *table, uint64_t vaddr)
{
    uint32_t low = 0, high = table->count + 1; /* a last entry marks the end of the code */
    while (table->count && low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (table->text_vaddr +
                CURSOR_GET_ITEM(table->functions, struct entry, middle).text_offset <=
            vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    return low && low <= table->count ? get_record(table, low - 1) : FAILED_CURSOR;
}

struct lg_go_frame lg_get_go_frame(const struct lg_go_table *table, uint64_t vaddr)
{
    struct cursor bytes = find_record(table, vaddr);
    struct record record = CURSOR_GET_ITEM(bytes, struct record, 0);
    uint64_t start = table->text_vaddr + record.text_offset, offset = vaddr - start, length = 0;
    int64_t size = decode_value_range(table, record.stack_values, &offset, &length);
    return (struct lg_go_frame){
        cursor_get_string(table->names, record.name), start, size, start + length,
        CURSOR_GET_ITEM(bytes, uint8_t, table->flags_offset) & FLAG_WRITES_SP};
}

struct lg_source_location lg_go_get_source_location(const struct lg_go_table *table, uint64_t vaddr)
{
    struct record record = CURSOR_GET_ITEM(find_record(table, vaddr), struct record, 0);
    uint64_t offset = vaddr - table->text_vaddr - record.text_offset;
    int64_t file = decode_value(table, record.file_values, &offset);
    int64_t line = decode_value(table, record.line_values, &offset);
    if (file < 0 || line < 0)
        return (struct lg_source_location){};
    const char *path = cursor_get_string(
        table->files, CURSOR_GET_ITEM(table->units, uint32_t, record.unit + file));
    return (struct lg_source_location){path[0] ? path : nullptr, (uint32_t)line};
}

static uint32_t get_go_flags(const struct lg_elf *elf, const struct lg_elf_function *function)
{
    /* Without a pclntab, conservatively treat every function that has no FDE as Go assembly. */
    if (!elf->go.count) {
        const struct lg_fde_range *range = FIND_FLOOR(&elf->fde_ranges, function->vaddr);
        bool has_fde = range && range->vaddr == function->vaddr;
        return has_fde ? 0 : LG_ELF_FUNCTION_GO | LG_ELF_FUNCTION_GO_ASSEMBLY;
    }
    struct cursor bytes = find_record(&elf->go, function->vaddr);
    if (!CURSOR_GET_ITEM(bytes, struct record, 0).stack_values)
        return 0;
    uint8_t flags = CURSOR_GET_ITEM(bytes, uint8_t, elf->go.flags_offset);
    return LG_ELF_FUNCTION_GO | (flags & FLAG_ASSEMBLY ? LG_ELF_FUNCTION_GO_ASSEMBLY : 0) |
           (flags & FLAG_TOP_FRAME ? LG_ELF_FUNCTION_OUTERMOST : 0);
}

void lg_mark_go_functions(struct lg_elf *elf)
{
    if (!elf->image.is_go)
        return;
    LG_FOR_EACH (function, &elf->functions) {
        uint32_t flags = get_go_flags(elf, function);
        /* A Go function such as main.cold is not a fragment. */
        if (flags && function->symbol && lg_symbol_is_cold(function->symbol))
            function->flags &= ~(uint32_t)LG_ELF_FUNCTION_FRAGMENT;
        function->flags |= flags;
    }
}

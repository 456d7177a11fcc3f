/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds inlined calls in DWARF. They execute no call instruction, so no probe observes them. */
#include <stdlib.h>

#include "dwarf_units.h"

/* Maximum DIE nesting, which follows that of scopes and inlined calls. */
static constexpr int MAX_DEPTH = 256;

typedef void visitor(struct lg_elf *elf, Dwarf_Die *die, void *context);

static bool may_contain_code(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static void walk_unit(struct lg_elf *elf, struct lg_dwarf_unit *unit, visitor *visit, void *context)
{
    Dwarf_Die path[MAX_DEPTH];
    int depth = dwarf_child(lg_dwarf_unit_get_root(elf, unit), &path[0]) == 0 ? 0 : -1;
    while (depth >= 0) {
        Dwarf_Die *die = &path[depth];
        visit(elf, die, context);
        if (depth + 1 < MAX_DEPTH && may_contain_code(dwarf_tag(die)) &&
            dwarf_child(die, die + 1) == 0) {
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
            depth--;
    }
}

static bool find_origin(Dwarf_Die *die, Dwarf_Die *origin)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), origin);
}

static void record_instance(struct lg_elf *elf, Dwarf_Die *die, void *unit)
{
    struct lg_dwarf *dwarf = elf->dwarf;
    int tag = dwarf_tag(die);
    Dwarf_Die origin;
    if ((tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine) ||
        !find_origin(die, &origin))
        return;
    uint32_t *id = lg_map_get_or_insert(&dwarf->abstract_ids, (uintptr_t)origin.addr);
    if (*id == LG_NONE)
        *id = LG_PUSH(&dwarf->inlined, false);
    if (tag == DW_TAG_inlined_subroutine) {
        dwarf->inlined.items[*id] = true;
        return;
    }
    for (struct lg_range_iterator range = {.unit = unit, .die = die}; lg_read_next_range(&range);)
        *lg_map_get_or_insert(&dwarf->origins, range.start) = *id;
}

bool lg_elf_is_inlined(struct lg_elf *elf, uint32_t function)
{
    uint64_t vaddr = elf->functions.items[function].vaddr;
    struct lg_dwarf_unit *unit = lg_elf_find_unit(elf, vaddr);
    if (!unit)
        return false;
    if (!unit->has_searched_for_inlining)
        walk_unit(elf, unit, record_instance, unit);
    unit->has_searched_for_inlining = true;
    uint32_t id = lg_map_get(&elf->dwarf->origins, vaddr);
    return id != LG_NONE && elf->dwarf->inlined.items[id];
}

static const char *get_die_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(die);
}

static void record_inlined_name(struct lg_elf *, Dwarf_Die *die, void *names)
{
    const char *name = dwarf_tag(die) == DW_TAG_inlined_subroutine ? get_die_name(die) : nullptr;
    if (name)
        lg_string_pool_intern_id(names, name);
}

void lg_elf_get_inlined_names(struct lg_elf *elf, struct lg_string_pool *names)
{
    struct lg_dwarf *dwarf = lg_elf_get_dwarf(elf);
    LG_FOR_EACH (unit, &dwarf->units)
        walk_unit(elf, unit, record_inlined_name, names);
}

static void record_function_ranges(struct lg_elf *, Dwarf_Die *die, void *context)
{
    struct lg_dwarf_unit *unit = context;
    if (dwarf_tag(die) != DW_TAG_subprogram)
        return;
    for (struct lg_range_iterator range = {.unit = unit, .die = die}; lg_read_next_range(&range);)
        LG_PUSH(&unit->functions, (struct lg_dwarf_function_range){range.start, range.end, *die});
}

static uint32_t read_number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0
                                                                                 : (uint32_t)number;
}

/* A file index refers to the file table of the unit that contains the attribute, which may not be
 * `unit`. A split unit uses the table of its skeleton. */
static char *read_file_attribute(struct lg_elf *elf, struct lg_dwarf_unit *unit, Dwarf_Die *die,
                                 unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit_die;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit_die, nullptr, nullptr, nullptr, nullptr, nullptr,
                      nullptr) ||
        dwarf_getsrcfiles(unit->split ? &unit->die : &unit_die, &files, nullptr) != 0)
        return nullptr;
    const char *path = dwarf_filesrc(files, number, nullptr, nullptr);
    return path ? lg_copy_string(lg_dwarf_unit_resolve_path(elf->dwarf, unit, path)) : nullptr;
}

static bool contains_address(const struct lg_dwarf_unit *unit, Dwarf_Die *die, uint64_t vaddr)
{
    for (struct lg_range_iterator range = {.unit = unit, .die = die}; lg_read_next_range(&range);)
        if (range.start <= vaddr && vaddr < range.end)
            return true;
    return false;
}

static bool enter_scope(const struct lg_dwarf_unit *unit, Dwarf_Die *die, uint64_t vaddr)
{
    for (int status = dwarf_child(die, die); status == 0; status = dwarf_siblingof(die, die))
        if (may_contain_code(dwarf_tag(die)) && contains_address(unit, die, vaddr))
            return true;
    return false;
}

void lg_elf_get_inlined_calls(struct lg_elf *elf, uint64_t vaddr, lg_inlined_calls *calls)
{
    struct lg_dwarf_unit *unit = lg_elf_find_unit(elf, vaddr);
    if (!unit)
        return;
    if (!unit->has_listed_functions) {
        walk_unit(elf, unit, record_function_ranges, unit);
        SORT_BY_ADDRESS(&unit->functions);
    }
    unit->has_listed_functions = true;
    const struct lg_dwarf_function_range *function = FIND_FLOOR(&unit->functions, vaddr);
    if (!function || vaddr >= function->end)
        return;
    Dwarf_Die die = function->die;
    for (int depth = 0; depth < MAX_DEPTH && enter_scope(unit, &die, vaddr); depth++)
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine && get_die_name(&die))
            LG_PUSH(calls, (struct lg_inlined_call){
                               .symbol = get_die_name(&die),
                               .file = read_file_attribute(elf, unit, &die, DW_AT_decl_file),
                               .call_file = read_file_attribute(elf, unit, &die, DW_AT_call_file),
                               .line = read_number_attribute(&die, DW_AT_decl_line),
                               .call_line = read_number_attribute(&die, DW_AT_call_line),
                           });
}

void lg_inlined_calls_clear(lg_inlined_calls *calls)
{
    LG_FOR_EACH (call, calls) {
        free(call->file);
        free(call->call_file);
    }
    free(calls->items);
}

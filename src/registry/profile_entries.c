/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives the profile names and source lines, so that it can be read without the binaries. */
#include "state.h"

const char *lg_get_plan_remark(struct lg_elf *elf, uint32_t elf_function,
                               const char *planned_remark)
{
    if (planned_remark && *planned_remark)
        return planned_remark;
    return lg_elf_is_inlined(elf, elf_function)
               ? "it is inlined in places, and those calls are not counted"
               : nullptr;
}

/* `name_elf_function` is the function whose symbol the function is shown under. */
static uint32_t intern_function(struct lg_registry *registry, const struct lg_code_object *object,
                                uint32_t elf_function, uint32_t name_elf_function,
                                struct lg_function function)
{
    struct lg_profile *profile = registry->config.profile;
    const struct lg_image *image = lg_elf_get_image(object->elf);
    LG_AUTO_FREE char *name = lg_elf_function_format_name(&image->functions[name_elf_function]);
    function.object =
        lg_profile_add_object(profile, (struct lg_object){object->path, image->build_id});
    function.address = image->functions[elf_function].vaddr;
    function.name = name;
    function.symbol = image->functions[name_elf_function].symbol;
    return lg_profile_add_function(profile, function);
}

uint32_t intern_planned_function(struct lg_registry *registry, const struct lg_code_object *object,
                                 const struct lg_planned_function *planned)
{
    struct lg_function function = {.flags = LG_FUNCTION_PROBED, .remark = planned->remark};
    if (planned->entry == LG_ENTRY_SKIPPED)
        function.flags = LG_FUNCTION_SKIPPED;
    else if (planned->exit == LG_EXIT_NONE)
        function.flags |= LG_FUNCTION_UNTIMED;
    return intern_function(registry, object, planned->elf_function, planned->name_source, function);
}

bool lg_registry_needs_lines(const struct lg_registry *registry,
                             const struct lg_code_object *object)
{
    return object->function_ids.entries.count || object->has_selection[true] ||
           registry->config.options->reads_all_lines;
}

static void add_location(struct lg_registry *registry, struct lg_code_object *object,
                         uint32_t elf_function, uint32_t profile_index)
{
    struct lg_profile *profile = registry->config.profile;
    struct lg_function *function = &profile->functions.items[profile_index];
    if (function->file[0] || !lg_registry_needs_lines(registry, object))
        return;
    struct lg_source_location location = lg_elf_get_function_location(object->elf, elf_function);
    function->file = lg_profile_intern_string(profile, location.file);
    function->line = location.line;
}

uint32_t lg_registry_intern_function(struct lg_registry *registry, uint32_t id)
{
    struct lg_profile *profile = registry->config.profile;
    struct lg_traced_function *function = &registry->functions.items[id];
    if (function->has_location)
        return function->profile_index;
    function->has_location = true;
    add_location(registry, function->object, function->elf_function, function->profile_index);
    const char **remark = &profile->functions.items[function->profile_index].remark;
    *remark = lg_profile_intern_string(
        profile, lg_get_plan_remark(function->object->elf, function->elf_function, *remark));
    return function->profile_index;
}

uint32_t lg_registry_intern_elf_function(struct lg_registry *registry,
                                         struct lg_code_object *object, uint32_t elf_function)
{
    uint32_t profile_index =
        intern_function(registry, object, elf_function, elf_function, (struct lg_function){});
    add_location(registry, object, elf_function, profile_index);
    return profile_index;
}

uint32_t lg_registry_intern_site(struct lg_registry *registry, struct lg_code_object *object,
                                 uint64_t vaddr)
{
    uint32_t known_index = lg_map_get(&object->site_indices, vaddr);
    if (known_index != LG_NONE)
        return known_index;
    uint32_t elf_function = lg_image_find_function(lg_elf_get_image(object->elf), vaddr);
    if (elf_function == LG_NONE)
        return LG_NONE;
    struct lg_site site = {.function =
                               lg_registry_intern_elf_function(registry, object, elf_function),
                           .address = vaddr + 1};
    if (lg_registry_needs_lines(registry, object)) {
        struct lg_source_location location = lg_elf_get_source_location(object->elf, vaddr);
        site.file = location.file;
        site.line = location.line;
    }
    return *lg_map_get_or_insert(&object->site_indices, vaddr) =
               lg_profile_add_site(registry->config.profile, site);
}

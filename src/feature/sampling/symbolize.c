/* SPDX-License-Identifier: BSD-2-Clause */
/* Resolves a code location to its function, the functions inlined there, and its source line. */
#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "programs.skel.h"
#include "sampler.h"

static constexpr char KERNEL_NAME[] = "[kernel]";

/* A sample with one of these on its stack was taken while a probe ran. A system call has three
 * names. Newer arm64 kernels split el0_dbg by the kind of trap. */
static const char *const probe_handlers[] = {
    "asm_exc_int3",
    "asm_exc_debug",
    "uprobe_notify_resume",
    "__x64_sys_uretprobe",
    "__x64_sys_uprobe",
    "__ia32_sys_uretprobe",
    "__ia32_sys_uprobe",
    "__do_sys_uretprobe",
    "__do_sys_uprobe",
    "el0_dbg",
    "el0_brk64",
    "el0_softstp",
};

static const char *const placeholder_names[] = {
    [LG_LOCATION_UNKNOWN] = LG_UNKNOWN_NAME,
    [LG_LOCATION_TRUNCATED] = LG_TRUNCATED_NAME,
    [LG_LOCATION_PROBE] = LG_TRUNCATED_NAME, /* another tool's probe, under --no-probes */
};

/* If kptr_restrict or perf_event_paranoid forbids it, /proc/kallsyms shows every address as 0. */
bool can_read_kernel_symbols(void)
{
    LG_AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");
    for (char line[1024], *rest; symbols && fgets(line, sizeof(line), symbols);) {
        uint64_t address = strtoull(line, &rest, 16);
        if (strncasecmp(rest, " t ", 3) == 0)
            return address;
    }
    return false;
}

/* For an entry that has no address, or one that must not be disclosed. It is stable across runs. */
static uint64_t make_synthetic_address(const char *string, uint32_t number)
{
    return LG_SYNTHETIC_ADDRESS | (uint64_t)lg_hash_string(string) << 20 | number % (1 << 20);
}

static void add_frame(struct sampler *sampler, uint32_t function, uint32_t site)
{
    uint32_t *flags = &sampler->context->profile->functions.items[function].flags;
    *flags |= *flags & LG_FUNCTION_PROBED ? 0 : LG_FUNCTION_SAMPLED;
    LG_PUSH(&sampler->frames, (struct symbolized_frame){function, site});
}

static void add_synthetic_frame(struct sampler *sampler, const char *object_path, const char *name)
{
    struct lg_profile *profile = sampler->context->profile;
    struct lg_function function = {
        .object = lg_profile_add_object(profile, (struct lg_object){object_path, ""}),
        .address = make_synthetic_address(name, (uint32_t)strlen(name)),
        .name = name,
        .symbol = name};
    add_frame(sampler, lg_profile_add_function(profile, function), LG_NONE);
}

static void symbolize_kernel_address(struct sampler *sampler, uint64_t address,
                                     struct symbolized_location *result)
{
    const struct programs *programs = sampler->context->engine->programs;
    struct lg_sampler_control *control = sampler->control;
    control->kernel_address = address;
    control->kernel_name[0] = '\0';
    LIBBPF_OPTS(bpf_test_run_opts, options);
    bpf_prog_test_run_opts(bpf_program__fd(programs->progs.resolve_kernel_symbol), &options);
    const char *symbol = control->kernel_name;
    for (size_t i = 0; i < LG_ARRAY_SIZE(probe_handlers); i++)
        result->is_probe_handler |= strcmp(symbol, probe_handlers[i]) == 0;
    result->is_bpf_program = strncmp(symbol, "bpf_prog_", strlen("bpf_prog_")) == 0;
    bool is_explicit_binary =
        sampler->has_kernel_symbols && *symbol && strncmp(symbol, "0x", 2) != 0;
    add_synthetic_frame(sampler, KERNEL_NAME, is_explicit_binary ? symbol : KERNEL_NAME);
}

static uint32_t add_line_site(struct lg_profile *profile, uint32_t function, const char *file,
                              uint32_t line)
{
    return lg_profile_add_site(
        profile,
        (struct lg_site){function, line, make_synthetic_address(file ? file : "", line), file});
}

/* The inlined copies of a function and its out-of-line copy share one entry in the profile. */
static uint32_t intern_inlined_function(struct sampler *sampler, struct lg_code_object *object,
                                        uint32_t caller, const struct lg_inlined_call *call)
{
    struct lg_profile *profile = sampler->context->profile;
    const char *file = call->file ? call->file : "";
    uint32_t object_index = profile->functions.items[caller].object;
    uint64_t address = make_synthetic_address(call->symbol, lg_hash_string(file));
    uint32_t *cached =
        lg_map_get_or_insert(&sampler->inlined_functions, address + object_index * LG_GOLDEN_RATIO);
    if (*cached != LG_NONE)
        return *cached;
    uint32_t elf_function = lg_elf_find_function(object->elf, call->symbol);
    const char *function_file = elf_function == LG_NONE
                                    ? nullptr
                                    : lg_elf_get_function_location(object->elf, elf_function).file;
    if (function_file && strcmp(function_file, file) == 0)
        return *cached = lg_registry_intern_elf_function(sampler->context->registry, object,
                                                         elf_function);
    LG_AUTO_FREE char *name = lg_demangle(call->symbol);
    return *cached =
               lg_profile_add_function(profile, (struct lg_function){.object = object_index,
                                                                     .flags = LG_FUNCTION_INLINED,
                                                                     .remark = "inlined",
                                                                     .address = address,
                                                                     .name = name,
                                                                     .symbol = call->symbol,
                                                                     .file = file,
                                                                     .line = call->line});
}

static void add_source_frames(struct sampler *sampler, struct lg_code_object *object,
                              uint64_t vaddr, uint32_t function, struct symbolized_location *result)
{
    struct lg_source_location source = lg_elf_get_source_location(object->elf, vaddr);
    if (!source.file)
        return;
    LG_AUTO_FREE char *file = lg_copy_string(source.file);
    LG_CLEANUP(lg_inlined_calls_clear) lg_inlined_calls calls = {};
    lg_elf_get_inlined_calls(object->elf, vaddr, &calls);
    LG_FOR_EACH (call, &calls) {
        uint32_t site =
            add_line_site(sampler->context->profile, function, call->call_file, call->call_line);
        function = intern_inlined_function(sampler, object, function, call);
        add_frame(sampler, function, site);
    }
    result->line_site = add_line_site(sampler->context->profile, function, file, source.line);
}

/* Returns nullptr if the symbol of `elf_function` names `location`. The dynamic linker's entry
 * point has no size, and a signal trampoline's unwind table starts before its symbol. */
static const char *find_placeholder_name(const struct sampler *sampler, uint64_t location,
                                         uint32_t elf_function)
{
    uint32_t page = (uint32_t)(location / LG_PAGE_SIZE);
    const struct lg_code_object *object = sampler->code_pages.items[page].object;
    if (elf_function != LG_NONE &&
        !(lg_elf_get_image(object->elf)->functions[elf_function].flags & LG_ELF_FUNCTION_FRAGMENT))
        return nullptr;
    enum lg_rule_kind kind = sampler_find_unwind_rule(sampler, page, location).kind;
    if (kind == LG_RULE_SIGNAL)
        return LG_SIGNAL_NAME;
    if (elf_function != LG_NONE)
        return nullptr;
    return kind == LG_RULE_OUTERMOST ? LG_ENTRY_NAME : LG_UNKNOWN_NAME;
}

static void symbolize_user_location(struct sampler *sampler, uint64_t location,
                                    struct symbolized_location *result)
{
    const struct code_page *page = &sampler->code_pages.items[location / LG_PAGE_SIZE];
    struct lg_code_object *object = page->object;
    uint64_t vaddr = page->vaddr + location % LG_PAGE_SIZE;
    uint32_t elf_function =
        object->is_stale ? LG_NONE : lg_image_find_function(lg_elf_get_image(object->elf), vaddr);
    const char *placeholder = find_placeholder_name(sampler, location, elf_function);
    if (placeholder) {
        add_synthetic_frame(sampler, "", placeholder);
        return;
    }
    uint32_t function =
        lg_registry_intern_elf_function(sampler->context->registry, object, elf_function);
    add_frame(sampler, function, LG_NONE);
    result->call_site = lg_registry_intern_site(sampler->context->registry, object, vaddr);
    if (lg_registry_needs_lines(sampler->context->registry, object))
        add_source_frames(sampler, object, vaddr, function, result);
}

struct symbolized_location sampler_symbolize(struct sampler *sampler, uint64_t location)
{
    uint32_t cached = lg_map_get(&sampler->symbolized_indices, location);
    if (cached != LG_NONE)
        return sampler->symbolized.items[cached];
    struct symbolized_location result = {sampler->frames.count, 0, LG_NONE, LG_NONE, false, false};
    if (location && location < LG_ARRAY_SIZE(placeholder_names))
        add_synthetic_frame(sampler, "", placeholder_names[location]);
    else if (location >= LG_PAGE_SIZE && location / LG_PAGE_SIZE < sampler->code_pages.count)
        symbolize_user_location(sampler, location, &result);
    else
        symbolize_kernel_address(sampler, location, &result);
    result.frame_count = sampler->frames.count - result.first_frame;
    *lg_map_get_or_insert(&sampler->symbolized_indices, location) =
        LG_PUSH(&sampler->symbolized, result);
    return result;
}

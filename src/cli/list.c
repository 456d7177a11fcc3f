/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind list */
#include "cli.h"
#include "options.h"

#define OPTION_FORMAT 0x100

struct arguments {
    struct lg_target_options targets;
    const char *format;
};

static const struct lg_column columns[] = {
    {"cost_ns", "Cost", LG_CELL_DURATION}, {"entry", "Entry", LG_CELL_STRING},
    {"exit", "Exit", LG_CELL_STRING},      {"object", "Object", LG_CELL_STRING},
    {"address", nullptr, LG_CELL_ADDRESS}, {"remark", nullptr, LG_CELL_STRING},
    {"function", nullptr, LG_CELL_STRING}, {nullptr, "Function", LG_CELL_STRING},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->targets;
    else if (key == OPTION_FORMAT)
        arguments->format = value;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static char *format_entry_method(const struct lg_planned_function *function)
{
    if (function->entry != LG_ENTRY_INSIDE)
        return lg_copy_string(function->entry == LG_ENTRY_SKIPPED ? "skipped" : "at callers");
    return lg_format_string("+%u%s", function->entry_offset,
                            function->entry_stepped ? ", stepped" : "");
}

static char *format_exit_method(const struct lg_planned_function *function)
{
    static const char *const methods[] = {[LG_EXIT_NONE] = "none",
                                          [LG_EXIT_PROBES] = "probes",
                                          [LG_EXIT_AT_CALLERS] = "at callers",
                                          [LG_EXIT_PARTLY_PROBED] = "some probes"};
    return lg_format_string("%s%s", methods[function->exit],
                            function->exit_stepped ? ", stepped" : "");
}

static void add_row(struct lg_table *table, const struct lg_object_plan *object,
                    const struct lg_planned_function *function)
{
    const struct lg_elf_function *elf_functions = lg_elf_get_image(object->elf)->functions;
    LG_AUTO_FREE char *name = lg_elf_function_format_name(&elf_functions[function->name_source]);
    LG_AUTO_FREE char *entry = format_entry_method(function);
    LG_AUTO_FREE char *exit = format_exit_method(function);
    const char *remark = lg_capture_get_remark(object->elf, function);
    LG_AUTO_FREE char *name_with_remark =
        remark ? lg_format_string("%s  (%s)", name, remark) : lg_copy_string(name);
    union lg_cell *cell = lg_table_add_row(table, (struct lg_row){});
    cell++->number = function->cost_ns;
    cell++->string = lg_table_intern(table, entry);
    cell++->string = lg_table_intern(table, exit);
    cell++->string = lg_table_intern(table, lg_get_base_name(object->path));
    cell++->number = elf_functions[function->elf_function].vaddr;
    cell++->string = lg_table_intern(table, remark);
    cell++->string = lg_table_intern(table, name);
    cell->string = lg_table_intern(table, name_with_remark);
}

static void add_plan(struct lg_table *table, const struct lg_object_plan *object)
{
    LG_FOR_EACH (function, &object->plan->functions)
        add_row(table, object, function);
    LG_AUTO_FREE char *note = lg_format_string(
        "%s: a probe costs %u ns, or %u ns if stepped.", lg_get_base_name(object->path),
        object->options.emulated_ns, object->options.stepped_ns);
    lg_table_add_note(table, note);
}

static struct lg_error *list_plans(const struct arguments *arguments)
{
    const struct lg_table_format *format;
    LG_AUTO(lg_profile) profile = lg_profile_create();
    LG_AUTO(lg_targets) targets = nullptr;
    LG_TRY(lg_table_format_find(arguments->format, &format));
    LG_TRY(lg_session_plan(&arguments->targets, profile, &targets));

    LG_AUTO(lg_table) table = lg_table_create(columns, LG_ARRAY_SIZE(columns));
    struct lg_object_plan object;
    for (size_t i = 0; lg_capture_get_plan(lg_targets_get_capture(targets), i, &object); i++)
        add_plan(table, &object);
    return lg_print_table(table, format);
}

struct lg_error *lg_command_list(int argc, char **argv, int *)
{
    const struct argp_option options[] = {
        {"format", OPTION_FORMAT, "FORMAT", 0, "text (the default), json, csv or xml", 3},
        {},
    };
    const struct argp_child children[] = {{.argp = &lg_target_parser}, {}};
    const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "-p PID\n-- COMMAND [ARGUMENT...]\n-b PATH",
        .doc = "Show how each selected function would be probed, and what a call would cost.\v"
               "Examples:\n"
               "  sudo livegrind list -p 1234 -f 'sqlite3*'\n"
               "  sudo livegrind list -- ./app",
        .children = children,
    };
    struct arguments arguments = {};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, nullptr, &arguments);
    struct lg_error *error = list_plans(&arguments);
    lg_target_options_clear(&arguments.targets);
    return error;
}

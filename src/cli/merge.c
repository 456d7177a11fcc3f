/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind merge */
#include "cli.h"
#include "options.h"
#include "store.h"

enum {
    OPTION_AVERAGE = 256,
    OPTION_KEEP_THREADS
};

struct arguments {
    char **inputs;
    int input_count;
    bool average, keep_threads;
    struct lg_output_options outputs;
};

static const struct argp_option options[] = {
    {"average", OPTION_AVERAGE, nullptr, 0, "Divide the sums by the number of files", 0},
    {"keep-threads", OPTION_KEEP_THREADS, nullptr, 0, "Do not join threads of the same name", 0},
    {},
};

static const char help[] = "Sum or average several profiles.\v"
                           "OUT may have any format that livegrind export writes.\n\nExample:\n"
                           "  livegrind merge run*.lgdb --average -o mean.lgdb";

static error_t parse_option(int key, char *, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &arguments->outputs;
    } else if (key == OPTION_AVERAGE) {
        arguments->average = true;
    } else if (key == OPTION_KEEP_THREADS) {
        arguments->keep_threads = true;
    } else if (key == ARGP_KEY_ARGS) {
        arguments->inputs = state->argv + state->next;
        arguments->input_count = state->argc - state->next;
    } else if (key == ARGP_KEY_NO_ARGS) {
        argp_error(state, "give the profiles to merge");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

struct lg_error *lg_command_merge(int argc, char **argv, int *)
{
    const struct argp_child children[] = {{.argp = &lg_output_parser}, {}};
    struct argp parser = {options,  parse_option, "FILE... -o OUT", help,
                          children, nullptr,      nullptr};
    LG_AUTO_FREE const char **names = LG_NEW(const char *, (size_t)argc);
    struct arguments arguments = {.outputs.names = names};
    argp_parse(&parser, argc, argv, 0, nullptr, &arguments);

    LG_AUTO(lg_merge) merge = lg_merge_create(arguments.keep_threads);
    LG_AUTO(lg_outputs) outputs = nullptr;
    LG_TRY(
        lg_outputs_create(names, arguments.outputs.count, arguments.outputs.format, 0, &outputs));
    for (int i = 0; i < arguments.input_count; i++) {
        lg_progress_show("reading profile %d of %d", i + 1, arguments.input_count);
        LG_TRY(lg_store_merge(arguments.inputs[i], merge));
    }
    lg_progress_show("writing");
    return lg_outputs_write(outputs, lg_merge_finish(merge, arguments.average));
}

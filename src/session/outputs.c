/* SPDX-License-Identifier: BSD-2-Clause */
#include "outputs.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "export.h"
#include "report.h"
#include "store.h"
#include "target.h"

struct output {
    char *path;
    const struct lg_export_format *format;
    struct lg_store *store; /* NULL unless the format is lgdb */
    char *rank_template; /* the unexpanded name, if each rank has a file; `path` is then rank 0's */
    uint32_t pid;
};

struct lg_outputs {
    LG_VECTOR(struct output) files;
};

static const struct lg_export_format profile_format = {
    .name = "lgdb",
    .globs = {"*.lgdb"},
    .summary = "livegrind's own profile, a SQLite database",
};

/* Iterates over `profile_format` and then the export formats. Returns NULL after the last. */
static const struct lg_export_format *get_next_format(const struct lg_export_format *format)
{
    format = format == &profile_format ? lg_export_formats : format + 1;
    return format->name ? format : nullptr;
}

static void append_string(char **string, const char *separator, const char *suffix)
{
    LG_AUTO_FREE char *previous = *string;
    *string =
        previous ? lg_format_string("%s%s%s", previous, separator, suffix) : lg_copy_string(suffix);
}

static struct lg_error *find_format_by_name(const char *name, const struct lg_export_format **found)
{
    LG_AUTO_FREE char *known = nullptr;
    for (*found = &profile_format; *found; *found = get_next_format(*found)) {
        if (strcmp((*found)->name, name) == 0)
            return nullptr;
        append_string(&known, ", ", (*found)->name);
    }
    return lg_error_set_hint(lg_error_create_usage("there is no format '%s'", name),
                             "the formats are %s", known);
}

/* A suffix match takes precedence over a prefix match: callgrind.out.svg is a flame graph. */
static struct lg_error *find_format_by_path(const char *path, const struct lg_export_format **found)
{
    LG_AUTO_FREE char *known = nullptr;
    *found = nullptr;
    for (const struct lg_export_format *format = &profile_format; format;
         format = get_next_format(format)) {
        for (size_t i = 0; i < LG_ARRAY_SIZE(format->globs) && format->globs[i]; i++) {
            const char *glob = format->globs[i];
            if (fnmatch(glob, lg_get_base_name(path), 0) == 0 && (!*found || *glob == '*'))
                *found = format;
            append_string(&known, " ", glob);
        }
    }
    if (*found)
        return nullptr;
    return lg_error_set_hint(
        lg_error_create_usage("cannot tell the format of %s from its name", path),
        "give --format, or use one of these names: %s", known);
}

static char *expand_name(const char *name, uint32_t pid, uint32_t rank)
{
    char *path = LG_NEW(char, strlen(name) * sizeof("4294967295") + 1);
    for (char *out = path; *name; name++) {
        if (name[0] == '%' && (name[1] == 'p' || name[1] == 'r')) {
            out += sprintf(out, "%" PRIu32, name[1] == 'p' ? pid : rank);
            name++;
        } else {
            *out++ = *name;
            name += name[0] == '%' && name[1] == '%';
        }
    }
    return path;
}

static struct lg_error *add_output(struct lg_outputs *outputs, const char *name, const char *format,
                                   uint32_t pid)
{
    struct lg_process_rank own_rank;
    bool is_in_job = lg_process_get_rank(getpid(), &own_rank);
    LG_AUTO_FREE char *path = expand_name(name, pid, own_rank.rank),
                      *next = expand_name(name, pid, own_rank.rank + 1);
    LG_FOR_EACH (known, &outputs->files)
        if (strcmp(known->path, path) == 0)
            return nullptr;
    struct output output = {.pid = pid};
    LG_TRY(format ? find_format_by_name(format, &output.format)
                  : find_format_by_path(path, &output.format));
    LG_AUTO(lg_atomic_file) test_file = nullptr;
    LG_TRY(output.format == &profile_format ? lg_store_create(path, &output.store)
                                            : lg_atomic_file_create(path, &test_file));
    if (!is_in_job && strcmp(path, next) != 0)
        output.rank_template = lg_copy_string(name);
    output.path = LG_MOVE(path);
    LG_PUSH(&outputs->files, output);
    return nullptr;
}

struct lg_error *lg_outputs_create(const char *const *names, size_t count, const char *format,
                                   uint32_t pid, struct lg_outputs **outputs)
{
    static const char *const defaults[] = {"callgrind.out.%p", "livegrind.%p.lgdb"};
    if (!count && format)
        return lg_error_set_hint(lg_error_create_usage("--format needs a file to write"),
                                 "name one with -o");
    if (!count) {
        names = defaults;
        count = LG_ARRAY_SIZE(defaults);
    }
    LG_AUTO(lg_outputs) created = LG_NEW(struct lg_outputs, 1);
    for (size_t i = 0; i < count; i++)
        LG_TRY(add_output(created, names[i], format, pid));
    *outputs = LG_MOVE(created);
    return nullptr;
}

void lg_outputs_destroy(struct lg_outputs *outputs)
{
    if (!outputs)
        return;
    LG_FOR_EACH (output, &outputs->files) {
        lg_store_destroy(output->store);
        free(output->path);
        free(output->rank_template);
    }
    free(outputs->files.items);
    free(outputs);
}

static struct lg_error *export_profile(const struct output *output,
                                       const struct lg_profile *profile)
{
    LG_AUTO(lg_atomic_file) file = nullptr;
    LG_TRY(lg_atomic_file_create(output->path, &file));
    LG_TRY(output->format->write(profile, file->stream));
    return lg_atomic_file_commit(file);
}

static struct lg_error *combine_errors(struct lg_error *first, struct lg_error *second)
{
    if (!first || !second)
        return first ? first : second;
    if (strcmp(first->message, second->message) != 0)
        append_string(&first->message, "; ", second->message);
    lg_error_destroy(second);
    return first;
}

static struct lg_error *write_rank(const struct output *output, const struct lg_profile *job,
                                   const struct lg_rank *rank)
{
    LG_AUTO(lg_profile) profile = lg_profile_extract_rank(job, rank);
    LG_AUTO_FREE char *path = expand_name(output->rank_template, output->pid, rank->rank);
    if (!output->store)
        return export_profile(&(struct output){.path = path, .format = output->format}, profile);
    LG_AUTO(lg_store) store = nullptr;
    LG_TRY(lg_store_create(path, &store));
    return lg_store_checkpoint(store, profile);
}

static struct lg_error *write_output(const struct output *output, const struct lg_profile *profile)
{
    if (!output->rank_template || !profile->job.ranks.count)
        return output->store ? lg_store_checkpoint(output->store, profile)
                             : export_profile(output, profile);
    LG_FOR_EACH (rank, &profile->job.ranks)
        LG_TRY(write_rank(output, profile, rank));
    return nullptr;
}

/* Per-rank files are not written until the profile has a rank. */
struct lg_error *lg_outputs_checkpoint(struct lg_outputs *outputs, const struct lg_profile *profile)
{
    struct lg_error *error = nullptr;
    LG_FOR_EACH (output, &outputs->files)
        if (output->store && (!output->rank_template || profile->job.ranks.count))
            error = combine_errors(error, write_output(output, profile));
    return error;
}

/* The .lgdb files are written first, since the other formats can be exported from them. */
struct lg_error *lg_outputs_write(struct lg_outputs *outputs, const struct lg_profile *profile)
{
    struct lg_error *error = nullptr;
    LG_FOR_EACH (output, &outputs->files)
        if (output->store)
            error = combine_errors(error, write_output(output, profile));
    LG_FOR_EACH (output, &outputs->files)
        if (!output->store)
            error = combine_errors(error, write_output(output, profile));
    return error;
}

struct lg_error *lg_outputs_check_without_blocks(const struct lg_outputs *outputs)
{
    LG_FOR_EACH (output, &outputs->files)
        if (output->format->needs_blocks)
            return lg_error_set_hint(
                lg_error_create_usage("%s requires block counts", output->path),
                "add --blocks '*'");
    return nullptr;
}

char *lg_outputs_format_names(const struct lg_outputs *outputs)
{
    char *names = nullptr;
    LG_FOR_EACH (output, &outputs->files)
        append_string(&names,
                      output + 1 < outputs->files.items + outputs->files.count ? ", " : " and ",
                      output->rank_template ? output->rank_template : output->path);
    return names ? names : lg_copy_string("");
}

char *lg_outputs_format_help(void)
{
    char *help = lg_copy_string("Formats, and the file names that choose them:");
    for (const struct lg_export_format *format = &profile_format; format;
         format = get_next_format(format)) {
        LG_AUTO_FREE char *line = lg_format_string(
            "  %-11s %s%s%s\n%14s%s", format->name, format->globs[0], format->globs[1] ? " " : "",
            format->globs[1] ? format->globs[1] : "", "", format->summary);
        append_string(&help, "\n", line);
    }
    return help;
}

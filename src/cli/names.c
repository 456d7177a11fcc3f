/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind names */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "options.h"
#include "store.h"
#include "symbols.h"
#include "target.h"

enum {
    OPTION_PREFIX = 0x100
};

struct name_list {
    LG_VECTOR(const char *) files;
    lg_pids pids;
    const char *prefix;
    struct lg_string_pool printed;
};

static const struct argp_option options[] = {
    {"pid", 'p', "PID", 0, "the executable and libraries of this process", 0},
    {"prefix", OPTION_PREFIX, "TEXT", 0, "only the names that start with TEXT", 0},
    {},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct name_list *name_list = state->input;
    if (key != 'p')
        lg_reject_repeated_option(state, options, key);
    if (key == 'p')
        LG_PUSH(&name_list->pids, (pid_t)lg_parse_positive(state, "-p", value));
    else if (key == OPTION_PREFIX)
        name_list->prefix = value;
    else if (key == ARGP_KEY_ARG)
        LG_PUSH(&name_list->files, value);
    else if (key == ARGP_KEY_END && !name_list->pids.count && !name_list->files.count)
        argp_error(state, "give a program, a library, a profile or -p");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static void name_list_clear(struct name_list *name_list)
{
    free(name_list->files.items);
    free(name_list->pids.items);
    lg_string_pool_clear(&name_list->printed);
}

static void print_name(struct name_list *name_list, const char *name)
{
    if (strncmp(name, name_list->prefix, strlen(name_list->prefix)) != 0)
        return;
    LG_AUTO_FREE char *printable = lg_escape_unprintable(name);
    uint32_t printed_count = name_list->printed.strings.count;
    if (lg_string_pool_intern_id(&name_list->printed, printable) == printed_count)
        puts(printable);
}

static struct lg_error *print_object(struct name_list *name_list, int fd, const char *path,
                                     int root_fd)
{
    LG_AUTO(lg_elf) elf = nullptr;
    LG_TRY(lg_elf_open(fd, path, root_fd, &elf));
    LG_CLEANUP(lg_string_pool_clear) struct lg_string_pool names = {};
    lg_elf_get_plain_names(elf, &names);
    LG_FOR_EACH (name, &names.strings)
        print_name(name_list, *name);
    return nullptr;
}

static struct lg_error *print_process(struct name_list *name_list, pid_t pid)
{
    LG_CLEANUP(lg_mappings_clear) lg_mappings mappings = {};
    LG_AUTO_CLOSE int root_fd = -1;
    LG_TRY(lg_process_get_mappings(pid, &mappings));
    LG_TRY(lg_process_open_root(pid, &root_fd));
    LG_FOR_EACH (mapping, &mappings) {
        LG_AUTO_CLOSE int fd = -1;
        struct lg_error *error = lg_process_open_mapping(pid, mapping, &fd);
        error = error ? error : print_object(name_list, fd, mapping->path, root_fd);
        /* Errors for libraries are ignored: one can be unmapped concurrently, and anonymous code
         * can appear as a file. */
        if (mapping->is_main_executable)
            LG_TRY(error);
        lg_error_destroy(error);
    }
    return nullptr;
}

static struct lg_error *print_profile(struct name_list *name_list, const char *path)
{
    LG_AUTO(lg_profile) profile = nullptr;
    LG_TRY(lg_store_load(path, &profile));
    LG_FOR_EACH (function, &profile->functions)
        print_name(name_list, function->name);
    return nullptr;
}

static struct lg_error *print_file(struct name_list *name_list, const char *path)
{
    const char *suffix = strrchr(path, '.');
    if (suffix && strcmp(suffix, ".lgdb") == 0)
        return print_profile(name_list, path);
    LG_AUTO_CLOSE int root_fd = open("/", O_PATH | O_CLOEXEC);
    LG_AUTO_FREE char *real_path = realpath(path, nullptr);
    LG_AUTO_CLOSE int fd =
        real_path ? lg_reopen_regular_file(open(real_path, O_PATH | O_CLOEXEC)) : -1;
    if (fd < 0)
        return lg_error_set_hint(lg_error_create_errno(errno, "cannot read %s", path),
                                 "give the path of a program, a library or a .lgdb file");
    return print_object(name_list, fd, real_path, root_fd);
}

struct lg_error *lg_command_names(int argc, char **argv, int *)
{
    const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "FILE...\n-p PID",
        .doc = "Print the function names in programs, libraries, profiles or processes, as -f "
               "takes them. This needs no privilege.\vExamples:\n"
               "  livegrind names /usr/sbin/nginx --prefix ngx_http_\n"
               "  livegrind names -p 1234 | grep -i parse",
    };
    LG_CLEANUP(name_list_clear) struct name_list name_list = {.prefix = ""};
    argp_parse(&parser, argc, argv, 0, nullptr, &name_list);
    LG_FOR_EACH (pid, &name_list.pids)
        LG_TRY(print_process(&name_list, *pid));
    LG_FOR_EACH (file, &name_list.files)
        LG_TRY(print_file(&name_list, *file));
    return lg_flush_stdout();
}

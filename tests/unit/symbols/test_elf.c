/* SPDX-License-Identifier: BSD-2-Clause */
#include "test_elf.h"

#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>

char *test_elf_get_path(const char *name)
{
    LG_AUTO_FREE char *program = realpath("/proc/self/exe", nullptr);
    return name[0] == '/' ? lg_copy_string(name)
                          : lg_format_string("%s/fixtures/%s", dirname(program), name);
}

struct lg_elf *test_elf_open_in_root(const char *root, const char *path)
{
    LG_AUTO_CLOSE int root_fd = open(root, O_PATH | O_CLOEXEC);
    LG_AUTO_CLOSE int fd = lg_open_in_root(root_fd, path);
    struct lg_elf *elf;
    struct lg_error *error = lg_elf_open(fd, path, root_fd, &elf);
    if (error)
        errx(1, "%s", error->message);
    return elf;
}

struct lg_elf *test_elf_open(const char *name)
{
    LG_AUTO_FREE char *path = test_elf_get_path(name);
    return test_elf_open_in_root("/", path);
}

const struct lg_elf_function *test_elf_get_function(const struct lg_elf *elf, const char *symbol)
{
    uint32_t function = lg_elf_find_function(elf, symbol);
    if (function == LG_NONE)
        errx(1, "no function has the symbol %s", symbol);
    return &lg_elf_get_image(elf)->functions[function];
}

char *test_elf_run_command(const char *name, const char *format, ...)
{
    LG_AUTO_FREE char *path = test_elf_get_path(name), *command = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&command, format, arguments);
    va_end(arguments);
    setenv("F", path, 1);
    setenv("LC_ALL", "C", 1);
    FILE *output = length < 0 ? nullptr : popen(command, "re");
    char *result = nullptr;
    size_t capacity = 0;
    if (output && getdelim(&result, &capacity, '\0', output) < 0) {
        free(result);
        result = lg_copy_string("");
    }
    if (!output || pclose(output) != 0)
        errx(1, "command failed for %s: %s", path, command);
    return result;
}

char *test_directory_create(void)
{
    char *path = lg_copy_string("/tmp/livegrind-unit-XXXXXX");
    if (!mkdtemp(path))
        err(1, "%s", path);
    return path;
}

void test_directory_remove(char **path)
{
    free(test_elf_run_command(*path, "rm -r \"$F\""));
    free(*path);
}

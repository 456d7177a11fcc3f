/* SPDX-License-Identifier: BSD-2-Clause */
#include "base.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format.h"

void lg_exit_out_of_memory(void)
{
    fputs("livegrind: out of memory\n", stderr);
    exit(125);
}

static void *check_allocation(void *memory)
{
    if (!memory)
        lg_exit_out_of_memory();
    return memory;
}

void *lg_allocate(size_t count, size_t size)
{
    return check_allocation(calloc(LG_MAX(count, 1), size));
}

void *lg_reallocate(void *memory, size_t count, size_t size)
{
    return check_allocation(reallocarray(memory, LG_MAX(count, 1), size));
}

char *lg_copy_string(const char *string)
{
    return check_allocation(strdup(string));
}

char *lg_format_va_list(const char *format, va_list arguments)
{
    char *string;
    return check_allocation(vasprintf(&string, format, arguments) < 0 ? nullptr : string);
}

char *lg_format_string(const char *format, ...)
{
    return FORMAT_ARGUMENTS(format);
}

void *lg_vector_reserve(void *items, uint32_t *capacity, size_t count, size_t size)
{
    if (items && count <= *capacity)
        return items;
    size_t new_capacity = LG_MAX(LG_MAX(count, 8), (size_t)*capacity * 2);
    if (new_capacity >= LG_NONE)
        lg_exit_out_of_memory();
    *capacity = (uint32_t)new_capacity;
    return lg_reallocate(items, new_capacity, size);
}

void lg_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}

void lg_free_guard(void *pointer_to_pointer)
{
    void *memory;
    memcpy(&memory, pointer_to_pointer, sizeof(memory));
    free(memory);
}

void lg_close_guard(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

void lg_fclose_guard(FILE **file)
{
    if (*file)
        fclose(*file);
}

FILE *lg_string_stream_open(struct lg_string_stream *stream)
{
    stream->file = open_memstream(&stream->string, &stream->size);
    if (!stream->file)
        lg_exit_out_of_memory();
    return stream->file;
}

char *lg_string_stream_close(struct lg_string_stream *stream)
{
    if (fclose(stream->file) != 0)
        lg_exit_out_of_memory();
    return stream->string;
}

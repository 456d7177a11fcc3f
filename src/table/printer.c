/* SPDX-License-Identifier: BSD-2-Clause */
#include "printer.h"

#include <stdlib.h>

struct lg_printer *lg_printer_create(const struct lg_table *table, FILE *stream)
{
    struct lg_printer *printer = LG_NEW(struct lg_printer, 1);
    printer->table = table;
    printer->stream = stream;
    return printer;
}

void lg_printer_destroy(struct lg_printer *printer)
{
    fwrite(printer->buffer, 1, printer->used, printer->stream);
    free(printer->path.items);
    free(printer);
}

void lg_printer_write_unbuffered(struct lg_printer *printer, const char *bytes, size_t length)
{
    fwrite(printer->buffer, 1, printer->used, printer->stream);
    fwrite(bytes, 1, length, printer->stream);
    printer->used = 0;
}

void lg_printer_load_path(struct lg_printer *printer, enum lg_cell_type type, union lg_cell cell)
{
    const struct lg_table_path_element *elements = printer->table->path_elements.items;
    printer->path.count = 0;
    for (uint32_t element = (uint32_t)cell.number; element != LG_NONE;
         element = elements[element].previous)
        LG_PUSH(&printer->path, elements[element].name);
    const char **names = printer->path.items;
    for (uint32_t i = 0, j = printer->path.count; type == LG_CELL_PATH && i + 1 < j--; i++) {
        const char *name = names[i];
        names[i] = names[j];
        names[j] = name;
    }
}

void lg_printer_put_escaped(struct lg_printer *printer, const char *string, const char *special,
                            const char *const *escapes)
{
    for (;; string++) {
        size_t plain_length = strcspn(string, special);
        put_bytes(printer, string, plain_length);
        string += plain_length;
        if (!*string)
            return;
        put_string(printer, escapes[strchr(special, *string) - special]);
    }
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Buffered output for the table formats. A report can be hundreds of megabytes, so neither building
 * the document in memory nor calling stdio for each cell is acceptable. */
#pragma once

#include <string.h>

#include "cell.h"

#define PATH_SEPARATOR " > "

struct lg_printer {
    FILE *stream;
    const struct lg_table *table;
    LG_VECTOR(const char *) path; /* set by lg_printer_load_path */
    size_t used;
    char buffer[1 << 16];
};

struct lg_printer *lg_printer_create(const struct lg_table *table, FILE *stream);
/* Flushes the buffer to the stream. */
void lg_printer_destroy(struct lg_printer *printer);
LG_DEFINE_GUARD(lg_printer)

/* Sets `printer->path` to the names in a path cell, outermost first. */
void lg_printer_load_path(struct lg_printer *printer, enum lg_cell_type type, union lg_cell cell);
/* Flushes the buffer, then writes `bytes` directly to the stream. */
void lg_printer_write_unbuffered(struct lg_printer *printer, const char *bytes, size_t length);

static inline void put_bytes(struct lg_printer *printer, const char *bytes, size_t length)
{
    if (length > sizeof(printer->buffer) - printer->used) {
        lg_printer_write_unbuffered(printer, bytes, length);
        return;
    }
    memcpy(printer->buffer + printer->used, bytes, length);
    printer->used += length;
}

static inline void put_string(struct lg_printer *printer, const char *string)
{
    put_bytes(printer, string, strlen(string));
}

/* Writes `string` with each character `special[i]` replaced by `escapes[i]`. */
void lg_printer_put_escaped(struct lg_printer *printer, const char *string, const char *special,
                            const char *const *escapes);

void lg_write_text_table(const struct lg_table *table, FILE *stream);
void lg_write_json_table(const struct lg_table *table, FILE *stream);
void lg_write_csv_table(const struct lg_table *table, FILE *stream);
void lg_write_xml_table(const struct lg_table *table, FILE *stream);

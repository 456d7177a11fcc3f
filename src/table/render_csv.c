/* SPDX-License-Identifier: BSD-2-Clause */
/* RFC 4180 with Unix line endings. CSV has no comments, so losses and notes are written to the last
 * column, `remarks`, of the first row. */
#include "printer.h"

static void put_escaped(struct lg_printer *printer, const char *string)
{
    static const char *const escapes[] = {"\"\""};
    lg_printer_put_escaped(printer, string, "\"", escapes);
}

/* Prevents formula injection: a spreadsheet evaluates a cell that starts like a formula even if it
 * is quoted, but not after an apostrophe. */
static void put_opening_quote(struct lg_printer *printer, const char *start)
{
    start += strspn(start, " ");
    put_string(printer, *start && strchr("=+-@", *start) ? "\"'" : "\"");
}

static void put_joined(struct lg_printer *printer, const char *const *strings, uint32_t count)
{
    put_opening_quote(printer, count ? strings[0] : "");
    for (uint32_t i = 0; i < count; i++) {
        if (i)
            put_string(printer, PATH_SEPARATOR);
        put_escaped(printer, strings[i]);
    }
    put_string(printer, "\"");
}

static void put_cell(struct lg_printer *printer, enum lg_cell_type type, union lg_cell cell)
{
    enum storage storage = lg_cell_get_storage(type);
    if (storage == STORAGE_STRING) {
        const char *string = lg_cell_get_string(cell);
        put_joined(printer, &string, 1);
    } else if (storage == STORAGE_PATH) {
        lg_printer_load_path(printer, type, cell);
        put_joined(printer, printer->path.items, printer->path.count);
    } else {
        put_string(printer, lg_cell_format_scalar(storage, cell).chars);
    }
}

/* Writes every column except `remarks`. If `cells` is NULL, the values are empty. */
static void put_cells(struct lg_printer *printer, const union lg_cell *cells)
{
    const struct lg_table *table = printer->table;
    for (uint32_t i = 0; i < table->columns.count; i++) {
        if (!table->columns.items[i].name)
            continue;
        if (cells)
            put_cell(printer, table->columns.items[i].type, cells[i]);
        put_string(printer, ",");
    }
}

static void put_remarks(struct lg_printer *printer)
{
    const struct lg_table *table = printer->table;
    const char *separator = "";
    put_opening_quote(printer, table->losses.count ? "" : table->notes.items[0]);
    LG_FOR_EACH (loss, &table->losses) {
        LG_AUTO_FREE char *remark = lg_format_string("%sLoss %s: %s.", separator, loss->name,
                                                     lg_format_decimal(loss->count, 0).chars);
        put_escaped(printer, remark);
        separator = " ";
    }
    LG_FOR_EACH (note, &table->notes) {
        put_string(printer, separator);
        put_escaped(printer, *note);
        separator = " ";
    }
    put_string(printer, "\"");
}

void lg_write_csv_table(const struct lg_table *table, FILE *stream)
{
    LG_AUTO(lg_printer) printer = lg_printer_create(table, stream);
    LG_FOR_EACH (column, &table->columns) {
        put_string(printer, column->name ? column->name : "");
        put_string(printer, column->name ? "," : "");
    }
    put_string(printer, "remarks\n");
    bool has_pending_remarks = table->losses.count || table->notes.count;
    for (uint32_t row = 0; row < table->rows.count || has_pending_remarks; row++) {
        if (row < table->rows.count && table->rows.items[row].text_only)
            continue;
        put_cells(printer, row < table->rows.count ? lg_table_get_row(table, row) : nullptr);
        if (has_pending_remarks)
            put_remarks(printer);
        has_pending_remarks = false;
        put_string(printer, "\n");
    }
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* XML. Numbers and strings are attributes; a path is a list of <step> elements. */
#include "printer.h"

static void put_escaped(struct lg_printer *printer, const char *string)
{
    static const char *const escapes[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    lg_printer_put_escaped(printer, string, "&<>\"", escapes);
}

static void put_attribute(struct lg_printer *printer, const struct lg_column *column,
                          union lg_cell cell)
{
    enum storage storage = lg_cell_get_storage(column->type);
    if (!column->name || storage == STORAGE_PATH)
        return;
    put_string(printer, " ");
    put_string(printer, column->name);
    put_string(printer, "=\"");
    if (storage == STORAGE_STRING)
        put_escaped(printer, lg_cell_get_string(cell));
    else
        put_string(printer, lg_cell_format_scalar(storage, cell).chars);
    put_string(printer, "\"");
}

static void put_path(struct lg_printer *printer, const struct lg_column *column, union lg_cell cell)
{
    if (!column->name || lg_cell_get_storage(column->type) != STORAGE_PATH)
        return;
    lg_printer_load_path(printer, column->type, cell);
    LG_FOR_EACH (name, &printer->path) {
        put_string(printer, "<step>");
        put_escaped(printer, *name);
        put_string(printer, "</step>");
    }
}

static void put_row(struct lg_printer *printer, const union lg_cell *cells)
{
    const struct lg_table *table = printer->table;
    put_string(printer, "  <row");
    for (uint32_t i = 0; i < table->columns.count; i++)
        put_attribute(printer, &table->columns.items[i], cells[i]);
    put_string(printer, ">");
    for (uint32_t i = 0; i < table->columns.count; i++)
        put_path(printer, &table->columns.items[i], cells[i]);
    put_string(printer, "</row>\n");
}

static void put_remarks(struct lg_printer *printer)
{
    LG_FOR_EACH (loss, &printer->table->losses) {
        put_string(printer, "  <loss name=\"");
        put_escaped(printer, loss->name);
        put_string(printer, "\" count=\"");
        put_string(printer, lg_format_decimal(loss->count, 0).chars);
        put_string(printer, "\">");
        put_escaped(printer, loss->explanation);
        put_string(printer, "</loss>\n");
    }
    LG_FOR_EACH (note, &printer->table->notes) {
        put_string(printer, "  <note>");
        put_escaped(printer, *note);
        put_string(printer, "</note>\n");
    }
}

void lg_write_xml_table(const struct lg_table *table, FILE *stream)
{
    LG_AUTO(lg_printer) printer = lg_printer_create(table, stream);
    put_string(printer, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<report");
    LG_FOR_EACH (property, &table->properties)
        put_attribute(printer, &property->column, property->value);
    put_string(printer, ">\n");
    put_remarks(printer);
    for (uint32_t row = 0; row < table->rows.count; row++)
        if (!table->rows.items[row].text_only)
            put_row(printer, lg_table_get_row(table, row));
    put_string(printer, "</report>\n");
}

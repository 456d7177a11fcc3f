/* SPDX-License-Identifier: BSD-2-Clause */
/* JSON with one row on each line. Table strings are valid UTF-8 without control characters. */
#include "printer.h"

static void write_to_printer(void *printer, const char *bytes, size_t length)
{
    put_bytes(printer, bytes, length);
}

static void put_json_string(struct lg_printer *printer, const char *string)
{
    lg_json_encode_string(string, false, write_to_printer, printer);
}

static void put_list(struct lg_printer *printer, const char *const *strings, uint32_t count)
{
    put_string(printer, "[");
    for (uint32_t i = 0; i < count; i++) {
        if (i)
            put_string(printer, ",");
        put_json_string(printer, strings[i]);
    }
    put_string(printer, "]");
}

static void put_member(struct lg_printer *printer, const struct lg_column *column,
                       union lg_cell cell)
{
    put_string(printer, "\"");
    put_string(printer, column->name);
    put_string(printer, "\":");
    enum storage storage = lg_cell_get_storage(column->type);
    if (storage == STORAGE_STRING) {
        put_json_string(printer, lg_cell_get_string(cell));
    } else if (storage == STORAGE_PATH) {
        lg_printer_load_path(printer, column->type, cell);
        put_list(printer, printer->path.items, printer->path.count);
    } else {
        struct lg_short_string scalar = lg_cell_format_scalar(storage, cell);
        put_string(printer, *scalar.chars ? scalar.chars : "null");
    }
}

static void put_row(struct lg_printer *printer, const union lg_cell *cells)
{
    const struct lg_table *table = printer->table;
    put_string(printer, "{");
    for (uint32_t i = 0, written = 0; i < table->columns.count; i++) {
        if (!table->columns.items[i].name)
            continue;
        if (written++)
            put_string(printer, ",");
        put_member(printer, &table->columns.items[i], cells[i]);
    }
    put_string(printer, "}");
}

static void put_losses(struct lg_printer *printer, bool explanations)
{
    put_string(printer, explanations ? "\"loss_explanations\":{" : "\"losses\":{");
    LG_FOR_EACH (loss, &printer->table->losses) {
        if (loss != printer->table->losses.items)
            put_string(printer, ",");
        put_json_string(printer, loss->name);
        put_string(printer, ":");
        if (explanations)
            put_json_string(printer, loss->explanation);
        else
            put_string(printer, lg_format_decimal(loss->count, 0).chars);
    }
    put_string(printer, "},\n");
}

void lg_write_json_table(const struct lg_table *table, FILE *stream)
{
    LG_AUTO(lg_printer) printer = lg_printer_create(table, stream);
    put_string(printer, "{\n");
    LG_FOR_EACH (property, &table->properties) {
        put_member(printer, &property->column, property->value);
        put_string(printer, ",\n");
    }
    put_losses(printer, false);
    put_losses(printer, true);
    put_string(printer, "\"notes\":");
    put_list(printer, table->notes.items, table->notes.count);
    put_string(printer, ",\n\"rows\":[");
    for (uint32_t row = 0, written = 0; row < table->rows.count; row++) {
        if (table->rows.items[row].text_only)
            continue;
        put_string(printer, written++ ? ",\n" : "\n");
        put_row(printer, lg_table_get_row(table, row));
    }
    put_string(printer, "\n]}\n");
}

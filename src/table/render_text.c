/* SPDX-License-Identifier: BSD-2-Clause */
/* Human-readable aligned columns. Empty columns are omitted. */
#include "printer.h"

#include <inttypes.h>
#include <time.h>

/* A longer string shifts the rest of its own line instead of widening the column. */
static constexpr uint32_t MAX_PADDED_WIDTH = 48;
static constexpr uint32_t MAX_INDENT_DEPTH = 64;
static constexpr uint32_t COLUMN_GAP = 2;

struct layout {
    uint32_t *widths; /* by column; 0 if the column is omitted */
    uint32_t last_column;
    bool has_bounds, has_untimed;
};

static struct lg_short_string add_suffix(struct lg_short_string formatted, const char *suffix)
{
    size_t length = strlen(formatted.chars);
    if (length && length + strlen(suffix) < sizeof(formatted.chars))
        memcpy(formatted.chars + length, suffix, strlen(suffix) + 1);
    return formatted;
}

static struct lg_short_string format_time_of_day(uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / LG_NS_PER_S);
    struct tm local = {};
    localtime_r(&seconds, &local);
    struct lg_short_string result;
    size_t length = strftime(result.chars, sizeof(result.chars), "%T", &local);
    snprintf(result.chars + length, sizeof(result.chars) - length, ".%06" PRIu64,
             unix_ns % LG_NS_PER_S / 1000);
    return result;
}

static struct lg_short_string format_change(union lg_cell cell,
                                            struct lg_short_string (*format)(uint64_t))
{
    return cell.change < 0 ? lg_add_prefix("-", format(-cell.number))
                           : lg_add_prefix(cell.change ? "+" : "", format(cell.number));
}

static struct lg_short_string format_numeric_cell(enum lg_cell_type type, union lg_cell cell,
                                                  const struct lg_row *row)
{
    struct lg_short_string result = {""};
    bool needs_time = type == LG_CELL_TIME_PERCENT || type == LG_CELL_ESTIMATE;
    if ((row->hide_zeros && !cell.number) || (needs_time && !lg_is_timed(row->flags)))
        return result;
    switch (type) {
    case LG_CELL_BOOL:
        return cell.number ? (struct lg_short_string){"yes"} : (struct lg_short_string){"no"};
    case LG_CELL_ADDRESS:
        snprintf(result.chars, sizeof(result.chars), "0x%" PRIx64, cell.number);
        return result;
    case LG_CELL_COUNT:
        return lg_format_count(cell.number);
    case LG_CELL_DURATION:
        return lg_format_duration(cell.number);
    case LG_CELL_CALLS:
        return lg_format_calls(cell.number, row->flags);
    case LG_CELL_TIME:
        return lg_format_time(cell.number, row->flags);
    case LG_CELL_EVENTS:
        return lg_format_cost(LG_UNIT_EVENTS, cell.number, row->flags);
    case LG_CELL_BYTES:
        return lg_format_cost(LG_UNIT_BYTES, cell.number, row->flags);
    case LG_CELL_ENERGY:
        return lg_format_cost(LG_UNIT_MICROJOULES, cell.number, row->flags);
    case LG_CELL_ESTIMATE:
        return lg_add_prefix(lg_is_time_accurate(row->flags) ? "" : "~",
                             lg_format_duration(cell.number));
    case LG_CELL_LOWER_BOUND:
        return lg_add_prefix(">=", lg_format_duration(cell.number));
    case LG_CELL_OFFSET:
        return lg_format_decimal(cell.number / 1000, 6);
    case LG_CELL_TIME_OF_DAY:
        return format_time_of_day(cell.number);
    case LG_CELL_REAL:
        return lg_format_real(cell.real, 1);
    case LG_CELL_PERCENT:
    case LG_CELL_TIME_PERCENT:
        return add_suffix(lg_format_real(cell.real, 1), "%");
    case LG_CELL_PERCENT_CHANGE:
        result = add_suffix(lg_format_real(cell.real, 1), "%");
        return lg_add_prefix(*result.chars && cell.real > 0 ? "+" : "", result);
    case LG_CELL_COUNT_CHANGE:
        return format_change(cell, lg_format_count);
    case LG_CELL_DURATION_CHANGE:
        return format_change(cell, lg_format_duration);
    case LG_CELL_BYTES_CHANGE:
        return format_change(cell, lg_units[LG_UNIT_BYTES].format);
    case LG_CELL_ENERGY_CHANGE:
        return format_change(cell, lg_units[LG_UNIT_MICROJOULES].format);
    default:
        return lg_format_decimal(cell.number, 0);
    }
}

static bool is_numeric(enum lg_cell_type type)
{
    return lg_cell_get_storage(type) != STORAGE_STRING && lg_cell_get_storage(type) != STORAGE_PATH;
}

/* Returns the number of UTF-8 characters in `string`, at most MAX_PADDED_WIDTH. */
static uint32_t count_characters(const char *string)
{
    uint32_t width = 0;
    for (; *string && width < MAX_PADDED_WIDTH; string++)
        width += (*string & 0xc0) != 0x80;
    return width;
}

/* Duration columns have a minimum width, because a smaller value can have a longer string: "1.00
 * ms" is longer than "999 ms". */
static uint32_t get_min_width(enum lg_cell_type type)
{
    if (type == LG_CELL_DURATION_CHANGE)
        return sizeof("+1.00 ms") - 1;
    if (type == LG_CELL_LOWER_BOUND)
        return sizeof(">=1.00 ms") - 1;
    bool is_duration = type == LG_CELL_DURATION || type == LG_CELL_TIME || type == LG_CELL_ESTIMATE;
    return is_duration ? sizeof("1.00 ms") - 1 : 0;
}

/* A smaller value can be longer in these types too. They get no minimum width, because a column may
 * contain only "0 B". */
static bool is_scaled(enum lg_cell_type type)
{
    return type == LG_CELL_BYTES || type == LG_CELL_BYTES_CHANGE || type == LG_CELL_ENERGY ||
           type == LG_CELL_ENERGY_CHANGE;
}

/* Returns the width of `cell`. To avoid formatting, returns 0 for a value without an accuracy
 * prefix that does not exceed `*max_measured`. The bit patterns of non-negative doubles are ordered
 * like their values. */
static uint32_t measure_cell(struct layout *layout, enum lg_cell_type type, union lg_cell cell,
                             const struct lg_row *row, uint64_t *max_measured)
{
    if (!is_numeric(type))
        return type == LG_CELL_STRING ? count_characters(lg_cell_get_string(cell)) : 1;
    if (*max_measured && cell.number <= *max_measured && lg_is_time_accurate(row->flags) &&
        !is_scaled(type))
        return 0;
    struct lg_short_string formatted = format_numeric_cell(type, cell, row);
    if (!*formatted.chars)
        return 0;
    if (cell.change > 0)
        *max_measured = LG_MAX(*max_measured, cell.number);
    layout->has_bounds |= formatted.chars[0] == '>' || formatted.chars[0] == '~';
    layout->has_untimed |= type == LG_CELL_TIME && !lg_is_timed(row->flags);
    return LG_MAX((uint32_t)strlen(formatted.chars), get_min_width(type));
}

static void measure_columns(const struct lg_table *table, struct layout *layout)
{
    const struct lg_column *columns = table->columns.items;
    LG_AUTO_FREE uint64_t *max_measured = LG_NEW(uint64_t, table->columns.count);
    for (uint32_t row = 0; row < table->rows.count; row++) {
        const union lg_cell *cells = lg_table_get_row(table, row);
        for (uint32_t i = 0; i < table->columns.count; i++) {
            if (!columns[i].heading)
                continue;
            uint32_t width = measure_cell(layout, columns[i].type, cells[i],
                                          &table->rows.items[row], &max_measured[i]);
            layout->widths[i] = LG_MAX(layout->widths[i], width);
        }
    }
    for (uint32_t i = 0; i < table->columns.count; i++) {
        if (!layout->widths[i] || !columns[i].heading)
            continue;
        layout->widths[i] = LG_MAX(layout->widths[i], count_characters(columns[i].heading));
        layout->last_column = i;
    }
}

/* Padding is deferred in `*pending_spaces` until a non-empty string follows, so that no line has
 * trailing spaces. */
static void put_after_spaces(struct lg_printer *printer, uint32_t *pending_spaces,
                             const char *string)
{
    static const char spaces[] = "                                ";
    while (*string && *pending_spaces) {
        uint32_t count = LG_MIN(*pending_spaces, (uint32_t)sizeof(spaces) - 1);
        put_bytes(printer, spaces, count);
        *pending_spaces -= count;
    }
    put_string(printer, string);
}

static void put_aligned(struct lg_printer *printer, uint32_t *pending_spaces, const char *string,
                        uint32_t width, bool align_right)
{
    uint32_t padding = width - LG_MIN(width, count_characters(string));
    *pending_spaces += align_right ? padding : 0;
    put_after_spaces(printer, pending_spaces, string);
    *pending_spaces += (align_right ? 0 : padding) + COLUMN_GAP;
}

static void put_indent(struct lg_printer *printer, uint32_t *pending_spaces, uint32_t depth)
{
    *pending_spaces += 2 * LG_MIN(depth, MAX_INDENT_DEPTH);
    if (depth > MAX_INDENT_DEPTH)
        put_after_spaces(printer, pending_spaces,
                         lg_add_prefix("[", add_suffix(lg_format_count(depth + 1), "] ")).chars);
}

static void put_path(struct lg_printer *printer, uint32_t *pending_spaces, enum lg_cell_type type,
                     union lg_cell cell)
{
    lg_printer_load_path(printer, type, cell);
    for (uint32_t i = 0; i < printer->path.count; i++) {
        put_string(printer, i ? PATH_SEPARATOR : "");
        put_after_spaces(printer, pending_spaces, printer->path.items[i]);
    }
    *pending_spaces += COLUMN_GAP;
}

/* Writes one line. If `row` is NULL, writes the headings. */
static void put_line(struct lg_printer *printer, const struct layout *layout,
                     const struct lg_row *row, const union lg_cell *cells)
{
    uint32_t pending_spaces = 0;
    for (uint32_t i = 0; i < printer->table->columns.count; i++) {
        const struct lg_column *column = &printer->table->columns.items[i];
        uint32_t width = layout->widths[i];
        if (!width)
            continue;
        if (row && i == layout->last_column)
            put_indent(printer, &pending_spaces, row->depth);
        if (!row)
            put_aligned(printer, &pending_spaces, column->heading, width, is_numeric(column->type));
        else if (is_numeric(column->type))
            put_aligned(printer, &pending_spaces,
                        format_numeric_cell(column->type, cells[i], row).chars, width, true);
        else if (column->type == LG_CELL_STRING)
            put_aligned(printer, &pending_spaces, lg_cell_get_string(cells[i]), width, false);
        else
            put_path(printer, &pending_spaces, column->type, cells[i]);
    }
    put_string(printer, "\n");
}

static void put_lines(struct lg_printer *printer, const char *const *lines, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        put_string(printer, lines[i]);
        put_string(printer, "\n");
    }
}

void lg_write_text_table(const struct lg_table *table, FILE *stream)
{
    LG_AUTO(lg_printer) printer = lg_printer_create(table, stream);
    LG_AUTO_FREE uint32_t *widths = LG_NEW(uint32_t, table->columns.count);
    struct layout layout = {.widths = widths};
    measure_columns(table, &layout);
    put_lines(printer, table->title.items, table->title.count);
    /* Losses precede the rows, so that `head` or a pager shows them. */
    LG_FOR_EACH (loss, &table->losses) {
        LG_AUTO_FREE char *line = lg_format_string(
            "Loss: %s %s: %s\n", lg_format_count(loss->count).chars, loss->name, loss->explanation);
        put_string(printer, line);
    }
    put_string(printer, table->title.count || table->losses.count ? "\n" : "");
    if (table->rows.count)
        put_line(printer, &layout, nullptr, nullptr);
    else
        put_string(printer, "Nothing to show.\n");
    for (uint32_t row = 0; row < table->rows.count; row++)
        put_line(printer, &layout, &table->rows.items[row], lg_table_get_row(table, row));
    put_string(printer, table->notes.count || layout.has_bounds || layout.has_untimed ? "\n" : "");
    if (layout.has_bounds)
        put_string(printer, ">= marks a lower bound, and ~ an estimate.\n");
    if (layout.has_untimed)
        put_string(printer,
                   "An untimed function has no exit probe: its time is in its caller's self.\n");
    put_lines(printer, table->notes.items, table->notes.count);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Typed tables, their output formats, and the formatting of costs. A table does not depend on a
 * profile, so any command can build one. */
#pragma once

#include "analysis.h"

/* Each comment starts with the member of lg_cell that holds the value. "Marked" means that the text
 * format shows the accuracy of the value, according to the flags of the row. */
enum lg_cell_type : uint8_t {
    LG_CELL_STRING,          /* .string: printable, and must outlive the table: lg_table_intern */
    LG_CELL_BOOL,            /* .number */
    LG_CELL_ID,              /* .number, without digit grouping */
    LG_CELL_ADDRESS,         /* .number, hexadecimal in the text format */
    LG_CELL_COUNT,           /* .number */
    LG_CELL_DURATION,        /* .number, in nanoseconds */
    LG_CELL_CALLS,           /* .number: a marked count */
    LG_CELL_TIME,            /* .number: a marked duration */
    LG_CELL_EVENTS,          /* .number: a marked count of events */
    LG_CELL_BYTES,           /* .number: a marked size */
    LG_CELL_ENERGY,          /* .number: marked, in microjoules */
    LG_CELL_ESTIMATE,        /* .number: a duration with "~", not ">=", if the row is inexact */
    LG_CELL_LOWER_BOUND,     /* .number: a duration that always has ">=" */
    LG_CELL_OFFSET,          /* .number: nanoseconds since the start of the run */
    LG_CELL_TIME_OF_DAY,     /* .number: nanoseconds since the Unix epoch */
    LG_CELL_REAL,            /* .real; in all these types a non-finite value means missing */
    LG_CELL_PERCENT,         /* .real */
    LG_CELL_TIME_PERCENT,    /* .real: blank in the text format if the row is untimed */
    LG_CELL_PERCENT_CHANGE,  /* .real */
    LG_CELL_COUNT_CHANGE,    /* .change */
    LG_CELL_DURATION_CHANGE, /* .change */
    LG_CELL_BYTES_CHANGE,    /* .change */
    LG_CELL_ENERGY_CHANGE,   /* .change */
    LG_CELL_PATH,            /* .number: index of the innermost path element, or LG_NONE */
    LG_CELL_CALLER_PATH,     /* .number: likewise, but each element is the caller of `previous` */
};

struct lg_column {
    const char *name;    /* in JSON, CSV and XML; NULL omits the column from them */
    const char *heading; /* in the text format; NULL omits the column from it */
    enum lg_cell_type type;
};

union lg_cell {
    uint64_t number;
    int64_t change;
    double real;
    const char *string; /* NULL is equivalent to "" */
};

struct lg_row {
    uint32_t flags;           /* lg_function_flag mask: the accuracy of the values */
    uint32_t depth;           /* tree depth; the text format indents the last column by it */
    bool text_only;           /* omitted from other formats, and sorted after its siblings */
    bool hide_zeros;          /* the text format leaves zero values blank */
    uint32_t insertion_index; /* private */
};

/* One function of a call path. Paths are linked lists that share their prefixes. */
struct lg_table_path_element {
    uint32_t previous; /* or LG_NONE */
    const char *name;
};

/* A named value that applies to the whole table. The text format shows the title instead. */
struct lg_table_property {
    struct lg_column column;
    union lg_cell value;
};

struct lg_table {
    LG_VECTOR(const char *) title; /* lines above the rows, in the text format only */
    LG_VECTOR(struct lg_column) columns;
    LG_VECTOR(struct lg_row) rows;
    LG_VECTOR(union lg_cell) cells; /* row-major, in insertion order */
    LG_VECTOR(struct lg_table_path_element) path_elements;
    LG_VECTOR(struct lg_table_property) properties;
    LG_VECTOR(const char *) notes;
    LG_VECTOR(struct lg_loss) losses;
    struct lg_string_pool strings;
};

/**
 * Creates a table without rows. More columns may be appended until the first row is added.
 * @param columns copied, but their strings must outlive the table
 * @return the table, which the caller owns
 */
struct lg_table *lg_table_create(const struct lg_column *columns, size_t column_count);
void lg_table_destroy(struct lg_table *table);
LG_DEFINE_GUARD(lg_table)

/* Appends `row`. Returns its zeroed cells, which are valid until the next row is added. */
union lg_cell *lg_table_add_row(struct lg_table *table, struct lg_row row);
/* Returns a printable copy of `string` that the table owns. Returns "" for NULL. */
const char *lg_table_intern(struct lg_table *table, const char *string);
/**
 * @param previous index of the element that this one extends, or LG_NONE
 * @param name must be printable and outlive the table
 * @return the index of the new element
 */
uint32_t lg_table_add_path_element(struct lg_table *table, uint32_t previous, const char *name);
/* Appends a copy of `note`, a sentence that every format shows. */
void lg_table_add_note(struct lg_table *table, const char *note);
/* Appends a copy of `line` to the title. */
void lg_table_add_title(struct lg_table *table, const char *line);
/* `name`, and `value` if it is a string, must outlive the table. */
void lg_table_add_property(struct lg_table *table, const char *name, enum lg_cell_type type,
                           union lg_cell value);

/* Returns the cells of the row at index `row` in the current order. */
static inline union lg_cell *lg_table_get_row(const struct lg_table *table, uint32_t row)
{
    return table->cells.items +
           (size_t)table->rows.items[row].insertion_index * table->columns.count;
}

/**
 * Sorts the rows: numbers descending, strings ascending. The deeper rows that follow a row are its
 * descendants; they stay below it and are sorted among their siblings.
 * @param column the name or heading of a column; the suffix "_ns" is optional
 * @return a usage error if there is no such column
 */
[[nodiscard]] struct lg_error *lg_table_sort(struct lg_table *table, const char *column,
                                             bool reverse);

/* Output formats ------------------------------------------------------------------------------ */

struct lg_table_format {
    const char *name;
    /* The caller checks `stream` for write errors. */
    void (*write)(const struct lg_table *table, FILE *stream);
};

/**
 * @param name "text", "json", "csv" or "xml"; NULL selects "text"
 * @param format receives a pointer to static storage
 * @return a usage error for any other name
 */
[[nodiscard]] struct lg_error *lg_table_format_find(const char *name,
                                                    const struct lg_table_format **format);

typedef void lg_write_callback(void *context, const char *bytes, size_t length);

/**
 * Encodes a JSON string literal, including its quotes.
 * @param string printable UTF-8, without control characters
 * @param escape_html also escape "<", so that the literal is safe in an HTML script element
 * @param write called with `context` for each consecutive piece of the output
 */
void lg_json_encode_string(const char *string, bool escape_html, lg_write_callback *write,
                           void *context);

/* Formatting costs ---------------------------------------------------------------------------- */

/* How the values of an lg_unit are displayed. */
struct lg_unit_info {
    const char *name;                                /* the unit's name in pprof */
    enum lg_cell_type cell, change_cell;             /* for a value, and for a difference of two */
    struct lg_short_string (*format)(uint64_t cost); /* formats without an accuracy prefix */
};

extern const struct lg_unit_info lg_units[LG_UNIT_COUNT];

/* These format a value with the accuracy that `flags`, an lg_function_flag mask, implies. */

/* Returns, for example, "1,250", ">=1,250" for a lower bound, or "skipped". */
struct lg_short_string lg_format_calls(uint64_t calls, uint32_t flags);
/* Returns, for example, "1.25 ms", "~1.25 ms" for an estimate, or "untimed". */
struct lg_short_string lg_format_time(uint64_t ns, uint32_t flags);
/* Accepts any unit: "4.00 KiB", "~1.25 J". Returns "" for a cost that was not measured. */
struct lg_short_string lg_format_cost(enum lg_unit unit, uint64_t cost, uint32_t flags);

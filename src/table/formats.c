/* SPDX-License-Identifier: BSD-2-Clause */
/* The list of table formats. */
#include "printer.h"

static const struct lg_table_format formats[] = {
    {"text", lg_write_text_table},
    {"json", lg_write_json_table},
    {"csv", lg_write_csv_table},
    {"xml", lg_write_xml_table},
};

struct lg_error *lg_table_format_find(const char *name, const struct lg_table_format **format)
{
    for (*format = formats; *format < formats + LG_ARRAY_SIZE(formats); ++*format)
        if (!name || strcmp(name, (*format)->name) == 0)
            return nullptr;
    return lg_error_set_hint(
        lg_error_create_usage("there is no table format '%s'", name),
        "choose text, json, csv or xml; livegrind export writes the other formats");
}

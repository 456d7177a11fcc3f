/* SPDX-License-Identifier: BSD-2-Clause */
/* JSON string escaping, for tables and exporters. */
#include "table.h"

#include <string.h>

void lg_json_encode_string(const char *string, bool escape_html, lg_write_callback *write,
                           void *context)
{
    write(context, "\"", 1);
    for (;; string++) {
        size_t plain_length = strcspn(string, escape_html ? "\"\\<" : "\"\\");
        write(context, string, plain_length);
        string += plain_length;
        if (!*string)
            break;
        const char *escape = *string == '<' ? "\\u003c" : *string == '"' ? "\\\"" : "\\\\";
        write(context, escape, strlen(escape));
    }
    write(context, "\"", 1);
}

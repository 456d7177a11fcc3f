/* SPDX-License-Identifier: BSD-2-Clause */
#include "formats.h"

void lg_write_escaped(FILE *stream, const char *string, size_t length, lg_escapes escapes)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)string[i];
        if (byte < 0x80 && escapes[byte])
            fputs_unlocked(escapes[byte], stream);
        else
            putc_unlocked(byte, stream);
    }
}

static void write_to_stream(void *stream, const char *bytes, size_t length)
{
    fwrite_unlocked(bytes, 1, length, stream);
}

void lg_write_json_string(FILE *stream, const char *string)
{
    lg_json_encode_string(string, true, write_to_stream, stream);
}

void lg_write_number(FILE *stream, const char *prefix, uint64_t number)
{
    char digits[20];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    for (; *prefix; prefix++)
        putc_unlocked(*prefix, stream);
    while (count)
        putc_unlocked(digits[--count], stream);
}

size_t lg_get_utf8_prefix_length(const char *string, size_t characters)
{
    size_t length = 0;
    while (string[length] && ((string[length] & 0xc0) == 0x80 || characters--))
        length++;
    return length;
}

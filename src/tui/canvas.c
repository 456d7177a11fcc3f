/* SPDX-License-Identifier: BSD-2-Clause */
#include "canvas.h"

#include <curses.h>
#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static constexpr short DEFAULT_COLOR = -1;
static constexpr short COLOR_GREY = 244;

static const struct {
    short foreground, background;
    attr_t with_color, without_color;
} styles[LG_STYLE_COUNT] = {
    [LG_STYLE_PLAIN] = {DEFAULT_COLOR, DEFAULT_COLOR, A_NORMAL, A_NORMAL},
    [LG_STYLE_DIM] = {COLOR_GREY, DEFAULT_COLOR, A_NORMAL, A_NORMAL},
    [LG_STYLE_BOLD] = {DEFAULT_COLOR, DEFAULT_COLOR, A_BOLD, A_BOLD},
    [LG_STYLE_LABEL] = {COLOR_CYAN, DEFAULT_COLOR, A_NORMAL, A_NORMAL},
    [LG_STYLE_LOW] = {COLOR_GREEN, DEFAULT_COLOR, A_NORMAL, A_NORMAL},
    [LG_STYLE_MEDIUM] = {COLOR_YELLOW, DEFAULT_COLOR, A_NORMAL, A_NORMAL},
    [LG_STYLE_HIGH] = {COLOR_RED, DEFAULT_COLOR, A_BOLD, A_BOLD},
    [LG_STYLE_MATCH] = {COLOR_YELLOW, DEFAULT_COLOR, A_BOLD, A_UNDERLINE},
    [LG_STYLE_BADGE] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},
    [LG_STYLE_ALERT] = {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_REVERSE},
    [LG_STYLE_HEADING] = {COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_UNDERLINE},
    [LG_STYLE_SORTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_UNDERLINE | A_BOLD},
    [LG_STYLE_SELECTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},
};

static bool has_unicode(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

void lg_canvas_init(void)
{
    const char *no_color = getenv("NO_COLOR");
    if ((no_color && *no_color) || !has_colors())
        return;
    start_color();
    use_default_colors();
    for (int style = 0; style < LG_STYLE_COUNT; style++) {
        short foreground = styles[style].foreground;
        init_pair((short)(style + 1), foreground < COLORS ? foreground : DEFAULT_COLOR,
                  styles[style].background);
    }
}

int lg_canvas_get_height(void)
{
    return LINES;
}

struct lg_line_writer lg_canvas_begin_line(int y)
{
    return (struct lg_line_writer){.y = y, .right = COLS};
}

const char *lg_get_glyph(enum lg_glyph glyph)
{
    static const char *const glyphs[][2] = {
        [LG_GLYPH_ELLIPSIS] = {"~", "…"},      [LG_GLYPH_DESCENDING] = {"v", "▼"},
        [LG_GLYPH_ASCENDING] = {"^", "▲"},     [LG_GLYPH_COLLAPSED] = {"+", "▸"},
        [LG_GLYPH_EXPANDED] = {"-", "▾"},      [LG_GLYPH_LEAF] = {" ", "─"},
        [LG_GLYPH_VERTICAL_LINE] = {"|", "│"}, [LG_GLYPH_BRANCH] = {"|", "├"},
        [LG_GLYPH_LAST_BRANCH] = {"`", "└"},   [LG_GLYPH_HORIZONTAL_LINE] = {"-", "─"},
        [LG_GLYPH_BAR] = {"=", "━"},           [LG_GLYPH_HALF_BAR] = {"-", "╸"},
    };
    return glyphs[glyph][has_unicode()];
}

struct character {
    wchar_t code;
    int width;
    size_t length;
};

static struct character decode_character(const char *string)
{
    struct character next = {(unsigned char)*string, 1, 1};
    if (next.code < 0x80)
        return next;
    while ((string[next.length] & 0xc0) == 0x80)
        next.length++;
    if (!has_unicode() || mbrtowc(&next.code, string, next.length, &(mbstate_t){}) != next.length ||
        wcwidth(next.code) < 0)
        next.code = '?';
    next.width = wcwidth(next.code);
    return next;
}

int lg_get_display_width(const char *string)
{
    int width = 0;
    while (*string) {
        struct character next = decode_character(string);
        width += next.width;
        string += next.length;
    }
    return width;
}

size_t lg_get_fitting_length(const char *string, int width)
{
    size_t length = 0;
    while (string[length]) {
        struct character next = decode_character(string + length);
        width -= next.width;
        if (width < 0 && length)
            break;
        length += next.length;
    }
    return length;
}

static void set_style(const struct lg_line_writer *writer, enum lg_style style)
{
    style = writer->selected ? LG_STYLE_SELECTED : style;
    attr_set(COLORS ? styles[style].with_color : styles[style].without_color,
             (short)(COLORS ? style + 1 : 0), nullptr);
}

void lg_draw_bytes(struct lg_line_writer *writer, enum lg_style style, const char *string,
                   size_t length)
{
    set_style(writer, style);
    for (size_t offset = 0; offset < length;) {
        struct character next = decode_character(string + offset);
        offset += next.length;
        if (writer->skip_columns > 0) {
            writer->skip_columns -= next.width;
        } else if (writer->x + next.width > writer->right) {
            if (writer->right > 0 && next.code != ' ')
                mvaddnwstr(writer->y, writer->right - 1,
                           &(wchar_t){decode_character(lg_get_glyph(LG_GLYPH_ELLIPSIS)).code}, 1);
            writer->x = writer->right;
            return;
        } else {
            mvaddnwstr(writer->y, writer->x, &next.code, 1);
            writer->x += next.width;
        }
    }
}

void lg_draw_string(struct lg_line_writer *writer, enum lg_style style, const char *string)
{
    lg_draw_bytes(writer, style, string, strlen(string));
}

void lg_draw_padding(struct lg_line_writer *writer, enum lg_style style, int x)
{
    set_style(writer, style);
    for (; writer->x < LG_MIN(x, writer->right); writer->x++)
        mvaddch(writer->y, writer->x, ' ');
}

void lg_draw_right_aligned(struct lg_line_writer *writer, enum lg_style style, const char *string,
                           int width)
{
    lg_draw_padding(writer, style, writer->x + width - lg_get_display_width(string));
    lg_draw_string(writer, style, string);
}

void lg_draw_bar(struct lg_line_writer *writer, enum lg_style style, double fraction, int width)
{
    int end = writer->x + width;
    int halves = (int)lround(LG_MIN(fraction, 1) * width * 2);
    for (halves = LG_MAX(halves, fraction > 0); halves > 0 && writer->x < writer->right;
         halves -= 2)
        lg_draw_string(writer, style, lg_get_glyph(halves > 1 ? LG_GLYPH_BAR : LG_GLYPH_HALF_BAR));
    lg_draw_padding(writer, style, end);
}

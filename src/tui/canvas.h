/* SPDX-License-Identifier: BSD-2-Clause */
/* Drawing: styles, glyphs and clipped text, for any locale, with or without colour. */
#pragma once

#include "base.h"

enum lg_style : uint8_t {
    LG_STYLE_PLAIN,
    LG_STYLE_DIM,
    LG_STYLE_BOLD,
    LG_STYLE_LABEL,
    LG_STYLE_LOW,
    LG_STYLE_MEDIUM,
    LG_STYLE_HIGH,
    LG_STYLE_MATCH,
    LG_STYLE_BADGE,
    LG_STYLE_ALERT,
    LG_STYLE_HEADING,
    LG_STYLE_SORTED,
    LG_STYLE_SELECTED,
    LG_STYLE_COUNT,
};

enum lg_glyph : uint8_t {
    LG_GLYPH_ELLIPSIS,
    LG_GLYPH_DESCENDING,
    LG_GLYPH_ASCENDING,
    LG_GLYPH_COLLAPSED,
    LG_GLYPH_EXPANDED,
    LG_GLYPH_LEAF,
    LG_GLYPH_VERTICAL_LINE,
    LG_GLYPH_BRANCH,
    LG_GLYPH_LAST_BRANCH,
    LG_GLYPH_HORIZONTAL_LINE,
    LG_GLYPH_BAR,
    LG_GLYPH_HALF_BAR,
};

/* A write position on row `y`. Output advances `x`, and is clipped at column `right`. */
struct lg_line_writer {
    int y, x, right;
    int skip_columns; /* leading columns to omit, for horizontal scrolling */
    bool selected;    /* overrides every style */
};

void lg_canvas_init(void);
int lg_canvas_get_height(void);
/* Returns a writer for the whole of row `y`. */
struct lg_line_writer lg_canvas_begin_line(int y);

/* Returns a string one column wide: Unicode in a UTF-8 locale, otherwise ASCII. */
const char *lg_get_glyph(enum lg_glyph glyph);
/* Strings must be printable UTF-8 (lg_escape_unprintable). A character that the locale lacks is
 * drawn as a question mark. */
int lg_get_display_width(const char *string);
/* Returns the number of bytes of `string` that fit in `width` columns; at least one character. */
size_t lg_get_fitting_length(const char *string, int width);

/* A truncated string ends in an ellipsis. */
void lg_draw_string(struct lg_line_writer *writer, enum lg_style style, const char *string);
void lg_draw_bytes(struct lg_line_writer *writer, enum lg_style style, const char *string,
                   size_t length);
void lg_draw_right_aligned(struct lg_line_writer *writer, enum lg_style style, const char *string,
                           int width);
/* Draws spaces up to column `x`. */
void lg_draw_padding(struct lg_line_writer *writer, enum lg_style style, int x);
/* Fills `fraction` of `width` columns, at least half a column unless it is 0, and advances by
 * `width`. */
void lg_draw_bar(struct lg_line_writer *writer, enum lg_style style, double fraction, int width);

/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of the screen. A page is a list of lines, rebuilt from the analysis cache when the data
 * or the view state changes. Drawing and navigation operate only on lines. */
#pragma once

#include "analysis_cache.h"
#include "canvas.h"
#include "source.h"
#include "terminal.h"
#include "tui.h"

/* Lines ---------------------------------------------------------------------------------------- */

enum lg_screen_line_kind : uint8_t {
    LG_LINE_COSTS,   /* a function or thread, in the columns */
    LG_LINE_SECTION, /* `text` within a horizontal line */
    LG_LINE_TEXT,    /* `label`, a bar, then `text` */
};

enum lg_expansion : uint8_t {
    LG_EXPANSION_NONE, /* the page is not a tree */
    LG_EXPANSION_LEAF,
    LG_COLLAPSED,
    LG_EXPANDED,
};

struct lg_screen_line {
    enum lg_screen_line_kind kind;
    enum lg_expansion expansion;
    enum lg_style style; /* of `text` */
    uint64_t key;        /* stable across rebuilds, so that the selection stays on the line */
    uint32_t function;   /* or LG_NONE; its name is displayed if `text` is NULL */
    uint32_t flags;      /* lg_function_flag bits, for the accuracy marks */
    uint32_t item;       /* page-specific: the index of a context or a thread */
    uint32_t parent;     /* a line index; valid if `depth` is not 0 */
    uint32_t depth;
    bool is_last_sibling;
    bool shows_only_calls; /* the time columns are empty */
    bool hides_costs;      /* all cost columns are empty */
    const char *label, *text;
    const char *note; /* follows the name; may be NULL */
    double bar;       /* the bar's length, as a fraction of the remaining width */
    uint64_t *costs;  /* in the screen's pool; NULL in a line of text */
};

typedef LG_VECTOR(struct lg_screen_line) lg_screen_line_vector;

/* Pages ---------------------------------------------------------------------------------------- */

enum lg_page_id {
    LG_PAGE_FLAT,
    LG_PAGE_TOP_DOWN,
    LG_PAGE_BOTTOM_UP,
    LG_PAGE_THREADS,
    LG_PAGE_FUNCTION,
    LG_PAGE_OUTPUT,
    LG_PAGE_LOSSES,
    LG_PAGE_RANKS,
    LG_PAGE_HELP,
    LG_PAGE_COUNT,
};

/* The pages before this one are tabs, which the Tab key cycles through. The others open on the page
 * stack. */
#define LG_TAB_COUNT LG_PAGE_FUNCTION

struct lg_page {
    const char *title;
    const char *name_heading; /* NULL for a page of text, which scrolls and has no selection */
    void (*build)(struct lg_tui *tui);
    const char *empty_message; /* displayed if the page has no lines */
};

extern const struct lg_page lg_pages[LG_PAGE_COUNT];

struct lg_view_state {
    enum lg_page_id page;
    uint32_t function; /* the function that LG_PAGE_FUNCTION displays */
    uint32_t cursor, top;
    uint64_t key;       /* of the selected line; 0 keeps the cursor where it is */
    int scroll_x;       /* of the names */
    bool follows_end;   /* scrolls to the end when lines are added */
    size_t sort_column; /* an index into lg_screen_columns */
    bool is_reversed;
};

enum lg_prompt : uint8_t {
    LG_PROMPT_NONE,
    LG_PROMPT_FILTER,
    LG_PROMPT_COMMAND_INPUT,
};

#define LG_PROMPT_BYTES 256

struct lg_tui {
    struct lg_tui_options options;
    const struct lg_key_binding *key_bindings; /* the help and the footer are built from these */
    struct lg_terminal *terminal;              /* NULL when snapshots are printed instead */
    struct lg_analysis_cache cache;
    enum lg_metric metric; /* of the self and total columns; LG_CALLS until the user selects one */
    bool has_started, is_paused;
    enum lg_tui_request request;

    struct lg_view_state tabs[LG_TAB_COUNT];
    enum lg_page_id tab;
    LG_VECTOR(struct lg_view_state) page_stack; /* opened over the tab; the last is displayed */
    struct lg_map expansions[LG_TAB_COUNT];     /* line key to the lg_expansion that the user set */

    lg_screen_line_vector lines;
    struct lg_cost_pool costs;     /* of the lines */
    struct lg_string_pool strings; /* of the lines */
    bool needs_rebuild;
    int width, page_height;
    struct lg_source source;

    enum lg_prompt prompt;
    char filter[LG_PROMPT_BYTES], command_input[LG_PROMPT_BYTES];
    char *status_message;
};

/* screen.c */
/* Returns the state of the displayed page. */
struct lg_view_state *lg_get_view_state(struct lg_tui *tui);
bool lg_is_key_available(const struct lg_tui *tui, const struct lg_key_binding *key);

/* pages.c */
/* Rebuilds the lines if necessary, and scrolls so that the cursor is visible. */
void lg_refresh_lines(struct lg_tui *tui);
/* Returns NULL on a page without a selection. */
const struct lg_screen_line *lg_get_selected_line(struct lg_tui *tui);
void lg_move_cursor(struct lg_tui *tui, int64_t distance);
void lg_show_tab(struct lg_tui *tui, enum lg_page_id tab);
void lg_open_page(struct lg_tui *tui, enum lg_page_id page, uint32_t function);

/* lines.c */
struct lg_screen_line lg_make_costs_line(struct lg_tui *tui, uint64_t key, uint32_t function,
                                         const uint64_t *costs);
const char *lg_get_line_name(struct lg_tui *tui, const struct lg_screen_line *line);
uint32_t lg_screen_get_function_flags(const struct lg_tui *tui, uint32_t function);
bool lg_matches_filter(const struct lg_tui *tui, const char *name);
/* Frees `text`, and returns a printable copy that is valid until the lines are rebuilt. */
const char *lg_intern_line_string(struct lg_tui *tui, char *text);
void lg_add_section_line(struct lg_tui *tui, const char *title);
/* Returns `table` in the text format of `report`. The caller frees the string. */
LG_RETURNS_OWNED char *lg_screen_render_table(const struct lg_table *table);
struct lg_screen_line *lg_add_text_line(struct lg_tui *tui, const char *label, enum lg_style style,
                                        const char *text);
/* Wraps the text to the screen's width, and indents it past the label. */
void lg_add_paragraph(struct lg_tui *tui, const char *label, enum lg_style style, const char *text);
/* Sorts `lines` by the sort column, and sets `is_last_sibling` on the last. */
void lg_sort_lines(struct lg_tui *tui, struct lg_screen_line *lines, size_t count);

/* The pages. */
void lg_build_flat_page(struct lg_tui *tui);
void lg_build_tree_page(struct lg_tui *tui);
void lg_build_threads_page(struct lg_tui *tui);
void lg_build_function_page(struct lg_tui *tui);
void lg_build_output_page(struct lg_tui *tui);
void lg_build_losses_page(struct lg_tui *tui);
void lg_build_ranks_page(struct lg_tui *tui);
void lg_build_help_page(struct lg_tui *tui);

/* tree_page.c: expands the most expensive path below `line`, which may be NULL. */
void lg_expand_hot_path(struct lg_tui *tui, const struct lg_screen_line *line,
                        bool should_select_leaf);

/* source_section.c */
void lg_add_source_section(struct lg_tui *tui, uint32_t function_id);

/* block_sections.c: adds the block, path and value counts of a function, if it has any. */
void lg_add_block_sections(struct lg_tui *tui, uint32_t function_id);

/* threads_page.c: restricts the analyses to the process or thread of `line`. */
void lg_select_line_threads(struct lg_tui *tui, const struct lg_screen_line *line);

/* Columns: a new one is one row of lg_screen_columns ------------------------------------------- */

struct lg_screen_column {
    const char *heading;
    enum lg_metric metric;
    /* NULL for the name, which is the last column. */
    double (*value)(struct lg_tui *tui, const struct lg_screen_line *line, enum lg_metric metric);
    /* If NULL, the value is formatted by the metric's unit. */
    struct lg_short_string (*format)(double value, uint32_t flags);
    int min_screen_width; /* the column is hidden on a narrower screen */
    const char *help;
};

extern const struct lg_screen_column lg_screen_columns[];
extern const size_t lg_name_column;

/* Return the inclusive metric that is displayed, and the resulting metric of column `index`. */
enum lg_metric lg_get_displayed_metric(const struct lg_tui *tui);
enum lg_metric lg_get_column_metric(const struct lg_tui *tui, size_t index);
/* Each measure has an additional column with its inclusive cost, if the width allows. The caller
 * frees the heading. */
LG_RETURNS_OWNED char *lg_format_measure_heading(const struct lg_tui *tui, size_t measure);
struct lg_short_string lg_format_measure_cell(const struct lg_tui *tui,
                                              const struct lg_screen_line *line, size_t measure);
/* Returns the index of the column that displays the raw value of `metric`. */
size_t lg_find_metric_column(enum lg_metric metric);
struct lg_short_string lg_format_column_cell(struct lg_tui *tui, const struct lg_screen_line *line,
                                             size_t index);
/* Returns the line's cost in `metric`, as a fraction of the displayed total. */
double lg_get_line_fraction(struct lg_tui *tui, const struct lg_screen_line *line,
                            enum lg_metric metric);
struct lg_short_string lg_screen_format_percent(double fraction, uint32_t flags);
struct lg_short_string lg_screen_format_rate(double per_second, uint32_t flags);

/* Keys: a new one is one row of lg_key_bindings ------------------------------------------------ */

enum lg_key_requirement : uint8_t {
    LG_REQUIRES_NOTHING,
    LG_REQUIRES_MEASURES,
    LG_REQUIRES_LIVE,
    LG_REQUIRES_COMMAND,
};

struct lg_key_binding {
    int codes[4]; /* 0 ends the list */
    const char *label;
    const char *help; /* NULL if the previous row's help includes this key */
    void (*handler)(struct lg_tui *tui, int argument);
    int argument;
    enum lg_key_requirement requirement;
    const char *hint; /* for the bottom line; may be NULL */
};

/* Ends with a row whose `handler` is NULL. */
extern const struct lg_key_binding lg_key_bindings[];

void lg_handle_key(struct lg_tui *tui, int code);

/* prompt.c */
/* Returns false for a key that the prompt does not handle, such as an arrow. */
bool lg_edit_prompt(struct lg_tui *tui, int code);
char *lg_get_prompt_buffer(struct lg_tui *tui);

/* Drawing -------------------------------------------------------------------------------------- */

#define LG_HEADER_LINES 4

void lg_draw_header(struct lg_tui *tui);
void lg_draw_footer(struct lg_tui *tui, int y);
/* Draws the column headings on row `y`, and the page below them. */
void lg_draw_page(struct lg_tui *tui, int y);
void lg_print_plain_snapshot(struct lg_tui *tui, FILE *stream);
/* Returns the losses and the count of inexact functions on one line; empty if there are none. The
 * caller frees the string. */
char *lg_format_loss_summary(const struct lg_profile *profile);

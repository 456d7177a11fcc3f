/* SPDX-License-Identifier: BSD-2-Clause */
/* The pages that only scroll: the command's output, the losses and the help. */
#include <string.h>
#include <unistd.h>

#include "screen.h"

/* The page shows the end of the output; all of it is written out on exit. */
static constexpr size_t OUTPUT_TAIL_BYTES = 1 << 16;
static constexpr uint32_t MAX_INEXACT_FUNCTIONS = 2000;

void lg_build_output_page(struct lg_tui *tui)
{
    const struct lg_pty_helper *helper = tui->terminal->helper;
    uint64_t size = lg_pty_helper_get_spool_size(helper);
    uint64_t start = size - LG_MIN(size, OUTPUT_TAIL_BYTES);
    LG_AUTO_FREE char *tail = LG_NEW(char, OUTPUT_TAIL_BYTES);
    ssize_t length = pread(fileno(helper->spool), tail, size - start, (off_t)start);
    if (start)
        lg_add_text_line(tui, "", LG_STYLE_DIM, "Earlier output is kept, and written out on exit.");
    for (const char *line = tail, *end = tail + LG_MAX(length, 0); line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t line_length = (size_t)((newline ? newline : end) - line);
        lg_add_paragraph(tui, "", LG_STYLE_PLAIN,
                         lg_intern_line_string(tui, lg_normalize_line(line, line_length)));
        line += line_length + 1;
    }
}

static const struct lg_accuracy_flag *get_loss_flag(uint32_t flags)
{
    const struct lg_accuracy_flag *flag = lg_find_accuracy_flag(flags);
    return flag && flag->is_loss ? flag : nullptr;
}

char *lg_format_loss_summary(const struct lg_profile *profile)
{
    struct lg_string_stream summary;
    FILE *stream = lg_string_stream_open(&summary);
    const char *separator = "";
    LG_FOR_EACH (loss, &profile->losses) {
        fprintf(stream, "%s%s %s", separator, loss->name, lg_format_count(loss->count).chars);
        separator = ", ";
    }
    uint32_t inexact_count = 0;
    LG_FOR_EACH (function, &profile->functions)
        inexact_count += get_loss_flag(function->flags) != nullptr;
    if (inexact_count)
        fprintf(stream, "%sinexact functions %s", separator, lg_format_count(inexact_count).chars);
    return lg_string_stream_close(&summary);
}

void lg_build_losses_page(struct lg_tui *tui)
{
    const struct lg_profile *profile = tui->cache.profile;
    if (profile->losses.count)
        lg_add_section_line(tui, "Losses, over the whole run");
    LG_FOR_EACH (loss, &profile->losses) {
        char *count = lg_format_string(" %12s  ", lg_format_count(loss->count).chars);
        lg_add_text_line(tui, lg_intern_line_string(tui, count), LG_STYLE_MEDIUM, loss->name);
        lg_add_paragraph(tui, "               ", LG_STYLE_PLAIN, loss->explanation);
    }
    uint32_t inexact_count = 0;
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct lg_function *function = &profile->functions.items[id];
        const struct lg_accuracy_flag *flag = get_loss_flag(function->flags);
        if (!flag || inexact_count++ >= MAX_INEXACT_FUNCTIONS)
            continue;
        if (inexact_count == 1)
            lg_add_section_line(tui, "Functions whose figures are lower bounds");
        char *text = lg_format_string("%s%s%s", lg_cache_get_function_name(&tui->cache, id),
                                      *function->remark ? ": " : "", function->remark);
        lg_add_paragraph(tui, lg_intern_line_string(tui, lg_format_string(" %-16s ", flag->name)),
                         LG_STYLE_PLAIN, lg_intern_line_string(tui, text));
    }
    if (inexact_count > MAX_INEXACT_FUNCTIONS)
        lg_add_text_line(tui, " ", LG_STYLE_DIM,
                         "There are more; `livegrind report` marks them all.");
}

static void add_help_line(struct lg_tui *tui, const char *label, const char *text)
{
    lg_add_paragraph(tui, lg_intern_line_string(tui, lg_format_string(" %12s  ", label)),
                     LG_STYLE_PLAIN, text);
}

void lg_build_help_page(struct lg_tui *tui)
{
    lg_add_section_line(tui, "Keys");
    for (const struct lg_key_binding *key = tui->key_bindings; key->handler; key++)
        if (key->help && lg_is_key_available(tui, key))
            add_help_line(tui, key->label, key->help);
    lg_add_section_line(tui, "Columns");
    for (size_t id = 0; id < lg_name_column; id++)
        add_help_line(tui, lg_screen_columns[id].heading, lg_screen_columns[id].help);
    for (size_t i = 0; i < tui->cache.profile->measures.count; i++)
        add_help_line(tui, lg_intern_line_string(tui, lg_format_measure_heading(tui, i)),
                      lg_intern_line_string(
                          tui, lg_format_string("%s, with its callees",
                                                tui->cache.profile->measures.items[i].summary)));
    lg_add_section_line(tui, "Marks");
    add_help_line(tui, ">=", "a lower bound: some calls or returns were not seen");
    add_help_line(tui, "~",
                  "an estimate: a mean of lower bounds, or a time below the probes' cost");
    add_help_line(tui, "untimed", "counted exactly, but its time is part of its caller's");
    add_help_line(tui, "recursive", "a call to an open function, whose time is in the outer call");
    add_help_line(tui, "context lost", "the tree was full, so this caller's own path is unknown");
}

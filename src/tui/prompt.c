/* SPDX-License-Identifier: BSD-2-Clause */
/* The line editor for the filter and for the command's input. */
#include <curses.h>
#include <string.h>
#include <sys/ttydefaults.h>

#include "screen.h"

char *lg_get_prompt_buffer(struct lg_tui *tui)
{
    return tui->prompt == LG_PROMPT_FILTER ? tui->filter : tui->command_input;
}

static void erase_character(char *buffer)
{
    size_t length = strlen(buffer);
    while (length && (buffer[--length] & 0xc0) == 0x80)
        ;
    buffer[length] = '\0';
}

static void send_input(struct lg_tui *tui, char terminator)
{
    LG_AUTO_FREE char *input = lg_format_string("%s%c", tui->command_input, terminator);
    lg_pty_helper_send_input(tui->terminal->helper, input);
    *tui->command_input = '\0';
}

bool lg_edit_prompt(struct lg_tui *tui, int code)
{
    char *buffer = lg_get_prompt_buffer(tui);
    size_t length = strlen(buffer);
    bool filtering = tui->prompt == LG_PROMPT_FILTER;
    bool enter = code == '\r' || code == '\n' || code == KEY_ENTER;
    if (code == KEY_BACKSPACE || code == CERASE || code == '\b') {
        erase_character(buffer);
    } else if (code == '\033' || code == CKILL) {
        *buffer = '\0';
        tui->prompt = code == CKILL ? tui->prompt : LG_PROMPT_NONE;
    } else if (!filtering && (enter || code == CEOF)) {
        send_input(tui, enter ? '\n' : CEOF);
    } else if (enter) {
        tui->prompt = LG_PROMPT_NONE;
    } else if (code >= KEY_MIN) {
        return false;
    } else if (code >= ' ' && length + 1 < LG_PROMPT_BYTES) {
        buffer[length] = (char)code;
        buffer[length + 1] = '\0';
    }
    if (filtering && strlen(buffer) > length)
        lg_get_view_state(tui)->cursor = 0;
    tui->needs_rebuild = true;
    return true;
}

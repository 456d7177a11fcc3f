/* SPDX-License-Identifier: BSD-2-Clause */
/* Queries on the state of the screen. */
#include "screen.h"

struct lg_view_state *lg_get_view_state(struct lg_tui *tui)
{
    return tui->page_stack.count ? &tui->page_stack.items[tui->page_stack.count - 1]
                                 : &tui->tabs[tui->tab];
}

bool lg_is_key_available(const struct lg_tui *tui, const struct lg_key_binding *key)
{
    return (key->requirement != LG_REQUIRES_MEASURES || tui->cache.profile->measures.count) &&
           (key->requirement != LG_REQUIRES_LIVE || tui->options.is_live) &&
           (key->requirement != LG_REQUIRES_COMMAND || tui->options.has_command);
}

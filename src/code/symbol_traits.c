/* SPDX-License-Identifier: BSD-2-Clause */
/* Properties of C and C++ runtime functions, by symbol name. */
#include <pthread.h>
#include <string.h>

#include "code.h"

struct symbol_group {
    uint32_t traits;
    const char *names; /* each is preceded by a space; a trailing * marks a prefix */
};

static const struct symbol_group symbol_groups[] = {
    {LG_TRAIT_ABORTS | LG_TRAIT_NEVER_RETURNS,
     " abort __stack_chk_fail __assert_fail __chk_fail __fortify_fail _exit _Exit"},
    {LG_TRAIT_NEVER_RETURNS, " exit quick_exit err errx verr verrx _ZSt9terminatev"
                             " __cxa_call_unexpected __cxa_pure_virtual __libc_start_main"},
    {LG_TRAIT_NONLOCAL_JUMP | LG_TRAIT_NEVER_RETURNS,
     " __cxa_throw __cxa_rethrow __cxa_throw_bad_array_new_length __cxa_bad_cast __cxa_bad_typeid"
     " _Unwind_Resume _ZSt16__throw_* _ZSt17__throw_* _ZSt18__throw_* _ZSt19__throw_*"
     " _ZSt20__throw_* _ZSt21__throw_* _ZSt22__throw_* _ZSt23__throw_* _ZSt24__throw_*"
     " _ZSt25__throw_* _ZSt28__throw_*"},
    {LG_TRAIT_NONLOCAL_JUMP | LG_TRAIT_NEVER_RETURNS, " pthread_exit thrd_exit"},
    {LG_TRAIT_HANDLES_SIGNALS, " signal sigaction __sysv_signal bsd_signal sigset"},
    {LG_TRAIT_NONLOCAL_JUMP, " _Unwind_RaiseException _Unwind_ForcedUnwind __gxx_personality_v0"},
    {LG_TRAIT_NONLOCAL_JUMP | LG_TRAIT_LONGJMP | LG_TRAIT_NEVER_RETURNS,
     " longjmp _longjmp siglongjmp __longjmp_chk"},
    {LG_TRAIT_NONLOCAL_JUMP, " makecontext swapcontext setcontext pthread_cancel"},
    /* The leak checker stops its own threads with ptrace. */
    {LG_TRAIT_PTRACE, " __lsan_*"},
    {LG_TRAIT_PTRACE, " ptrace"},
    {LG_TRAIT_RETURNS_TWICE, " setjmp _setjmp __sigsetjmp getcontext"},
    {LG_TRAIT_DLOPEN, " dlopen dlmopen"},
    {LG_TRAIT_EXEC, " execl execle execlp execv execve execvp execvpe fexecve"},
    {LG_TRAIT_RETURNS_TWICE | LG_TRAIT_FORKS, " vfork"},
    {LG_TRAIT_FORKS, " fork _Fork daemon forkpty"},
};

/* Entries are sorted by `key`, their first characters, so a binary search finds the few
 * candidates. */
struct symbol_entry {
    const char *name;
    uint32_t length;
    uint32_t traits;
    uint32_t key;
    bool is_prefix;
};

static constexpr int MAX_ENTRIES = 128;
static constexpr int KEY_LENGTH = 4;

/* Written once, before any thread reads it. */
static struct symbol_entry entries[MAX_ENTRIES];
static size_t entry_count;

static uint32_t get_key(const char *name, size_t length)
{
    uint32_t key = 0;
    memcpy(&key, name, LG_MIN(length, KEY_LENGTH));
    return key;
}

static int compare_entries(const void *a, const void *b)
{
    return LG_COMPARE(((const struct symbol_entry *)a)->key, ((const struct symbol_entry *)b)->key);
}

static void build_entries(void)
{
    for (const struct symbol_group *group = symbol_groups;
         group < symbol_groups + LG_ARRAY_SIZE(symbol_groups); group++) {
        for (const char *name = group->names; *name++ == ' ' && entry_count < MAX_ENTRIES;) {
            size_t length = strcspn(name, " *");
            bool is_prefix = name[length] == '*';
            entries[entry_count++] = (struct symbol_entry){name, (uint32_t)length, group->traits,
                                                           get_key(name, length), is_prefix};
            name += length + is_prefix;
        }
    }
    lg_sort(entries, entry_count, sizeof(*entries), compare_entries);
}

uint32_t lg_get_symbol_traits(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!symbol)
        return 0;
    pthread_once(&once, build_entries);
    uint32_t key = get_key(symbol, strnlen(symbol, KEY_LENGTH));
    size_t low = 0;
    for (size_t high = entry_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (entries[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    for (const struct symbol_entry *entry = entries + low;
         entry < entries + entry_count && entry->key == key; entry++)
        if (strncmp(symbol, entry->name, entry->length) == 0 &&
            (entry->is_prefix || !symbol[entry->length]))
            return entry->traits;
    return 0;
}

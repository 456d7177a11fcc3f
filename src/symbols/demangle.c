/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs libiberty's demanglers with limits on output size and CPU time. */
#include <ctype.h>
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "d_demangle.h"
#include "demangle.h"
#include "libiberty_demangle.h"

/* With back references, a short symbol can expand to an exponentially long name. */
static constexpr size_t MAX_NAME_BYTES = 16384;
/* Back references can also make libiberty run indefinitely without output, as can a count in a Rust
 * symbol or backtracking in a D symbol. Such symbols are demangled with a timeout. After
 * MAX_TIMEOUTS timeouts, they are left mangled. */
static constexpr uint32_t MAX_UNTIMED_REFERENCES = 24;
static constexpr long TIMEOUT_NS = 100 * LG_NS_PER_MS;
static constexpr uint32_t MAX_TIMEOUTS = 8;

static atomic_uint timeout_count;

struct output {
    sigjmp_buf on_abort;
    size_t length;
    char string[MAX_NAME_BYTES];
};

typedef int demangler(const char *symbol, int options, demangle_callbackref append_output,
                      void *output);

static void append_output(const char *string, size_t length, void *context)
{
    struct output *output = context;
    /* For an empty Rust identifier, `string` is NULL. */
    if (!length)
        return;
    if (length >= sizeof(output->string) - output->length)
        siglongjmp(output->on_abort, 1);
    memcpy(output->string + output->length, string, length);
    output->length += length;
}

static void handle_timeout(int, siginfo_t *info, void *)
{
    if (info->si_code != SI_TIMER)
        return;
    timeout_count++;
    siglongjmp(((struct output *)info->si_value.sival_ptr)->on_abort, 1);
}

static bool needs_timeout(const char *symbol)
{
    uint32_t reference_count = 0;
    for (const char *position = symbol; (position = strpbrk(position, "ST")); position++)
        reference_count++;
    return symbol[1] == 'R' || lg_symbol_is_d(symbol) || reference_count > MAX_UNTIMED_REFERENCES;
}

static bool demangle_with_timeout(demangler *demangle, const char *symbol, int options,
                                  struct output *output)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM, .sigev_value.sival_ptr = output};
    event._sigev_un._tid = gettid();
    timer_t timer;
    if (timeout_count >= MAX_TIMEOUTS || timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return false;
    volatile bool done = false;
    if (!sigsetjmp(output->on_abort, true)) {
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGVTALRM);
        sigaction(SIGVTALRM,
                  &(struct sigaction){.sa_sigaction = handle_timeout, .sa_flags = SA_SIGINFO},
                  nullptr);
        pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = TIMEOUT_NS}, nullptr);
        done = demangle(symbol, options, append_output, output);
    }
    timer_delete(timer);
    return done;
}

static bool demangle_without_timeout(demangler *demangle, const char *symbol, int options,
                                     struct output *output)
{
    if (sigsetjmp(output->on_abort, false))
        return false;
    return demangle(symbol, options, append_output, output);
}

static char *run_demangler(demangler *demangle, const char *symbol, int options)
{
    struct output output;
    output.length = 0;
    bool done = needs_timeout(symbol)
                    ? demangle_with_timeout(demangle, symbol, options, &output)
                    : demangle_without_timeout(demangle, symbol, options, &output);
    if (!done || !output.length)
        return nullptr;
    output.string[output.length] = '\0';
    return lg_copy_string(output.string);
}

/* gfortran writes a module procedure as __module_MOD_procedure, and all else in lower case. */
static char *demangle_fortran(const char *symbol)
{
    const char *separator =
        symbol[1] == '_' && islower((uint8_t)symbol[2]) ? strstr(symbol, "_MOD_") : nullptr;
    if (!separator || !separator[5])
        return nullptr;
    return lg_format_string("%.*s::%s", (int)(separator - symbol - 2), symbol + 2, separator + 5);
}

char *lg_demangle_with_detail(const char *symbol, enum lg_name_detail detail)
{
    static const int options[] = {
        [LG_DETAIL_NAME] = DMGL_ANSI,
        [LG_DETAIL_PARAMETERS] = DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP,
        [LG_DETAIL_RETURN_TYPE] = DMGL_ANSI | DMGL_PARAMS,
    };
    if (symbol[0] != '_')
        return nullptr;
    if (lg_symbol_is_d(symbol))
        return run_demangler(lg_demangle_d, symbol, options[detail]);
    /* Rust first: its older symbols are valid C++ too, with a hash at the end. */
    bool may_be_rust = symbol[1] == 'R' || (symbol[1] == 'Z' && strstr(symbol, "17h"));
    char *name = may_be_rust ? run_demangler(rust_demangle_callback, symbol, 0) : nullptr;
    if (!name && symbol[1] == 'Z')
        name = run_demangler(cplus_demangle_v3_callback, symbol, options[detail]);
    return name ? name : demangle_fortran(symbol);
}

char *lg_demangle(const char *symbol)
{
    char *name = lg_demangle_with_detail(symbol, LG_DETAIL_RETURN_TYPE);
    return name ? name : lg_copy_string(symbol);
}

char *lg_elf_function_format_name(const struct lg_elf_function *function)
{
    return function->symbol ? lg_demangle(function->symbol)
                            : lg_format_string("0x%" PRIx64, function->vaddr);
}

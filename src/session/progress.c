/* SPDX-License-Identifier: BSD-2-Clause */
/* The progress line. A separate thread draws it, since the main thread may be in one long library
 * or system call. */
#include "progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_TO_END_OF_LINE "\033[K"
/* The line must fit a narrow terminal, since a wrapped line cannot be overwritten. */
static constexpr size_t ACTIVITY_BYTES = 60;

/* Global, as it is part of the terminal's state. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t stop_condition;
    pthread_t thread;
    bool is_running;
    char activity[ACTIVITY_BYTES];
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER, .stop_condition = PTHREAD_COND_INITIALIZER};

static bool is_in_foreground(void)
{
    return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void *run_progress_thread(void *unused)
{
    uint64_t start_ns = lg_get_monotonic_ns();
    bool is_drawn = false;
    pthread_mutex_lock(&progress.lock);
    while (progress.is_running) {
        struct timespec next;
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_sec++;
        if (!pthread_cond_clockwait(&progress.stop_condition, &progress.lock, CLOCK_MONOTONIC,
                                    &next) ||
            !is_in_foreground())
            continue;
        LG_AUTO_FREE char *printable = lg_escape_unprintable(progress.activity);
        dprintf(STDERR_FILENO, "livegrind: %s (%u s)" ERASE_TO_END_OF_LINE "\r", printable,
                (unsigned)((lg_get_monotonic_ns() - start_ns) / LG_NS_PER_S));
        is_drawn = true;
    }
    pthread_mutex_unlock(&progress.lock);
    if (is_drawn)
        dprintf(STDERR_FILENO, ERASE_TO_END_OF_LINE);
    return unused;
}

void lg_progress_show(const char *format, ...)
{
    const char *terminal = getenv("TERM");
    if (!is_in_foreground() || !terminal || strcmp(terminal, "dumb") == 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&progress.lock);
    vsnprintf(progress.activity, sizeof(progress.activity), format, arguments);
    if (!progress.is_running) {
        /* The new thread blocks all signals, so that they reach the main thread's signalfd. */
        sigset_t all_signals, previous_mask;
        sigfillset(&all_signals);
        pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
        progress.is_running =
            pthread_create(&progress.thread, nullptr, run_progress_thread, nullptr) == 0;
        pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    }
    pthread_mutex_unlock(&progress.lock);
    va_end(arguments);
}

void lg_progress_end(void)
{
    if (!progress.is_running)
        return;
    pthread_mutex_lock(&progress.lock);
    progress.is_running = false;
    pthread_cond_signal(&progress.stop_condition);
    pthread_mutex_unlock(&progress.lock);
    pthread_join(progress.thread, nullptr);
}

void lg_progress_update(const char *activity, size_t done, size_t total)
{
    /* After start-up, only the screen or the command writes to the terminal. */
    if (progress.is_running)
        lg_progress_show("%s, %zu of %zu", activity, done, total);
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include "signals.h"

#include <errno.h>
#include <unistd.h>

struct lg_error *lg_signal_fd_create(int *fd)
{
    /* A closed pipe or a file size limit must not end the run before the outputs are written. */
    static const int caught[] = {SIGINT,  SIGTERM, SIGHUP,  SIGUSR1, SIGWINCH,
                                 SIGCONT, SIGCHLD, SIGPIPE, SIGXFSZ};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < LG_ARRAY_SIZE(caught); i++) {
        /* Under nohup, SIGHUP remains ignored. */
        struct sigaction old;
        if (caught[i] != SIGHUP || sigaction(SIGHUP, nullptr, &old) != 0 ||
            old.sa_handler != SIG_IGN)
            sigaddset(&set, caught[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, nullptr);
    *fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return *fd < 0 ? lg_error_create_errno(errno, "cannot catch signals") : nullptr;
}

void lg_signal_fd_add(int fd, const sigset_t *signals)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, signals, &blocked);
    sigorset(&blocked, &blocked, signals);
    signalfd(fd, &blocked, 0);
}

void lg_raise_blocked_signal(int number)
{
    sigset_t signals, previous_mask;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    kill(getpid(), number);
    pthread_sigmask(SIG_UNBLOCK, &signals, &previous_mask);
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
}

struct signalfd_siginfo lg_signal_fd_read(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof(info)) == sizeof(info) ? info : (struct signalfd_siginfo){};
}

bool lg_is_termination_signal(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* The pty helper process. It is forked from a process that may have threads, so it only makes
 * system calls. */
#include "pty_helper.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Prevents unbounded output from filling the disk. */
static constexpr uint64_t SPOOL_LIMIT = UINT64_C(1) << 30;
/* More than the kernel buffers in a pseudo-terminal. */
static constexpr size_t PENDING_LIMIT = 1 << 17;
static constexpr int END_OF_INPUT_PERIOD_MS = 200;

struct chunk {
    char bytes[1 << 14];
    size_t start, end;
};

static void close_other_fds(struct lg_pty_helper_fds fds)
{
    const int kept[] = {fds.socket_fd, fds.terminal_fd, fds.master_fd, fds.spool_fd};
    int max_fd = LG_MAX(LG_MAX(kept[0], kept[1]), LG_MAX(kept[2], kept[3]));
    closefrom(max_fd + 1);
    for (int fd = 0; fd < max_fd; fd++)
        if (fd != kept[0] && fd != kept[1] && fd != kept[2] && fd != kept[3])
            close(fd);
}

static void send_message(int socket_fd, char message)
{
    send(socket_fd, &message, 1, MSG_NOSIGNAL);
}

/* Returns false once every descriptor of the slave is closed. */
static bool read_output(int master_fd, struct chunk *chunk)
{
    ssize_t length = read(master_fd, chunk->bytes, sizeof(chunk->bytes));
    chunk->start = 0;
    chunk->end = (size_t)LG_MAX(length, 0);
    return length > 0 || (length < 0 && errno == EAGAIN);
}

static void write_output(int fd, struct chunk *chunk)
{
    chunk->start +=
        lg_terminal_write_all(fd, chunk->bytes + chunk->start, chunk->end - chunk->start);
}

/* As on any terminal, input that the command leaves unread is dropped once the queue is full. */
static void write_input(int master_fd, const void *bytes, size_t length)
{
    ssize_t written = write(master_fd, bytes, length);
    (void)written;
}

/* Output that could not be spooled remains in `chunk`. */
static void spool_until_shutdown(struct lg_pty_helper_fds fds, struct chunk *chunk)
{
    struct pollfd poll_fds[] = {{fds.socket_fd, POLLIN, 0}, {fds.master_fd, POLLIN, 0}};
    for (uint64_t spool_size = 0;;) {
        if (poll(poll_fds, LG_ARRAY_SIZE(poll_fds), -1) <= 0)
            continue;
        if (poll_fds[0].revents) {
            char input[1024];
            ssize_t length = read(fds.socket_fd, input, sizeof(input));
            if (length <= 0)
                return;
            write_input(fds.master_fd, input, (size_t)length);
        }
        if (!poll_fds[1].revents)
            continue;
        bool is_open = read_output(fds.master_fd, chunk);
        write_output(fds.spool_fd, chunk);
        spool_size += chunk->start;
        bool is_spool_full = chunk->start < chunk->end || spool_size >= SPOOL_LIMIT;
        if (is_spool_full)
            send_message(fds.socket_fd, LG_PTY_HELPER_SPOOL_FULL);
        if (is_spool_full || !is_open)
            poll_fds[1].fd = -1;
    }
}

void lg_pty_helper_write_spool(int spool_fd, int terminal_fd, bool on_new_line)
{
    /* The line break and the first line are in one write, so that no other output separates them.
     */
    char bytes[1 << 14] = "\r\n";
    size_t prefix_length = on_new_line ? strlen(bytes) : 0;
    off_t offset = 0;
    for (ssize_t length; (length = pread(spool_fd, bytes + prefix_length,
                                         sizeof(bytes) - prefix_length, offset)) > 0;
         prefix_length = 0) {
        lg_terminal_write_all(terminal_fd, bytes, prefix_length + (size_t)length);
        offset += length;
    }
}

static void forward_pending_output(struct lg_pty_helper_fds fds, struct chunk *chunk)
{
    write_output(fds.terminal_fd, chunk);
    for (size_t forwarded_size = 0; forwarded_size < PENDING_LIMIT; forwarded_size += chunk->end) {
        if (!read_output(fds.master_fd, chunk) || !chunk->end)
            return;
        write_output(fds.terminal_fd, chunk);
    }
}

/* The shell now reads the keyboard, so the command receives end-of-file. Output is consumed even if
 * the user's terminal has hung up, or the command would block. */
static void forward_until_closed(struct lg_pty_helper_fds fds, struct chunk *chunk)
{
    while (read_output(fds.master_fd, chunk)) {
        write_output(fds.terminal_fd, chunk);
        struct termios settings;
        if (poll(&(struct pollfd){fds.master_fd, POLLIN, 0}, 1, END_OF_INPUT_PERIOD_MS) == 0 &&
            tcgetattr(fds.master_fd, &settings) == 0 &&
            (settings.c_lflag & ICANON || !(settings.c_lflag & ECHO)))
            write_input(fds.master_fd, &settings.c_cc[VEOF], 1);
    }
}

void lg_pty_helper_run(struct lg_pty_helper_fds fds, struct lg_terminal_modes *modes)
{
    /* With a different name and all signals blocked, the helper survives signals that are sent to
     * livegrind by name or group. */
    prctl(PR_SET_NAME, "lg-keeper");
    sigset_t all_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_SETMASK, &all_signals, nullptr);
    close_other_fds(fds);

    struct chunk chunk = {};
    spool_until_shutdown(fds, &chunk);
    /* If livegrind was killed while the screen was active, the shell is printing its prompt
     * concurrently. */
    bool was_killed = modes->is_screen_active;
    lg_terminal_modes_recover(modes);
    lg_pty_helper_write_spool(fds.spool_fd, fds.terminal_fd, was_killed);
    forward_pending_output(fds, &chunk);
    send_message(fds.socket_fd, LG_PTY_HELPER_FLUSHED);
    close(fds.spool_fd);
    forward_until_closed(fds, &chunk);
    _exit(0);
}

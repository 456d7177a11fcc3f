/* SPDX-License-Identifier: BSD-2-Clause */
#include "terminal_modes.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

struct lg_error *lg_terminal_modes_create(int fd, struct lg_terminal_modes **modes)
{
    void *memory =
        mmap(nullptr, sizeof(**modes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return lg_error_create_errno(errno, "cannot map memory for the screen");
    *modes = memory;
    (*modes)->fd = fd;
    return nullptr;
}

void lg_terminal_modes_destroy(struct lg_terminal_modes *modes)
{
    if (modes)
        munmap(modes, sizeof(*modes));
}

size_t lg_terminal_write_all(int fd, const char *bytes, size_t length)
{
    size_t offset = 0;
    while (offset < length) {
        ssize_t written = write(fd, bytes + offset, length - offset);
        if (written >= 0)
            offset += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    return offset;
}

static void apply_mode(int fd, const struct lg_terminal_mode *mode)
{
    lg_terminal_write_all(fd, mode->sequence, mode->length);
    tcsetattr(fd, TCSADRAIN, &mode->settings);
}

void lg_terminal_modes_enter_screen(struct lg_terminal_modes *modes)
{
    modes->is_screen_active = true;
    apply_mode(modes->fd, &modes->screen);
}

void lg_terminal_modes_leave_screen(struct lg_terminal_modes *modes)
{
    if (modes->is_screen_active)
        apply_mode(modes->fd, &modes->shell);
    modes->is_screen_active = false;
}

void lg_terminal_modes_recover(struct lg_terminal_modes *modes)
{
    struct termios current;
    const struct termios *screen_settings = &modes->screen.settings;
    if (tcgetattr(modes->fd, &current) == 0 && (current.c_lflag != screen_settings->c_lflag ||
                                                current.c_oflag != screen_settings->c_oflag))
        modes->shell.settings = current;
    lg_terminal_modes_leave_screen(modes);
}

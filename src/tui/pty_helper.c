/* SPDX-License-Identifier: BSD-2-Clause */
/* Starts the pty helper, and communicates with it. */
#include "pty_helper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target.h"

static struct lg_error *create_setup_error(const char *action)
{
    return lg_error_set_hint(lg_error_create_errno(errno, "cannot %s", action),
                             "`livegrind record` works without a screen");
}

static struct lg_error *open_pseudo_terminal(struct lg_pty_helper *helper, int *master_fd)
{
    LG_AUTO(lg_user) user = nullptr;
    LG_TRY(lg_user_create(LG_USER_IDS_ONLY, &user));
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    struct termios settings;
    if ((*master_fd = posix_openpt(flags | O_NONBLOCK)) < 0 || unlockpt(*master_fd) != 0 ||
        (helper->slave_fd = ioctl(*master_fd, TIOCGPTPEER, flags)) < 0 ||
        tcgetattr(helper->terminal_fd, &settings) != 0)
        return create_setup_error("create a pseudo-terminal for the command");
    /* Otherwise a command that runs as the invoking user could not open /dev/stderr. */
    if (fchown(helper->slave_fd, lg_user_get_uid(user), (gid_t)-1) != 0)
        return create_setup_error("change the owner of the command's pseudo-terminal");
    /* The spool holds the raw bytes; the user's terminal applies output processing later. */
    settings.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(helper->slave_fd, TCSANOW, &settings);
    lg_pty_helper_resize(helper);

    helper->spool = tmpfile();
    if (!helper->spool)
        return create_setup_error("create a file in " P_tmpdir " for the command's output");
    fcntl(fileno(helper->spool), F_SETFD, FD_CLOEXEC);
    return nullptr;
}

/* The helper is a grandchild, so that waitid never reports it as a launched process. */
static struct lg_error *start_helper_process(struct lg_pty_helper_fds fds,
                                             struct lg_terminal_modes *modes)
{
    pid_t child = fork();
    if (child == 0) {
        setsid();
        pid_t grandchild = fork();
        if (grandchild == 0)
            lg_pty_helper_run(fds, modes);
        _exit(grandchild < 0 ? errno : 0);
    }
    int status = 0;
    if (child > 0) {
        waitpid(child, &status, 0);
        errno = WEXITSTATUS(status);
    }
    return child < 0 || status ? create_setup_error("start the terminal helper process") : nullptr;
}

struct lg_error *lg_pty_helper_create(struct lg_terminal_modes *modes, bool has_command,
                                      struct lg_pty_helper **helper)
{
    LG_AUTO(lg_pty_helper) created = LG_NEW(struct lg_pty_helper, 1);
    *created = (struct lg_pty_helper){.socket_fd = -1, .terminal_fd = modes->fd, .slave_fd = -1};
    LG_AUTO_CLOSE int master_fd = -1;
    if (has_command)
        LG_TRY(open_pseudo_terminal(created, &master_fd));
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return create_setup_error("create a socket for the screen");
    created->socket_fd = sockets[0];
    LG_AUTO_CLOSE int helper_socket_fd = sockets[1];
    int spool = created->spool ? fileno(created->spool) : -1;
    LG_TRY(start_helper_process(
        (struct lg_pty_helper_fds){helper_socket_fd, modes->fd, master_fd, spool}, modes));
    /* The command's process can be unprivileged and traceable before its exec. */
    if (madvise(modes, sizeof(*modes), MADV_DONTFORK) != 0)
        return create_setup_error("exclude the screen's shared memory from child processes");
    *helper = LG_MOVE(created);
    return nullptr;
}

static bool shut_down_and_wait(int socket_fd)
{
    shutdown(socket_fd, SHUT_WR);
    char message = 0;
    while (message != LG_PTY_HELPER_FLUSHED &&
           TEMP_FAILURE_RETRY(read(socket_fd, &message, 1)) == 1)
        ;
    return message == LG_PTY_HELPER_FLUSHED;
}

void lg_pty_helper_destroy(struct lg_pty_helper *helper)
{
    if (!helper)
        return;
    lg_close_guard(&helper->slave_fd);
    bool is_flushed = helper->socket_fd >= 0 && shut_down_and_wait(helper->socket_fd);
    if (!is_flushed && helper->spool)
        lg_pty_helper_write_spool(fileno(helper->spool), helper->terminal_fd, false);
    lg_close_guard(&helper->socket_fd);
    lg_fclose_guard(&helper->spool);
    free(helper);
}

void lg_pty_helper_poll_status(struct lg_pty_helper *helper)
{
    char message = 0;
    ssize_t length = recv(helper->socket_fd, &message, 1, MSG_DONTWAIT);
    if (length == 0 || (length < 0 && errno != EAGAIN)) {
        lg_close_guard(&helper->socket_fd);
        helper->socket_fd = -1;
    }
    helper->is_spool_full |= message == LG_PTY_HELPER_SPOOL_FULL;
}

void lg_pty_helper_send_input(const struct lg_pty_helper *helper, const char *input)
{
    send(helper->socket_fd, input, strlen(input), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void lg_pty_helper_resize(const struct lg_pty_helper *helper)
{
    struct winsize size;
    if (helper->slave_fd >= 0 && ioctl(helper->terminal_fd, TIOCGWINSZ, &size) == 0)
        ioctl(helper->slave_fd, TIOCSWINSZ, &size);
}

uint64_t lg_pty_helper_get_spool_size(const struct lg_pty_helper *helper)
{
    struct stat status;
    bool has_size = helper->spool && fstat(fileno(helper->spool), &status) == 0;
    return has_size ? (uint64_t)status.st_size : 0;
}

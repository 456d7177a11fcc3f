/* SPDX-License-Identifier: BSD-2-Clause */
/* Access to the traced processes: their status and mappings from /proc, the credentials of the user
 * who invoked livegrind, and launching a command under ptrace. PIDs are in livegrind's PID
 * namespace. A process can exit at any time; a function then fails with the system code ESRCH. */
#pragma once

#include <sys/types.h>

#include "base.h"

/* Processes ----------------------------------------------------------------------------------- */

struct lg_file_id {
    uint64_t device, inode;
};

/* The file mapping that an anonymous one adjoins, and from which its `file_offset` is extrapolated.
 */
enum lg_adjacent_segment : uint8_t {
    LG_NOT_COPIED,
    LG_CODE_SEGMENT,
    LG_FIRST_SEGMENT,
    LG_LAST_SEGMENT,
};

/* An executable mapping of a file, or executable anonymous memory that may hold a copy of a file's
 * code, as huge page loaders create. */
struct lg_mapping {
    uint64_t start, end;
    uint64_t file_offset;
    struct lg_file_id file;
    char *path;                 /* relative to the process's root, without " (deleted)" */
    bool is_main_executable;    /* the file is the process's executable */
    bool is_writable_or_shared; /* the kernel installs no uprobe in such a mapping */
    enum lg_adjacent_segment copied_from;
};

typedef LG_VECTOR(struct lg_mapping) lg_mappings;
typedef LG_VECTOR(pid_t) lg_pids;

struct lg_process_status {
    pid_t pid; /* the thread group ID */
    pid_t parent_pid;
    pid_t tracer_pid;   /* 0 if it is not under ptrace */
    bool leader_exited; /* the thread group leader is a zombie, and other threads still run */
    bool has_shadow_stack;
};

/* Reads /proc/PID/status. `pid` may be a thread ID. */
[[nodiscard]] struct lg_error *lg_process_get_status(pid_t pid, struct lg_process_status *status);
/* Whether `pid` no longer exists, or all its threads are exiting. This becomes true before the
 * kernel's exit tracepoint fires. */
bool lg_process_is_exiting(pid_t pid);
/* Returns the arguments joined by spaces, or an empty string if they cannot be read. The caller
 * frees it. */
LG_RETURNS_OWNED char *lg_process_get_command_line(pid_t pid);
/* Returns the value of `name` in the process's initial environment, or nullptr if it is unset or
 * cannot be read. The caller frees it. */
char *lg_process_get_variable(pid_t pid, const char *name);
/* Whether the processor and kernel let processes enable a hardware shadow stack. */
bool lg_system_has_shadow_stacks(void);
/* Replaces `*mappings` with the executable mappings of `pid`, sorted by address. The caller frees
 * them with lg_mappings_clear. */
[[nodiscard]] struct lg_error *lg_process_get_mappings(pid_t pid, lg_mappings *mappings);
void lg_mappings_clear(lg_mappings *mappings);
/* Opens the mapped file for reading, even if it was deleted or replaced, or is in another mount
 * namespace. The caller closes `*fd`. */
[[nodiscard]] struct lg_error *lg_process_open_mapping(pid_t pid, const struct lg_mapping *mapping,
                                                       int *fd);
/* Opens the root directory of `pid` with O_PATH. The caller closes `*fd`. */
[[nodiscard]] struct lg_error *lg_process_open_root(pid_t pid, int *fd);
/* Appends the thread IDs of `pid` to `tids`; none if it has exited. */
void lg_process_list_threads(pid_t pid, lg_pids *tids);
/* Appends the current descendants of the processes in `pids`, except livegrind itself. */
void lg_process_add_descendants(lg_pids *pids);
/* Appends to `pids` the processes whose executable is the file open as `fd`. */
void lg_process_find_by_executable(int fd, lg_pids *pids);

/* A process's rank in an MPI job, from the environment variables that its launcher set. */
struct lg_process_rank {
    uint32_t rank;
    uint32_t world_size; /* 0 if the launcher does not provide it */
    pid_t launcher_pid;  /* the same for all the job's ranks on this host */
    bool is_invalid;     /* the launcher's rank variable is not a number below LG_MAX_RANKS */
};

/* Returns false, and stores rank 0 of 1, if no known launcher started `pid`. */
bool lg_process_get_rank(pid_t pid, struct lg_process_rank *info);

/* The invoking user ---------------------------------------------------------------------------- */

/* Under sudo, the user who ran sudo; otherwise the effective user. */
struct lg_user;

enum lg_user_scope : uint8_t {
    LG_USER_IDS_ONLY,     /* the UID and the primary GID, with no supplementary groups */
    LG_USER_WITH_ACCOUNT, /* also the groups, home directory and name from the user database */
};

/* Fails if livegrind runs as root with SUDO_UID set, and SUDO_UID or SUDO_GID is not a number. The
 * caller destroys `*user`. */
[[nodiscard]] struct lg_error *lg_user_create(enum lg_user_scope scope, struct lg_user **user);
uid_t lg_user_get_uid(const struct lg_user *user);
void lg_user_destroy(struct lg_user *user);
LG_DEFINE_GUARD(lg_user)

/* Sets the calling thread's filesystem UID, GID and groups to those of `user`, until
 * lg_user_end_impersonation. On failure the credentials are unchanged. Calls do not nest. */
[[nodiscard]] struct lg_error *lg_user_impersonate(const struct lg_user *user);
void lg_user_end_impersonation(const struct lg_user *user);

/* Launching --------------------------------------------------------------------------------------
 * The command and its descendants run under ptrace, only so that each can be stopped while its
 * probes are attached. The kernel resumes them if livegrind is killed. Signals and job control are
 * unaffected. The caller blocks SIGCHLD and, on each SIGCHLD, calls lg_launch_poll_stop until it
 * returns false. */

/* The BPF programs send a thread this signal to request a ptrace stop. It is ignored by default. */
#define LG_STOP_REQUEST_SIGNAL 23 /* SIGURG */

struct lg_launch_options {
    char *const *argv;
    const struct lg_user *user; /* NULL keeps livegrind's own credentials */
    int terminal_fd;            /* if not -1, replaces each standard stream that is a terminal */
    bool trace_children;        /* also report the stops of descendant processes */
};

enum lg_ptrace_stop_reason : uint8_t {
    LG_PTRACE_STOP_EXEC,      /* the new program is mapped, and has not run */
    LG_PTRACE_STOP_FORK,      /* a new process has not run */
    LG_PTRACE_STOP_REQUESTED, /* the kernel sent LG_STOP_REQUEST_SIGNAL */
};

struct lg_ptrace_stop {
    enum lg_ptrace_stop_reason reason;
    pid_t pid, tid;
};

struct lg_launch;

/* Forks a child that waits for lg_launch_execute, so that its PID is known before it runs. The
 * command starts with no blocked signal, and with the signal dispositions and inheritable
 * descriptors that livegrind has at this call. All later calls must come from one thread. The
 * caller destroys `*launch`. */
[[nodiscard]] struct lg_error *lg_launch_create(const struct lg_launch_options *options,
                                                struct lg_launch **launch);
pid_t lg_launch_get_pid(const struct lg_launch *launch);
/* Executes the command, and returns once it is in the ptrace stop of its exec. lg_launch_poll_stop
 * then reports that stop. */
[[nodiscard]] struct lg_error *lg_launch_execute(struct lg_launch *launch);
/* Stores the next ptrace stop in `*stop`, or returns false if none is pending. Does not block. The
 * thread remains stopped until lg_launch_resume or lg_launch_detach. */
bool lg_launch_poll_stop(struct lg_launch *launch, struct lg_ptrace_stop *stop);
/* Resumes the thread of `stop`. Set `deliver` to deliver an LG_STOP_REQUEST_SIGNAL that the BPF
 * programs did not send. */
void lg_launch_resume(struct lg_launch *launch, const struct lg_ptrace_stop *stop, bool deliver);
/* Resumes the thread of `stop`, and detaches from its whole process. For a process that uses ptrace
 * on itself. */
void lg_launch_detach(struct lg_launch *launch, const struct lg_ptrace_stop *stop);
/* Whether lg_launch_poll_stop has reaped the command. */
bool lg_launch_has_exited(const struct lg_launch *launch);
/* Whether signal `number` terminated the command. */
bool lg_launch_was_killed_by(const struct lg_launch *launch, int number);
/* Whether signal `number` is pending for the command's process. */
bool lg_launch_is_signal_pending(const struct lg_launch *launch, int number);
/* Whether lg_launch_poll_stop passed standard signal `number` to the command in the last 200 ms. */
bool lg_launch_was_signal_just_delivered(const struct lg_launch *launch, int number);
/* Returns the signal that has put the command in a group-stop, or 0. */
int lg_launch_get_stop_signal(const struct lg_launch *launch);
/* Call after SIGCONT: a thread reports the end of its group-stop only when it next runs. */
void lg_launch_clear_stop_signal(struct lg_launch *launch);
/* Whether every traced thread in the command's process group is in a group-stop. */
bool lg_launch_are_all_stopped(const struct lg_launch *launch);
/* Detaches from every process and waits for the command, after sending SIGTERM if
 * `should_terminate`. Returns its exit status, or 128 plus the number of a fatal signal. */
int lg_launch_finish(struct lg_launch *launch, bool should_terminate);
/* Detaches from every process. Kills the child if it has not executed the command. */
void lg_launch_destroy(struct lg_launch *launch);
LG_DEFINE_GUARD(lg_launch)

/* SPDX-License-Identifier: BSD-2-Clause */
#include "user.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proc.h"

struct groups {
    gid_t *ids;
    int count;
};

struct lg_user {
    bool is_sudo_user; /* if false, the remaining fields are unused */
    uid_t uid;
    gid_t gid;
    struct groups groups, saved_groups;
    char *variables[3]; /* NAME=VALUE; NULL if the user has no account */
};

static struct lg_error *parse_id_variable(const char *variable, uint32_t *id)
{
    const char *string = getenv(variable);
    char *end = nullptr;
    unsigned long value = string ? strtoul(string, &end, 10) : 0;
    if (!string || end == string || *end || value >= UINT32_MAX)
        return lg_error_set_hint(lg_error_create("%s is not a number", variable),
                                 "run livegrind through sudo, or unset SUDO_UID");
    *id = (uint32_t)value;
    return nullptr;
}

static void read_account(struct lg_user *user)
{
    const struct passwd *account = getpwuid(user->uid);
    if (!account)
        return;
    user->variables[0] = lg_format_string("HOME=%s", account->pw_dir);
    user->variables[1] = lg_format_string("USER=%s", account->pw_name);
    user->variables[2] = lg_format_string("LOGNAME=%s", account->pw_name);
    LG_AUTO_FREE char *name = lg_copy_string(account->pw_name);
    struct groups *groups = &user->groups;
    groups->count = 64;
    do
        groups->ids = lg_reallocate(groups->ids, (size_t)groups->count, sizeof(gid_t));
    while (getgrouplist(name, user->gid, groups->ids, &groups->count) < 0);
}

struct lg_error *lg_user_create(enum lg_user_scope scope, struct lg_user **user)
{
    LG_AUTO(lg_user) created = LG_NEW(struct lg_user, 1);
    if (geteuid() == 0 && getenv("SUDO_UID")) {
        LG_TRY(parse_id_variable("SUDO_UID", &created->uid));
        LG_TRY(parse_id_variable("SUDO_GID", &created->gid));
        created->is_sudo_user = created->uid != 0;
    }
    if (created->is_sudo_user) {
        if (scope == LG_USER_WITH_ACCOUNT)
            read_account(created);
        int count = getgroups(0, nullptr);
        created->saved_groups.ids = LG_NEW(gid_t, (size_t)count);
        created->saved_groups.count = getgroups(count, created->saved_groups.ids);
    }
    *user = LG_MOVE(created);
    return nullptr;
}

uid_t lg_user_get_uid(const struct lg_user *user)
{
    return user->is_sudo_user ? user->uid : geteuid();
}

void lg_user_destroy(struct lg_user *user)
{
    if (!user)
        return;
    for (size_t i = 0; i < LG_ARRAY_SIZE(user->variables); i++)
        free(user->variables[i]);
    free(user->groups.ids);
    free(user->saved_groups.ids);
    free(user);
}

/* glibc's setgroups would apply to every thread. */
static bool set_thread_groups(struct groups groups)
{
    return syscall(SYS_setgroups, groups.count, groups.ids) == 0;
}

struct lg_error *lg_user_impersonate(const struct lg_user *user)
{
    if (!user->is_sudo_user)
        return nullptr;
    bool has_groups = set_thread_groups(user->groups);
    setfsgid(user->gid);
    setfsuid(user->uid);
    /* setfsuid and setfsgid report no failure, but return the previous ID. A second call verifies
     * the first. */
    if (has_groups && (gid_t)setfsgid(user->gid) == user->gid &&
        (uid_t)setfsuid(user->uid) == user->uid)
        return nullptr;
    lg_user_end_impersonation(user);
    return lg_error_set_hint(lg_error_create_errno(EPERM, "cannot act as user %u", user->uid),
                             "grant CAP_SETUID and CAP_SETGID, or unset SUDO_UID");
}

void lg_user_end_impersonation(const struct lg_user *user)
{
    if (!user->is_sudo_user)
        return;
    setfsuid(geteuid());
    setfsgid(getegid());
    set_thread_groups(user->saved_groups);
}

/* An exec preserves only inheritable capabilities. Clearing them also clears the ambient set. */
static bool clear_inheritable_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    for (size_t i = 0; i < LG_ARRAY_SIZE(sets); i++)
        sets[i].inheritable = 0;
    return syscall(SYS_capset, &header, sets) == 0;
}

bool lg_user_allow_ptrace()
{
    if (geteuid() == 0 || prctl(PR_GET_DUMPABLE) == 1)
        return true;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct empty_sets[_LINUX_CAPABILITY_U32S_3] = {};
    return syscall(SYS_capset, &header, empty_sets) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0;
}

bool lg_user_drop_privileges(const struct lg_user *user)
{
    if (!user)
        return true;
    return clear_inheritable_capabilities() &&
           (!user->is_sudo_user ||
            (set_thread_groups(user->groups) && setresgid(user->gid, user->gid, user->gid) == 0 &&
             setresuid(user->uid, user->uid, user->uid) == 0));
}

static bool is_variable_overridden(const struct lg_user *user, const char *variable)
{
    for (size_t i = 0; user && i < LG_ARRAY_SIZE(user->variables) && user->variables[i]; i++)
        if (strncmp(variable, user->variables[i], strcspn(user->variables[i], "=") + 1) == 0)
            return true;
    return false;
}

/* Under file capabilities, glibc removes LD_LIBRARY_PATH, TMPDIR and others from `environ`, and
 * /proc/self/environ is unreadable. The kernel's strings are still on the stack, between those of
 * argv and the one that AT_EXECFN points to. */
static bool copy_initial_environment(lg_environment *environment)
{
    size_t argv_size;
    LG_AUTO_FREE char *command_line = lg_proc_read(getpid(), "cmdline", &argv_size);
    if (!command_line)
        return false;
    for (char *variable = program_invocation_name + argv_size;
         (uintptr_t)variable < getauxval(AT_EXECFN); variable += strlen(variable) + 1)
        LG_PUSH(environment, variable);
    return true;
}

lg_environment lg_user_build_environment(const struct lg_user *user)
{
    lg_environment environment = {};
    bool is_copied = getauxval(AT_SECURE) && geteuid() != 0 && geteuid() == getuid() &&
                     getegid() == getgid() && copy_initial_environment(&environment);
    for (char **variable = environ; !is_copied && *variable; variable++)
        if (!is_variable_overridden(user, *variable))
            LG_PUSH(&environment, *variable);
    for (size_t i = 0; user && i < LG_ARRAY_SIZE(user->variables) && user->variables[i]; i++)
        LG_PUSH(&environment, user->variables[i]);
    LG_PUSH(&environment, nullptr);
    return environment;
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "source.h"
#include "unit.h"

/* Sets or clears `capability` in the calling thread's effective set. */
static bool set_capability(int capability, bool is_effective)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    sets[0].effective &= ~CAP_TO_MASK(capability);
    sets[0].effective |= is_effective ? CAP_TO_MASK(capability) : 0;
    return syscall(SYS_capset, &header, sets) == 0;
}

/* Loads a new file with permissions `mode`, as if user 65534 had run sudo. Returns the
 * system code of the error, or 0 if the file was read. */
static int load_under_sudo(mode_t mode)
{
    char path[] = P_tmpdir "/livegrind-source-XXXXXX";
    LG_AUTO_CLOSE int fd = mkstemp(path);
    CU_ASSERT(fd >= 0 && dprintf(fd, "int x;\n") > 0 && fchmod(fd, mode) == 0);
    setenv("SUDO_UID", "65534", true);
    setenv("SUDO_GID", "65534", true);
    LG_CLEANUP(lg_source_clear) struct lg_source source = {};
    lg_source_load(&source, path);
    unsetenv("SUDO_UID");
    unlink(path);
    ASSERT_NUMBER(source.lines.count, source.error ? 0 : 1);
    ASSERT_NUMBER(setfsuid((uid_t)-1), geteuid());
    ASSERT_NUMBER(setfsgid((gid_t)-1), getegid());
    return source.error ? source.error->errno_value : 0;
}

TEST(under_sudo_a_source_file_is_opened_as_the_invoking_user)
{
    ASSERT_NUMBER(load_under_sudo(0644), 0);
    /* SUDO_UID is ignored unless the effective user is root. */
    ASSERT_NUMBER(load_under_sudo(0640), geteuid() == 0 ? EACCES : 0);
}

TEST(a_source_file_is_not_opened_if_the_credentials_cannot_be_changed)
{
    static const int capabilities[] = {CAP_SETUID, CAP_SETGID};
    for (size_t i = 0; geteuid() == 0 && i < LG_ARRAY_SIZE(capabilities); i++) {
        CU_ASSERT(set_capability(capabilities[i], false));
        ASSERT_NUMBER(load_under_sudo(0600), EPERM);
        CU_ASSERT(set_capability(capabilities[i], true));
    }
}

static void assert_normalized(const char *line, const char *expected)
{
    LG_AUTO_FREE char *normalized = lg_normalize_line(line, strlen(line));
    ASSERT_STRING(normalized, expected);
}

TEST(normalize_line_applies_tabs_carriage_returns_and_escapes)
{
    assert_normalized("a\tb\r", "a       b");
    assert_normalized("10%\r\033[K\033[1;32m100%\033[m", "100%");
    assert_normalized("cut \033[3", "cut ");
}

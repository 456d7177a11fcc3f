/* SPDX-License-Identifier: BSD-2-Clause */
/* elfutils' debuginfod client, loaded only if DEBUGINFOD_URLS is set: it depends on about thirty
 * libraries, which take longer to load than livegrind takes to start. */
#include <dlfcn.h>
#include <stdlib.h>

#include "debug_files.h"

#define LIBRARY "libdebuginfod.so.1"

int lg_debuginfod_fetch(const char *build_id)
{
    const char *servers = secure_getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")])
        return -1;
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library) {
        lg_log("DEBUGINFOD_URLS is set, but %s", dlerror());
        return -1;
    }
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *client, const char *build_id, int binary_length, char **path) =
        dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *client) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : nullptr;
    if (!client)
        return -1;
    int fd = find(client, build_id, 0, nullptr);
    end(client);
    if (fd < 0)
        lg_log("debuginfod has no file for %s: %s", build_id, strerror(-fd));
    return fd < 0 ? -1 : fd;
}

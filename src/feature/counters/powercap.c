/* SPDX-License-Identifier: BSD-2-Clause */
#include "powercap.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static constexpr char DEFAULT_PATH[] = "/sys/class/powercap";

struct zone {
    char *directory;
    uint64_t range_uj, last_uj;
};

struct powercap {
    LG_VECTOR(struct zone) zones;
};

/* Leaves errno set on failure. */
static bool read_line(const char *directory, const char *name, struct lg_short_string *line)
{
    LG_AUTO_FREE char *path = lg_format_string("%s/%s", directory, name);
    LG_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    *line = (struct lg_short_string){""};
    if (fd < 0 || read(fd, line->chars, sizeof(line->chars) - 1) < 0)
        return false;
    line->chars[strcspn(line->chars, "\r\n")] = '\0';
    return true;
}

static bool read_number(const char *directory, const char *name, uint64_t *number)
{
    struct lg_short_string line;
    if (!read_line(directory, name, &line))
        return false;
    *number = strtoull(line.chars, nullptr, 10);
    errno = EINVAL;
    return *line.chars && !line.chars[strspn(line.chars, "0123456789")];
}

static struct lg_error *add_zone(struct powercap *powercap, const char *directory)
{
    struct zone zone = {};
    if (!read_number(directory, "max_energy_range_uj", &zone.range_uj) ||
        !read_number(directory, "energy_uj", &zone.last_uj))
        return lg_error_set_hint(
            lg_error_create_errno(errno, "cannot read the energy counter in %s", directory),
            "run as root, or omit -e energy");
    zone.directory = lg_copy_string(directory);
    LG_PUSH(&powercap->zones, zone);
    lg_log("reading energy from %s", directory);
    return nullptr;
}

static struct lg_error *add_zones(struct powercap *powercap, const glob_t *directories,
                                  const char *prefix)
{
    for (size_t i = 0; i < directories->gl_pathc; i++) {
        struct lg_short_string name;
        if (read_line(directories->gl_pathv[i], "name", &name) &&
            strncmp(name.chars, prefix, strlen(prefix)) == 0)
            LG_TRY(add_zone(powercap, directories->gl_pathv[i]));
    }
    return nullptr;
}

/* A package includes its cores, but not its memory. psys covers both, and the intel-rapl-mmio zones
 * duplicate them. AMD's zones are also named intel-rapl. */
struct lg_error *powercap_open(const char *path, struct powercap **result)
{
    path = path ? path : DEFAULT_PATH;
    LG_AUTO(powercap) powercap = LG_NEW(struct powercap, 1);
    LG_AUTO_FREE char *pattern = lg_format_string("%s/intel-rapl:*", path);
    LG_CLEANUP(globfree) glob_t directories = {};
    glob(pattern, 0, nullptr, &directories);
    LG_TRY(add_zones(powercap, &directories, "package"));
    LG_TRY(add_zones(powercap, &directories, powercap->zones.count ? "dram" : "psys"));
    if (!powercap->zones.count)
        return lg_error_set_hint(
            lg_error_create("energy is unavailable: %s has no RAPL zone", path),
            "load the intel_rapl_msr module; most virtual machines have no counter");
    *result = LG_MOVE(powercap);
    return nullptr;
}

void powercap_destroy(struct powercap *powercap)
{
    if (!powercap)
        return;
    LG_FOR_EACH (zone, &powercap->zones)
        free(zone->directory);
    free(powercap->zones.items);
    free(powercap);
}

/* If a zone cannot be read, its next successful read includes the missed energy. */
uint64_t powercap_read_delta_uj(struct powercap *powercap)
{
    uint64_t sum_uj = 0;
    LG_FOR_EACH (zone, &powercap->zones) {
        uint64_t current_uj;
        if (!read_number(zone->directory, "energy_uj", &current_uj))
            continue;
        sum_uj += current_uj - zone->last_uj;
        if (current_uj < zone->last_uj)
            sum_uj += LG_MAX(zone->range_uj, zone->last_uj);
        zone->last_uj = current_uj;
    }
    return sum_uj;
}

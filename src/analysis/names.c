/* SPDX-License-Identifier: BSD-2-Clause */
/* Assigns a unique name to each function. */
#include "analysis.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct lg_names {
    const char **names;
    struct lg_string_pool strings;
};

enum suffix_kind : uint8_t {
    SUFFIX_NONE,
    SUFFIX_OBJECT,
    SUFFIX_FILE,
    SUFFIX_ADDRESS,
    SUFFIX_INDEX,
};

const char *lg_get_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static char *format_name_with_suffix(const struct lg_profile *profile, uint32_t id,
                                     enum suffix_kind suffix)
{
    const struct lg_function *function = &profile->functions.items[id];
    const char *object = lg_get_base_name(profile->objects.items[function->object].path);
    if (suffix == SUFFIX_OBJECT)
        return lg_format_string("%s [%s]", function->name, object);
    if (suffix == SUFFIX_FILE && *function->file)
        return lg_format_string("%s [%s]", function->name, lg_get_base_name(function->file));
    if (suffix == SUFFIX_INDEX)
        return lg_format_string("%s [%s #%" PRIu32 "]", function->name, object, id);
    return lg_format_string("%s [%s+0x%" PRIx64 "]", function->name, object, function->address);
}

/* Assigns to each unnamed function its name with `suffix`, if no other function has had that
 * candidate. `candidate_counts` is indexed by string id and accumulates over all calls. */
static void assign_unique_names(struct lg_names *names, const struct lg_profile *profile,
                                enum suffix_kind suffix, uint32_t *candidate_counts)
{
    LG_AUTO_FREE uint32_t *candidate_ids = LG_NEW(uint32_t, profile->functions.count);
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        if (names->names[id])
            continue;
        LG_AUTO_FREE char *candidate =
            suffix == SUFFIX_NONE ? nullptr : format_name_with_suffix(profile, id, suffix);
        candidate_ids[id] = lg_string_pool_intern_id(
            &names->strings, candidate ? candidate : profile->functions.items[id].name);
        candidate_counts[candidate_ids[id]]++;
    }
    for (uint32_t id = 0; id < profile->functions.count; id++)
        if (!names->names[id] &&
            (candidate_counts[candidate_ids[id]] == 1 || suffix == SUFFIX_INDEX))
            names->names[id] = names->strings.strings.items[candidate_ids[id]];
}

struct lg_names *lg_names_create(const struct lg_profile *profile)
{
    size_t count = profile->functions.count;
    struct lg_names *names = LG_NEW(struct lg_names, 1);
    names->names = LG_NEW(const char *, count);
    LG_AUTO_FREE uint32_t *candidate_counts = LG_NEW(uint32_t, (SUFFIX_INDEX + 1) * count + 1);
    candidate_counts[lg_string_pool_intern_id(&names->strings, LG_ROOT_NAME)] = 1;
    for (enum suffix_kind suffix = SUFFIX_NONE; suffix <= SUFFIX_INDEX; suffix++)
        assign_unique_names(names, profile, suffix, candidate_counts);
    return names;
}

void lg_names_destroy(struct lg_names *names)
{
    if (!names)
        return;
    lg_string_pool_clear(&names->strings);
    free(names->names);
    free(names);
}

const char *lg_names_get(const struct lg_names *names, uint32_t function)
{
    return function == LG_NONE ? LG_ROOT_NAME : names->names[function];
}

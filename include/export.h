/* SPDX-License-Identifier: BSD-2-Clause */
/* Exporters to the file formats of other tools. To add one, write src/export/NAME.c, declare its
 * callback in src/export/formats.h, and add a row to lg_export_formats. */
#pragma once

#include "profile.h"

struct lg_export_format {
    const char *name;     /* the value of --format */
    const char *globs[2]; /* output base names that select this format; the second may be NULL */
    const char *summary;  /* for --help */
    /* Returns an error if `profile` cannot be exported. The caller checks `stream` for write
     * errors. */
    struct lg_error *(*write)(const struct lg_profile *profile, FILE *stream);
    bool needs_blocks; /* `write` fails unless the profile has basic block counts */
};

/* Terminated by a row whose name is NULL. */
extern const struct lg_export_format lg_export_formats[];

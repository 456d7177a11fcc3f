/* SPDX-License-Identifier: BSD-2-Clause */
/* The unit index of a .dwp file: DWARF 5, section 7.3.5, and GNU's version 2 for DWARF 4. */
#pragma once

#include "dwarf_handle.h"
#include "file.h"

/* Narrows `sections`, which are those of the whole `package`, to the contributions of the unit
 * `unit_id`. Returns false if the index does not list that unit. */
bool lg_select_package_unit(const struct lg_file *package, uint64_t unit_id,
                            struct lg_dwarf_sections *sections);

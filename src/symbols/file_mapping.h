/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "cursor.h"

/* A private mapping of a whole file, followed by a zero byte. If the file is truncated while it is
 * mapped, the removed bytes read as zeros. */
struct lg_file_mapping;

[[nodiscard]] struct lg_error *lg_file_mapping_create(int fd, const char *path,
                                                      struct lg_file_mapping **mapping,
                                                      struct cursor *contents);
bool lg_file_mapping_is_truncated(const struct lg_file_mapping *mapping);
void lg_file_mapping_destroy(struct lg_file_mapping *mapping);

/* SPDX-License-Identifier: BSD-2-Clause */
/* The progress callback for lg_capture_options. */
#pragma once

#include "session.h"

/* Sets the progress line to "ACTIVITY, DONE of TOTAL". Does nothing after lg_progress_end. */
void lg_progress_update(const char *activity, size_t done, size_t total);

/* SPDX-License-Identifier: BSD-2-Clause */
/* livegrind doctor */
#include <argp.h>

#include "cli.h"
#include "session.h"

struct lg_error *lg_command_doctor(int argc, char **argv, int *status)
{
    static const char *const status_names[] = {
        [LG_CHECK_PASS] = "ok", [LG_CHECK_LIMITED] = "limited", [LG_CHECK_FAIL] = "MISSING"};
    const struct argp parser = {
        .doc = "Check what this kernel and user can do, and how to enable what is missing. "
               "The exit status is 1 if tracing is impossible.\vExample:\n  sudo livegrind doctor"};
    argp_parse(&parser, argc, argv, 0, nullptr, nullptr);
    LG_CLEANUP(lg_checks_clear) lg_checks checks = {};
    lg_progress_show("trying probes");
    lg_capture_check_system(&checks);
    lg_progress_end();
    LG_FOR_EACH (check, &checks) {
        printf("%-8s %-11s %s\n", status_names[check->result], check->name, check->message);
        if (check->hint)
            printf("%-20s %s\n", "", check->hint);
        *status |= check->result == LG_CHECK_FAIL;
    }
    return nullptr;
}

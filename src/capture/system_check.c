/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks what livegrind needs of the kernel and the user, with a hint for each thing that is
 * missing. */
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "engine_bpf.h"
#include "state.h"

/* Enough for a few hundred processes. */
static constexpr rlim_t RECOMMENDED_FILE_LIMIT = 4096;

static bool add_requirement(lg_checks *checks, const char *name, const char *success_message,
                            struct lg_error *error)
{
    if (error)
        LG_PUSH(checks, (struct lg_check){name, LG_CHECK_FAIL, LG_MOVE(error->message),
                                          LG_MOVE(error->hint)});
    else
        LG_PUSH(checks,
                (struct lg_check){name, LG_CHECK_PASS, lg_copy_string(success_message), nullptr});
    bool is_met = !error;
    lg_error_destroy(error);
    return is_met;
}

static void add_result(lg_checks *checks, const char *name, char *message, const char *remedy)
{
    LG_PUSH(checks, (struct lg_check){name, remedy ? LG_CHECK_LIMITED : LG_CHECK_PASS, message,
                                      remedy ? lg_copy_string(remedy) : nullptr});
}

static void check_probes(lg_checks *checks)
{
    struct lg_capture_options options = {.limits = LG_DEFAULT_LIMITS,
                                         .newest_link_kind = LG_LINK_MULTI};
    LG_AUTO(lg_capture) capture = allocate_capture(&options, nullptr);
    if (!add_requirement(checks, "BPF", "the programs load", load_engine(capture)))
        return;
    struct lg_engine *engine = capture->context.engine;
    add_result(checks, "links", lg_copy_string(engine->description), engine->upgrade_hint);
    struct lg_probe_costs costs;
    if (add_requirement(checks, "uprobes", "they fire", engine->ops->calibrate(engine, &costs)))
        add_result(checks, "cost",
                   lg_format_string("%d ns a probe, %d ns if single-stepped", costs.emulated_ns,
                                    costs.stepped_ns),
                   nullptr);
}

void lg_capture_check_system(lg_checks *checks)
{
    struct utsname system;
    uname(&system);
    add_result(checks, "kernel", lg_format_string("Linux %s on %s", system.release, system.machine),
               nullptr);
    bool can_load =
        add_requirement(checks, "privileges", "may load BPF programs", lg_bpf_check_privileges());
    can_load &= add_requirement(checks, "BTF", LG_BTF_PATH, lg_bpf_check_btf());
    can_load &= add_requirement(checks, "lockdown", "no obstacle", lg_bpf_check_lockdown());
    bool can_read_all = lg_has_capability(CAP_SYS_PTRACE);
    add_result(checks, "processes",
               lg_copy_string(can_read_all ? "those of all users" : "only your own"),
               can_read_all ? nullptr : "run with sudo, or with CAP_SYS_PTRACE");
    struct rlimit files = {};
    getrlimit(RLIMIT_NOFILE, &files);
    add_result(checks, "limits",
               lg_format_string("%s open files", lg_format_count(files.rlim_max).chars),
               files.rlim_max >= RECOMMENDED_FILE_LIMIT
                   ? nullptr
                   : "each traced process takes a few; raise ulimit -Hn");
    if (can_load)
        check_probes(checks);
}

void lg_checks_clear(lg_checks *checks)
{
    LG_FOR_EACH (check, checks) {
        free(check->message);
        free(check->hint);
    }
    free(checks->items);
}

/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a process's MPI rank from the environment variables that its launcher set. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proc.h"
#include "profile.h"

static constexpr int MAX_WRAPPERS = 64;

static constexpr uint32_t INVALID_NUMBER = LG_MAX_RANKS + 1;

/* In order of precedence: mpirun's ranks inherit the variables of a Slurm batch script. */
static const struct {
    const char *rank, *size;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static void parse_variable(const char *entry, const char *name, uint32_t *number)
{
    size_t length = strlen(name);
    if (strncmp(entry, name, length) != 0 || entry[length] != '=')
        return;
    char *end;
    unsigned long value = strtoul(entry + length + 1, &end, 10);
    if (entry[length + 1])
        *number = !*end && value <= LG_MAX_RANKS ? (uint32_t)value : INVALID_NUMBER;
}

static void parse_entry(const char *entry, uint32_t *ranks, uint32_t *sizes)
{
    for (size_t i = 0; i < LG_ARRAY_SIZE(launchers); i++) {
        parse_variable(entry, launchers[i].rank, &ranks[i]);
        parse_variable(entry, launchers[i].size, &sizes[i]);
    }
}

/* Returns an index into `launchers`, or LG_NONE. */
static uint32_t read_environment(pid_t pid, struct lg_process_rank *info)
{
    uint32_t ranks[LG_ARRAY_SIZE(launchers)], sizes[LG_ARRAY_SIZE(launchers)] = {};
    memset(ranks, 0xff, sizeof(ranks));
    size_t size = 0;
    LG_AUTO_FREE char *environment = lg_proc_read(pid, "environ", &size);
    for (size_t offset = 0; environment && offset < size;
         offset += strlen(environment + offset) + 1)
        parse_entry(environment + offset, ranks, sizes);
    /* A program with file capabilities cannot open its own /proc/PID/environ. */
    for (char **variable = environ; !environment && pid == getpid() && *variable; variable++)
        parse_entry(*variable, ranks, sizes);
    for (uint32_t i = 0; i < LG_ARRAY_SIZE(launchers); i++) {
        if (ranks[i] == LG_NONE)
            continue;
        if (ranks[i] >= LG_MAX_RANKS) {
            info->is_invalid = true;
            break;
        }
        bool has_size = sizes[i] > ranks[i] && sizes[i] != INVALID_NUMBER;
        *info = (struct lg_process_rank){ranks[i], has_size ? sizes[i] : 0, pid, false};
        return i;
    }
    return LG_NONE;
}

bool lg_process_get_rank(pid_t pid, struct lg_process_rank *info)
{
    *info = (struct lg_process_rank){0, 1, pid, false};
    uint32_t launcher = read_environment(pid, info);
    struct lg_process_rank parent_info = *info;
    for (int depth = 0; launcher != LG_NONE && depth < MAX_WRAPPERS; depth++) {
        struct lg_process_status status = {};
        lg_error_destroy(lg_process_get_status(info->launcher_pid, &status));
        info->launcher_pid = status.parent_pid;
        if (read_environment(status.parent_pid, &parent_info) != launcher ||
            parent_info.rank != info->rank)
            break;
    }
    return launcher != LG_NONE;
}

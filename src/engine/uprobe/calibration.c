/* SPDX-License-Identifier: BSD-2-Clause */
/* Measures what probes cost on this machine, with the real programs, in a child process. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "state.h"

static constexpr int BATCHES = 21;
static constexpr int CALLS_PER_BATCH = 8;
static constexpr uint32_t CALIBRATION_FUNCTION = LG_FIRST_FUNCTION_ID - 1;

/* One function for each kind of probe. */
#if LG_ARM64
__asm__(".text\n.balign 4\n"
        "calibrate_emulated: adr x9, .\n"
        "calibrate_emulated_exit: ret\n"
        "calibrate_stepped: mov x9, x0\n"
        "calibrate_stepped_exit: mov x9, x0; ret\n");
#else
__asm__(".text\n"
        "calibrate_emulated: push %rbx; pop %rbx\n"
        "calibrate_emulated_exit: nop; ret\n"
        "calibrate_stepped: mov %rdi, %rax\n"
        "calibrate_stepped_exit: ret\n");
#endif

#define LABEL __attribute__((visibility("hidden"))) void
LABEL calibrate_emulated(void);
LABEL calibrate_emulated_exit(void);
LABEL calibrate_stepped(void);
LABEL calibrate_stepped_exit(void);

static const struct calibration_probe {
    void (*code)(void);
    enum lg_action_kind kind;
} probes[] = {
    {calibrate_emulated, LG_ACTION_ENTER},
    {calibrate_emulated_exit, LG_ACTION_LEAVE},
    {calibrate_stepped, LG_ACTION_ENTER},
    {calibrate_stepped_exit, LG_ACTION_LEAVE},
};

/* Converts the address at `argument` into its offset in the main program, which comes first_action.
 */
static int find_file_offset(struct dl_phdr_info *program, size_t, void *argument)
{
    uint64_t *value = argument;
    for (const ElfW(Phdr) *segment = program->dlpi_phdr;
         segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
        uint64_t offset = *value - program->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz) {
            *value = segment->p_offset + offset;
            break;
        }
    }
    return 1;
}

static struct lg_error *attach_calibration_probes(struct uprobe_engine *engine, pid_t pid,
                                                  link_vector *links)
{
    uint64_t offsets[LG_ARRAY_SIZE(probes)], cookies[LG_ARRAY_SIZE(probes)];
    for (size_t i = 0; i < LG_ARRAY_SIZE(probes); i++) {
        struct lg_action action = {.kind = (uint8_t)probes[i].kind,
                                   .condition = LG_ALWAYS,
                                   .operand = {LG_SP, LG_NO_REGISTER, 0, false, 0},
                                   .function = CALIBRATION_FUNCTION};
        uint32_t first_action;
        LG_TRY(lg_arena_add_actions(&engine->base.arena, &action, 1, &first_action));
        cookies[i] = lg_make_cookie(1, first_action, 1);
        offsets[i] = (uintptr_t)probes[i].code;
        dl_iterate_phdr(find_file_offset, &offsets[i]);
    }
    LG_AUTO_CLOSE int fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    uint32_t refused_count = 0;
    struct link_request request = {fd, pid, LG_ARRAY_SIZE(probes), offsets, cookies};
    return link_manager_attach(engine->link_manager, request, links, &refused_count);
}

static int compare_times(const void *a, const void *b)
{
    return LG_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The median cost of one hit in `function`, which has two probes. */
static int32_t measure_hit_ns(void (*function)(void))
{
    uint64_t batch_ns[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t start_ns = lg_get_monotonic_ns();
        for (int call = 0; call < CALLS_PER_BATCH; call++)
            function();
        batch_ns[batch] = lg_get_monotonic_ns() - start_ns;
    }
    lg_sort(batch_ns, BATCHES, sizeof(*batch_ns), compare_times);
    return (int32_t)LG_MIN(batch_ns[BATCHES / 2] / CALLS_PER_BATCH / 2, LG_NS_PER_S);
}

[[noreturn]] static void run_child(struct lg_arena *arena, int start_fd,
                                   struct lg_probe_costs *shared)
{
    char byte;
    if (read(start_fd, &byte, 1) != 1)
        _exit(1);
    struct lg_probe_costs costs = {measure_hit_ns(calibrate_emulated),
                                   measure_hit_ns(calibrate_stepped)};
    const struct lg_function_record *function =
        lg_arena_get(arena, LG_ARRAY_FUNCTIONS, CALIBRATION_FUNCTION);
    /* A function gets its statistics at the end of its first_action call. */
    if (LG_SHARED(function->stats))
        *shared = costs;
    _exit(0);
}

static struct lg_error *start_child(struct uprobe_engine *engine, pid_t pid, int start_fd,
                                    link_vector *links)
{
    LG_TRY(add_process_record(&engine->base, pid, false));
    LG_TRY(attach_calibration_probes(engine, pid, links));
    engine->base.arena.control->counting = true;
    return write(start_fd, "", 1) == 1
               ? nullptr
               : lg_error_create_errno(errno, "cannot start the calibration");
}

static void reset_arena(struct lg_arena *arena)
{
    arena->control->counting = false;
    for (enum lg_pool_kind kind = 0; kind < LG_POOL_COUNT; kind++)
        for (uint32_t index = lg_arena_get_max_index(arena, kind); index; index--)
            lg_arena_free(arena, kind, index);
    memset(lg_arena_get(arena, LG_ARRAY_FUNCTIONS, CALIBRATION_FUNCTION), 0,
           sizeof(struct lg_function_record));
    memset(arena->control->drops, 0, sizeof(arena->control->drops));
}

struct lg_error *calibrate_probes(struct lg_engine *base, struct lg_probe_costs *result)
{
    struct uprobe_engine *engine = get_uprobe_engine(base);
    /* The child's exit status would be lost where SIGCHLD is inherited as ignored. */
    struct lg_probe_costs *shared =
        mmap(nullptr, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int start_pipe[2];
    pid_t pid = shared != MAP_FAILED && pipe2(start_pipe, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        return lg_error_create_errno(errno, "cannot start the calibration");
    if (pid == 0) {
        close(start_pipe[1]);
        run_child(&base->arena, start_pipe[0], shared);
    }
    link_vector links = {};
    struct lg_error *error = start_child(engine, pid, start_pipe[1], &links);
    close(start_pipe[0]);
    close(start_pipe[1]);
    waitpid(pid, nullptr, 0);
    link_manager_detach_all(engine->link_manager, &links);
    reset_arena(&base->arena);
    *result = *shared;
    munmap(shared, sizeof(*shared));
    if (!error && !result->emulated_ns)
        error =
            lg_error_set_hint(lg_error_create("probes attach_calibration_probes, but do not fire"),
                              "livegrind doctor shows what is missing, and --verbose the details");
    lg_log("a probe costs %d ns, and a stepped one %d ns", result->emulated_ns, result->stepped_ns);
    return error;
}

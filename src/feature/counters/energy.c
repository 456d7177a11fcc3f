/* SPDX-License-Identifier: BSD-2-Clause */
/* Each interval's energy is divided in proportion to the time of all CPUs: in traced calls, idle,
 * and in other processes. The self energies therefore add up to the measured total. */
#include "energy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "powercap.h"

/* A RAPL counter can wrap around in a minute, and --interval may be longer. */
static constexpr time_t POLL_PERIOD_S = 1;

struct attribution {
    uint64_t cpu_ns; /* the CPU time for which energy has been attributed */
    double energy_uj;
};

struct energy {
    struct lg_profile *profile;
    struct powercap *powercap;
    int timer_fd;
    enum lg_metric cpu_metric, energy_metric;
    bool has_started;
    uint64_t measured_uj, attributed_uj;
    uint64_t attributed_until_ns, idle_ns;
    double idle_uj;
    LG_VECTOR(struct attribution) attributions; /* two for each profile node: total, then self */
    uint32_t idle_node, others_node;
};

LG_DEFINE_GUARD(energy)

struct lg_error *energy_create(const char *powercap_path, struct lg_profile *profile,
                               struct energy **result)
{
    LG_AUTO(energy) energy = LG_NEW(struct energy, 1);
    energy->profile = profile;
    energy->cpu_metric = lg_profile_find_metric(profile, lg_measures[LG_CPU_NS].name);
    energy->energy_metric = lg_profile_find_metric(profile, lg_measures[LG_ENERGY_UJ].name);
    energy->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (energy->timer_fd < 0)
        return lg_error_create_errno(errno, "cannot create the timer for -e energy");
    LG_TRY(powercap_open(powercap_path, &energy->powercap));
    *result = LG_MOVE(energy);
    return nullptr;
}

void energy_destroy(struct energy *energy)
{
    if (!energy)
        return;
    powercap_destroy(energy->powercap);
    lg_close_guard(&energy->timer_fd);
    free(energy->attributions.items);
    free(energy);
}

int energy_get_timer_fd(const struct energy *energy)
{
    return energy->timer_fd;
}

/* Returns the sum over all CPUs. The line is "cpu user nice system idle iowait ...", in ticks. */
static uint64_t read_idle_ns(void)
{
    LG_AUTO_FCLOSE FILE *file = fopen("/proc/stat", "re");
    char line[256], *cursor = line + strlen("cpu");
    uint64_t ticks[5] = {};
    if (file && fgets(line, sizeof(line), file))
        for (size_t i = 0; i < LG_ARRAY_SIZE(ticks); i++)
            ticks[i] = strtoull(cursor, &cursor, 10);
    return (ticks[3] + ticks[4]) * (LG_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint32_t add_machine_node(struct lg_profile *profile, uint32_t thread, const char *name,
                                 uint64_t address)
{
    struct lg_function function = {
        .object = lg_profile_add_object(profile, (struct lg_object){"[machine]", ""}),
        .address = address,
        .name = name,
        .symbol = name};
    return lg_profile_add_node(profile, profile->threads.items[thread].root,
                               lg_profile_add_function(profile, function), LG_NONE, LG_NODE_CALL);
}

void energy_start(struct energy *energy)
{
    struct lg_profile *profile = energy->profile;
    uint32_t thread = lg_profile_add_thread(
        profile, (struct lg_thread){.process_name = "[machine]", .name = "[machine]"});
    energy->idle_node = add_machine_node(profile, thread, "[idle]", 0);
    energy->others_node = add_machine_node(profile, thread, "[other processes]", 1);
    powercap_read_delta_uj(energy->powercap);
    energy->attributed_until_ns = lg_get_monotonic_ns();
    energy->idle_ns = read_idle_ns();
    energy->has_started = true;
    struct timespec period = {POLL_PERIOD_S, 0};
    timerfd_settime(energy->timer_fd, 0, &(struct itimerspec){period, period}, nullptr);
}

void energy_handle_timer(struct energy *energy)
{
    uint64_t expiration_count;
    if (read(energy->timer_fd, &expiration_count, sizeof(expiration_count)) > 0)
        energy->measured_uj += powercap_read_delta_uj(energy->powercap);
}

static uint64_t get_cpu_delta_ns(struct energy *energy, uint32_t index)
{
    return *lg_profile_get_cost_pointer(energy->profile, index / 2,
                                        energy->cpu_metric + index % 2) -
           energy->attributions.items[index].cpu_ns;
}

/* Returns the total self energy of the nodes since the start. */
static uint64_t attribute_to_nodes(struct energy *energy, double uj_per_ns)
{
    uint64_t self_uj = 0;
    for (uint32_t index = 0; index < energy->attributions.count; index++) {
        struct attribution *attribution = &energy->attributions.items[index];
        uint64_t cpu_ns = get_cpu_delta_ns(energy, index);
        attribution->cpu_ns += cpu_ns;
        attribution->energy_uj += (double)cpu_ns * uj_per_ns;
        if (cpu_ns)
            *lg_profile_get_cost_pointer(energy->profile, index / 2,
                                         energy->energy_metric + index % 2) =
                (uint64_t)attribution->energy_uj;
        self_uj += index % 2 ? (uint64_t)attribution->energy_uj : 0;
    }
    return self_uj;
}

static void raise_node_energy(struct energy *energy, uint32_t node, uint64_t energy_uj)
{
    for (enum lg_metric metric = energy->energy_metric; metric <= energy->energy_metric + 1;
         metric++) {
        uint64_t *cost = lg_profile_get_cost_pointer(energy->profile, node, metric);
        *cost = LG_MAX(*cost, energy_uj);
    }
}

void energy_attribute(struct energy *energy, bool is_final)
{
    if (!energy->has_started)
        return;
    energy->measured_uj += powercap_read_delta_uj(energy->powercap);
    uint64_t now_ns = lg_get_monotonic_ns(),
             total_idle_ns = LG_MAX(read_idle_ns(), energy->idle_ns);
    while (energy->attributions.count < 2 * energy->profile->nodes.count)
        LG_PUSH(&energy->attributions, (struct attribution){});
    uint64_t traced_ns = 0;
    for (uint32_t self = 1; self < energy->attributions.count; self += 2)
        traced_ns += get_cpu_delta_ns(energy, self);
    uint64_t all_cpus_ns =
        (now_ns - energy->attributed_until_ns) * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    all_cpus_ns = LG_MAX(all_cpus_ns, traced_ns + 1);
    double uj_per_ns = (double)(energy->measured_uj - energy->attributed_uj) / (double)all_cpus_ns;
    energy->idle_uj +=
        (double)LG_MIN(total_idle_ns - energy->idle_ns, all_cpus_ns - traced_ns) * uj_per_ns;
    uint64_t accounted_uj = attribute_to_nodes(energy, uj_per_ns) + (uint64_t)energy->idle_uj;
    raise_node_energy(energy, energy->idle_node, (uint64_t)energy->idle_uj);
    raise_node_energy(energy, energy->others_node,
                      energy->measured_uj - LG_MIN(accounted_uj, energy->measured_uj));
    energy->attributed_uj = energy->measured_uj;
    energy->attributed_until_ns = now_ns;
    energy->idle_ns = total_idle_ns;
    lg_profile_add_loss(
        energy->profile,
        (struct lg_loss){"energy_unavailable",
                         "the RAPL counters never changed, so the energy values of 0 "
                         "are not measurements; this is common in a virtual machine",
                         is_final && !energy->measured_uj});
}

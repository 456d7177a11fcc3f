/* SPDX-License-Identifier: BSD-2-Clause */
/* The requirements for loading BPF programs, and access to BPF maps. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine_bpf.h"

bool lg_has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

struct lg_error *lg_bpf_check_privileges(void)
{
    if (lg_has_capability(CAP_SYS_ADMIN) ||
        (lg_has_capability(CAP_BPF) && lg_has_capability(CAP_PERFMON)))
        return nullptr;
    return lg_error_set_hint(
        lg_error_create("no privilege to load BPF programs, which takes root, or CAP_BPF and "
                        "CAP_PERFMON"),
        "run livegrind with sudo; in a container, give it those capabilities");
}

struct lg_error *lg_bpf_check_btf(void)
{
    if (access(LG_BTF_PATH, R_OK) == 0)
        return nullptr;
    return lg_error_set_hint(
        lg_error_create_errno(errno, "cannot read the kernel's BTF types at " LG_BTF_PATH),
        "use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount sysfs on /sys");
}

struct lg_error *lg_bpf_check_lockdown(void)
{
    LG_AUTO_FCLOSE FILE *file = fopen("/sys/kernel/security/lockdown", "re");
    char modes[128];
    if (!file || !fgets(modes, sizeof(modes), file) || !strstr(modes, "[confidentiality]"))
        return nullptr;
    return lg_error_set_hint(
        lg_error_create("the kernel's lockdown forbids BPF programs to read its memory"),
        "boot with lockdown=integrity");
}

struct lg_error *lg_bpf_map_array(struct lg_shared_array *array, const struct bpf_map *map)
{
    return lg_shared_array_init(array, bpf_map__fd(map), bpf_map__max_entries(map),
                                bpf_map__value_size(map));
}

struct lg_error *lg_bpf_visit_entries(const struct bpf_map *map, lg_bpf_entry_visitor *visit,
                                      void *context)
{
    constexpr uint32_t batch_size = 4096;
    size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
    LG_AUTO_FREE char *keys = lg_allocate(batch_size, key_size);
    LG_AUTO_FREE char *values = lg_allocate(batch_size, value_size);
    for (uint32_t bucket = 0;;) {
        uint32_t count = batch_size;
        int result =
            bpf_map_lookup_batch(bpf_map__fd(map), &bucket, &bucket, keys, values, &count, nullptr);
        if (result && result != -ENOENT)
            return lg_error_create_errno(-result, "cannot read the BPF map %s", bpf_map__name(map));
        for (uint32_t i = 0; i < count; i++)
            visit(context, keys + i * key_size, values + i * value_size);
        if (result)
            return nullptr;
    }
}

/* Each CPU moves free entries to a private list in batches, and evicts live entries when the shared
 * list cannot fill a batch, however many the other CPUs hold. A batch is LOCAL_FREE_TARGET in
 * kernel/bpf/bpf_lru_list.c; since Linux 6.16 it is smaller for a small map. */
uint32_t lg_bpf_compute_lru_size(uint32_t capacity)
{
    constexpr uint32_t batch_size = 128;
    int cpu_count = libbpf_num_possible_cpus();
    return capacity + batch_size * (uint32_t)LG_MAX(cpu_count, 1);
}

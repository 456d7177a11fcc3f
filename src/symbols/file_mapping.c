/* SPDX-License-Identifier: BSD-2-Clause */
/* Maps a file that its owner may truncate. A SIGBUS handler replaces missing pages with zeros. */
#include "file_mapping.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE_BYTES ((uintptr_t)getpagesize())
/* The kernel installs no uprobes in writable mappings, so the mapped code matches the file. */
#define PROTECTION (PROT_READ | PROT_WRITE)
#define MAP_FLAGS (MAP_PRIVATE | MAP_NORESERVE)

struct lg_file_mapping {
    struct lg_file_mapping *next;
    atomic_bool in_use, truncated;
    _Atomic uintptr_t start; /* 0 while nothing is mapped */
    _Atomic size_t size;
};

/* Global because the signal handler reads it. Entries are reused and never freed, so it needs no
 * lock. */
static struct lg_file_mapping *_Atomic mappings;
static struct sigaction previous_action;

static void handle_sigbus(int signal_number, siginfo_t *info, void *)
{
    uintptr_t page = (uintptr_t)info->si_addr & -PAGE_BYTES;
    for (struct lg_file_mapping *mapping = mappings; mapping && info->si_code == BUS_ADRERR;
         mapping = mapping->next) {
        uintptr_t start = mapping->start;
        if (!start || page - start >= mapping->size)
            continue;
        mapping->truncated = true;
        if (mmap((void *)page, start + mapping->size - page, PROTECTION,
                 MAP_FLAGS | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
            return;
    }
    sigaction(signal_number, &previous_action, nullptr);
    raise(signal_number);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = handle_sigbus, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &previous_action);
}

static struct lg_file_mapping *acquire_mapping(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    for (struct lg_file_mapping *mapping = mappings; mapping; mapping = mapping->next)
        if (!atomic_exchange(&mapping->in_use, true))
            return mapping;
    struct lg_file_mapping *mapping = LG_NEW(struct lg_file_mapping, 1);
    mapping->in_use = true;
    while (!atomic_compare_exchange_weak(&mappings, &mapping->next, mapping))
        continue;
    return mapping;
}

struct lg_error *lg_file_mapping_create(int fd, const char *path, struct lg_file_mapping **mapping,
                                        struct cursor *contents)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return lg_error_create_errno(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) || status.st_size < (off_t)sizeof(Elf64_Ehdr))
        return lg_error_set_hint(lg_error_create("%s is not an ELF file", path),
                                 "name a compiled program or library");
    size_t size = (size_t)status.st_size;
    uint8_t *start = mmap(nullptr, size + PAGE_BYTES, PROT_READ, MAP_FLAGS | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return lg_error_create_errno(errno, "cannot map %s", path);
    if (mmap(start, size, PROTECTION, MAP_FLAGS | MAP_FIXED, fd, 0) == MAP_FAILED) {
        struct lg_error *error = lg_error_create_errno(errno, "cannot map %s", path);
        munmap(start, size + PAGE_BYTES);
        return error;
    }
    *mapping = acquire_mapping();
    (*mapping)->truncated = false;
    (*mapping)->size = size;
    (*mapping)->start = (uintptr_t)start;
    *contents = (struct cursor){.bytes = start, .size = size};
    return nullptr;
}

bool lg_file_mapping_is_truncated(const struct lg_file_mapping *mapping)
{
    return mapping->truncated;
}

void lg_file_mapping_destroy(struct lg_file_mapping *mapping)
{
    if (!mapping)
        return;
    munmap((void *)atomic_exchange(&mapping->start, 0), mapping->size + PAGE_BYTES);
    mapping->in_use = false;
}

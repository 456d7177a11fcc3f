/* SPDX-License-Identifier: BSD-2-Clause */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "symbols/file.h"

static constexpr size_t WINDOW_BYTES = 48;

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: invariant violated: %s\n", file, line, condition);
    abort();
}

bool fuzz_check_success(struct lg_error *error)
{
    bool succeeded = !error;
    lg_error_destroy(error);
    return succeeded;
}

int fuzz_create_memfd(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(write(fd, data, size) == (ssize_t)size);
    return fd;
}

struct lg_elf *fuzz_open_elf(const uint8_t *data, size_t size)
{
    LG_AUTO_CLOSE int fd = fuzz_create_memfd(data, size);
    struct lg_elf *elf = nullptr;
    return fuzz_check_success(lg_elf_open(fd, "input", -1, &elf)) ? elf : nullptr;
}

void fuzz_mutate_sections(uint8_t *data, size_t size, unsigned seed, const char *const *names)
{
    size_t count = 0, start = 0, length = size;
    while (names[count])
        count++;
    const char *name = names[(size_t)rand_r(&seed) % (count + 1)];
    LG_AUTO(lg_file) file = lg_file_open_buffer(memcpy(lg_allocate(size, 1), data, size), size);
    struct cursor section = file && name ? lg_file_read_raw_section(file, name) : FAILED_CURSOR;
    if (section.size) {
        start = (size_t)(section.bytes - file->contents.bytes);
        length = section.size;
    }
    size_t offset = length ? (size_t)rand_r(&seed) % length : 0;
    size_t window = LG_MIN(length - offset, WINDOW_BYTES);
    if (window)
        LLVMFuzzerMutate(data + start + offset, window, window);
}

/* SPDX-License-Identifier: BSD-2-Clause */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profile/simulation.h"
#include "report.h"
#include "store.h"
#include "unit.h"

/* A temporary directory, and a file name in it that needs escaping in a URI. */
struct test_directory {
    char path[32];
    char profile_path[64];
};

static struct test_directory *test_directory_create(void)
{
    struct test_directory *directory = LG_NEW(struct test_directory, 1);
    *directory = (struct test_directory){.path = "/tmp/livegrind-store-XXXXXX"};
    snprintf(directory->profile_path, sizeof(directory->profile_path), "%s/a?b#%%41 é.lgdb",
             mkdtemp(directory->path));
    return directory;
}

static size_t count_files(const struct test_directory *directory, bool remove)
{
    LG_AUTO_FREE char *pattern = lg_format_string("%s/*", directory->path);
    glob_t found = {};
    glob(pattern, 0, nullptr, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; remove && i < count; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void test_directory_destroy(struct test_directory *directory)
{
    count_files(directory, true);
    rmdir(directory->path);
    free(directory);
}
LG_DEFINE_GUARD(test_directory)

/* Returns every view of `profile` as JSON. The caller frees it. */
static char *render_all_views(const struct lg_profile *profile)
{
    const struct lg_table_format *json = nullptr;
    lg_error_destroy(lg_table_format_find("json", &json));
    char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (const struct lg_report_view *view = lg_report_views; view->name; view++) {
        LG_AUTO(lg_table) table = nullptr;
        CU_ASSERT_FATAL(
            !lg_report_create(view->name, profile, &(struct lg_view_options){}, &table));
        json->write(table, stream);
    }
    fclose(stream);
    return text;
}

static void assert_file_matches(const char *path, const struct lg_profile *profile)
{
    LG_AUTO(lg_profile) loaded = nullptr;
    ASSERT_OK(lg_store_load(path, &loaded));
    LG_AUTO_FREE char *actual = render_all_views(loaded);
    LG_AUTO_FREE char *expected = render_all_views(profile);
    CU_ASSERT(strcmp(actual, expected) == 0);
    ASSERT_NUMBER(loaded->sites.count, profile->sites.count);
}

static struct lg_error *run_and_checkpoint(struct lg_store *store, struct simulation *run,
                                           uint32_t calls)
{
    simulation_run(run, calls);
    return lg_store_checkpoint(store, run->profile);
}

TEST(each_checkpoint_reads_back_and_the_last_leaves_one_private_file)
{
    LG_AUTO(test_directory) directory = test_directory_create();
    LG_AUTO(simulation) run = simulation_create(1, true);
    LG_AUTO(lg_store) store = nullptr;
    struct lg_profile *profile = run->profile;
    ASSERT_OK(lg_store_create(directory->profile_path, &store));
    ASSERT_NUMBER(count_files(directory, false), 0);
    for (uint32_t iteration = 0; iteration < 8; iteration++) {
        ASSERT_OK(run_and_checkpoint(store, run, iteration));
        assert_file_matches(directory->profile_path, profile);
        lg_profile_add_loss(profile, (struct lg_loss){"dropped", "why", iteration});
        profile->functions.items[iteration].flags |= LG_FUNCTION_TIME_INEXACT;
        profile->trace.count = 0;
        for (uint32_t depth = 0; depth < iteration % 3; depth++)
            LG_PUSH(&profile->trace, (struct lg_traced_call){iteration, 5, 1, 0, 2, depth, depth});
        profile->run.complete = iteration >= 5;
    }
    struct stat status;
    CU_ASSERT(stat(directory->profile_path, &status) == 0 && (status.st_mode & 0777) == 0600);
    ASSERT_NUMBER(count_files(directory, false), 1);
}

TEST(measures_can_be_added_between_checkpoints_up_to_the_limit)
{
    LG_AUTO(test_directory) directory = test_directory_create();
    LG_AUTO(simulation) run = simulation_create(3, true);
    LG_AUTO(lg_store) store = nullptr;
    struct lg_profile *profile = run->profile;
    ASSERT_OK(lg_store_create(directory->profile_path, &store));
    for (uint32_t iteration = 0;; iteration++) {
        ASSERT_OK(run_and_checkpoint(store, run, 3));
        assert_file_matches(directory->profile_path, profile);
        LG_AUTO_FREE char *self_name = lg_format_string("self_cost%u", iteration);
        const char *name = self_name + strlen("self_");
        enum lg_metric total = lg_profile_add_measure(
            profile, (struct lg_measure){name, self_name, name, name, iteration % LG_UNIT_COUNT});
        if (total == LG_NONE)
            break;
        *lg_profile_get_cost_pointer(profile, 1, total) = 1000 + iteration;
        *lg_profile_get_cost_pointer(profile, 1, total + 1) = iteration;
    }
    ASSERT_NUMBER(profile->metrics.count, LG_MAX_METRICS);
}

static uint64_t get_bytes_written(void)
{
    LG_AUTO_FCLOSE FILE *io = fopen("/proc/self/io", "r");
    char line[64];
    while (io && fgets(line, sizeof(line), io))
        if (strncmp(line, "wchar:", 6) == 0)
            return strtoull(line + 6, nullptr, 10);
    return 0;
}

TEST(a_checkpoint_writes_only_what_changed)
{
    LG_AUTO(test_directory) directory = test_directory_create();
    LG_AUTO(simulation) run = simulation_create(2, false);
    LG_AUTO(lg_store) store = nullptr;
    ASSERT_OK(lg_store_create(directory->profile_path, &store));
    uint64_t start = get_bytes_written();
    ASSERT_OK(run_and_checkpoint(store, run, 5000));
    uint64_t middle = get_bytes_written();
    run->profile->nodes.items[1].costs[LG_CALLS]++;
    ASSERT_OK(run_and_checkpoint(store, run, 0));
    CU_ASSERT(get_bytes_written() - middle < (middle - start) / 20);
}

static void write_until_killed(const char *path, uint64_t seed, int ready_pipe)
{
    struct simulation *run = simulation_create(seed, true);
    struct lg_store *store = nullptr;
    if (lg_store_create(path, &store) || run_and_checkpoint(store, run, 20))
        _exit(1);
    close(ready_pipe);
    for (uint32_t iteration = 1; !run_and_checkpoint(store, run, 20); iteration++)
        run->profile->run.complete = iteration % 4 == 3;
    _exit(1);
}

/* Each iteration also starts with the files that the previous one left. */
TEST(sigkill_at_any_time_leaves_a_complete_checkpoint)
{
    LG_AUTO(test_directory) directory = test_directory_create();
    for (uint64_t seed = 1; seed <= 40; seed++) {
        int ready_pipe[2], status;
        CU_ASSERT_FATAL(pipe(ready_pipe) == 0);
        pid_t writer = fork();
        CU_ASSERT_FATAL(writer >= 0);
        if (!writer)
            write_until_killed(directory->profile_path, seed, ready_pipe[1]);
        close(ready_pipe[1]);
        ASSERT_NUMBER(read(ready_pipe[0], &status, 1), 0);
        close(ready_pipe[0]);
        usleep((useconds_t)seed * 400);
        kill(writer, SIGKILL);
        CU_ASSERT(waitpid(writer, &status, 0) == writer && WIFSIGNALED(status));

        LG_AUTO(lg_profile) loaded = nullptr;
        LG_AUTO(simulation) replay = simulation_create(seed, true);
        ASSERT_OK(lg_store_load(directory->profile_path, &loaded));
        while (replay->now_ns < loaded->run.duration_ns)
            simulation_run(replay, 20);
        replay->profile->run.complete = loaded->run.complete;
        assert_file_matches(directory->profile_path, replay->profile);
    }
}

TEST(a_reader_does_not_block_checkpoints_and_a_removed_file_is_recreated)
{
    LG_AUTO(test_directory) directory = test_directory_create();
    LG_AUTO(simulation) run = simulation_create(3, true);
    LG_AUTO(lg_store) store = nullptr;
    ASSERT_OK(lg_store_create(directory->profile_path, &store));
    ASSERT_OK(run_and_checkpoint(store, run, 5));
    unlink(directory->profile_path);
    ASSERT_OK(run_and_checkpoint(store, run, 5));
    assert_file_matches(directory->profile_path, run->profile);
    sqlite3 *reader = nullptr;
    ASSERT_NUMBER(sqlite3_open(directory->profile_path, &reader), SQLITE_OK);
    ASSERT_NUMBER(sqlite3_exec(reader, "BEGIN; SELECT * FROM flat", nullptr, nullptr, nullptr),
                  SQLITE_OK);
    run->profile->run.complete = true;
    CU_ASSERT(!run_and_checkpoint(store, run, 5));
    assert_file_matches(directory->profile_path, run->profile);
    sqlite3_close(reader);
    assert_file_matches(directory->profile_path, run->profile);
}

static struct lg_error *checkpoint_with_size_limit(struct lg_store *store, struct simulation *run)
{
    struct rlimit original_limit;
    getrlimit(RLIMIT_FSIZE, &original_limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, original_limit.rlim_max});
    struct lg_error *error = run_and_checkpoint(store, run, 300);
    setrlimit(RLIMIT_FSIZE, &original_limit);
    signal(SIGXFSZ, SIG_DFL);
    return error;
}

TEST(a_failed_write_keeps_the_file_and_the_next_checkpoint_recovers)
{
    LG_AUTO(test_directory) directory = test_directory_create();
    LG_AUTO(simulation) run = simulation_create(4, true);
    LG_AUTO(lg_profile) earlier = nullptr;
    LG_AUTO(lg_store) store = nullptr;
    LG_AUTO(lg_store) second_store = nullptr;
    ASSERT_OK(lg_store_create(directory->profile_path, &store));
    ASSERT_OK(lg_store_create(directory->profile_path, &second_store));
    ASSERT_OK(run_and_checkpoint(store, run, 5));
    ASSERT_OK(lg_store_load(directory->profile_path, &earlier));
    ASSERT_FAILS(checkpoint_with_size_limit(store, run), "free some space");
    ASSERT_FAILS(checkpoint_with_size_limit(second_store, run), "free some space");
    assert_file_matches(directory->profile_path, earlier);
    run->profile->run.complete = true;
    ASSERT_OK(run_and_checkpoint(store, run, 0));
    assert_file_matches(directory->profile_path, run->profile);
    ASSERT_NUMBER(count_files(directory, false), 1);
}

TEST(a_corrupted_file_is_rejected_or_is_safe_for_views_and_merges)
{
    LG_AUTO(test_directory) directory = test_directory_create();
    LG_AUTO(simulation) run = simulation_create(5, true);
    LG_AUTO(lg_store) store = nullptr;
    run->profile->run.complete = true;
    ASSERT_OK(lg_store_create(directory->profile_path, &store));
    ASSERT_OK(run_and_checkpoint(store, run, 6));
    LG_AUTO_CLOSE int fd = open(directory->profile_path, O_RDWR);
    uint32_t size = (uint32_t)lseek(fd, 0, SEEK_END), rejected_count = 0;
    for (uint64_t seed = 1, attempt_count = 0; attempt_count < 600;) {
        off_t offset = unit_draw_random(&seed, size);
        uint8_t original = 0,
                changed = (uint8_t)unit_draw_random(&seed, attempt_count % 2 ? 256 : 12);
        if (pread(fd, &original, 1, offset) != 1 || !original)
            continue;
        attempt_count++;
        ASSERT_NUMBER(pwrite(fd, &changed, 1, offset), 1);
        LG_AUTO(lg_profile) loaded = nullptr;
        LG_AUTO(lg_merge) merge = lg_merge_create(false);
        lg_error_destroy(lg_store_load(directory->profile_path, &loaded));
        lg_error_destroy(lg_store_merge(directory->profile_path, merge));
        free(loaded ? render_all_views(loaded) : nullptr);
        rejected_count += !loaded;
        ASSERT_NUMBER(pwrite(fd, &original, 1, offset), 1);
    }
    CU_ASSERT(rejected_count > 100 && rejected_count < 600);
}

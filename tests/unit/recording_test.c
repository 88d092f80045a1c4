#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/random.h"
#include "formats/input.h"
#include "formats/recorder.h"
#include "formats/recording/blocks.h"
#include "query/readout.h"

#define STARTED_NS (1700000000 * NS_PER_S)
#define ROUND_NS (500 * NS_PER_MS)

enum {
    FRAMES = 12,
    SAMPLES_PER_ROUND = 20,
    ROUNDS = 4
};

static const struct recorder_options everything = {.with_source = true, .with_values = true};

/* A file in memory, with a path. */
struct file {
    int fd;
    char path[32];
};

static struct file new_file(const void *bytes, size_t size)
{
    struct file file = {.fd = memfd_create("recording", 0)};
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    assert_int_equal(write(file.fd, bytes, size), size);
    return file;
}

static byte_list close_file(struct file *file)
{
    byte_list bytes = {0};
    VEC_RESIZE(&bytes, (size_t)lseek(file->fd, 0, SEEK_END));
    assert_int_equal(pread(file->fd, bytes.items, bytes.count, 0), bytes.count);
    close(file->fd);
    return bytes;
}

/* Gives the error or the warning, or NULL. */
static char *load(struct profile *profile, const void *bytes, size_t size)
{
    struct file file = new_file(bytes, size);
    struct input *input;
    assert_null(input_open(file.path, profile, &input));
    struct error *error = input_read_all(input);
    const char *text = error ? error->message : input_warning(input);
    char *complaint = text ? xstrdup(text) : NULL;
    assert_true(!complaint || strstr(complaint, file.path));
    error_destroy(error);
    input_destroy(input);
    close(file.fd);
    return complaint;
}

static struct profile *loaded(const byte_list *bytes)
{
    struct profile *profile = profile_create();
    assert_null(load(profile, bytes->items, bytes->count));
    return profile;
}

/* A run that has one of everything. tests/data/version1.tprof is its recording, so it must stay as it is. */
struct example {
    struct profile *profile;
    struct recorder *recorder;
    struct random random;
    struct run_facts facts;
    struct file file;
};

static void name_frames(struct profile *profile, bool with_lines)
{
    static const char *const names[] = {"main", "serve", "parse", "lex", "na\xc3\xafve\xff", "operator()"};
    for (uint32_t i = 0; i < FRAMES; i++) {
        const char *file = with_lines ? "src/server.c" : "";
        struct location chain[] = {
            {"peek", "src/buffer.h", "src/buffer.h", 8, 6},
            {names[i / 2], file, file, with_lines * (10 * i + 5), with_lines * (i / 2 * 20 + 1)},
        };
        bool inlines = with_lines && i % 3 == 2;
        frame_id id = profile_put_frame(profile, &(struct profile_frame){0x1000 + 16 * i, 0, i % 4}, NULL);
        profile_name_frame(profile, id, chain + !inlines, 1U + inlines);
    }
}

static struct example begin_example(const struct recorder_options *options, uint64_t started_ns, int32_t pid)
{
    struct example example = {
        .profile = profile_create(),
        .facts = {"server --port 80", "example", "ptrace", pid, started_ns, 0, 1, 997.5, 1.25,
                  .late_percent = 0.5},
        .file = new_file("", 0),
    };
    struct profile *profile = example.profile;
    profile_put_module(profile,
                       &(struct profile_module){"/opt/server", "0123abcd", true, true, "a note", "33 33 4"});
    name_frames(profile, false);
    for (int32_t tid = pid; tid < pid + 2; tid++)
        profile_put_thread(profile,
                           &(struct profile_thread){"example", pid, tid, 99, "worker", "/opt/server", false});
    profile_put_wait(profile, &(struct profile_wait){"futex", "pool->lock", WAIT_MUTEX, .owner = 1});
    profile_set_facts(profile, &example.facts);
    assert_null(recorder_create(example.file.path, profile, options, &example.recorder));
    assert_null(recorder_begin(example.recorder, pid));
    return example;
}

static void add_round(struct example *example)
{
    const uint64_t weight_ns = ROUND_NS / (SAMPLES_PER_ROUND / 2);
    for (uint32_t i = 0; i < SAMPLES_PER_ROUND; i++) {
        frame_id frames[4];
        for (uint32_t level = 0; level < ARRAY_SIZE(frames); level++)
            frames[level] = (3 - level) * 3 + (frame_id)random_below(&example->random, 3);
        bool waits = i % 4 == 0;
        struct sample sample = {
            .time_ns = example->facts.watched_ns + i / 2 * weight_ns + i,
            .weight_ns = weight_ns,
            .count = 1 + i % 3,
            .new_waits = waits,
            .thread = i % 2,
            .wait = waits,
            .state = waits ? STATE_ASLEEP : STATE_RUNNING,
            .cut = i == 7,
            .frames = frames + i % 2,
            .depth = ARRAY_SIZE(frames) - i % 2,
        };
        profile_add_sample(example->profile, &sample);
        recorder_add_sample(example->recorder, &sample);
        if (i == 1) {
            const struct snapshot_arguments arguments = {1, 0, "password=\"hunter2\""};
            profile_add_snapshot(example->profile, &sample, &arguments, 1);
            recorder_add_snapshot(example->recorder, &sample, &arguments, 1);
        }
    }
    example->facts.watched_ns += ROUND_NS;
    profile_set_facts(example->profile, &example->facts);
    profile_put_call_count(example->profile,
                           &(struct call_count){"parse", 0, example->facts.watched_ns / NS_PER_MS, 0,
                                                example->facts.watched_ns, false, "inlined"});
    profile_add_path(example->profile, "parse", "src/server.c", (const uint32_t[]){41, 45, 55}, 3, 10);
    assert_null(recorder_flush(example->recorder));
}

static void add_late_knowledge(struct profile *profile)
{
    struct code code = {.function = "main", .address = 0x1000, .machine = EM_AARCH64};
    VEC_APPEND(&code.bytes, "\x55\xe8\0\0\0\0\xc3", 7);
    VEC_PUSH(&code.spans, (struct code_span){0x1001, "src/server.c", 5});
    VEC_PUSH(&code.targets, (struct code_target){0x1020, "serve"});
    profile_add_code(profile, 0, &code);
    code_deinit(&code);
    name_frames(profile, true);
    profile_add_source(profile, "src/server.c", "int\0main;\n", 10);
    profile_set_note(profile, "late", "ticks ran late");
}

/* Leaves the profile to the caller. */
static byte_list finish_example(struct example *example, unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
        if (round == 2)
            add_late_knowledge(example->profile);
        add_round(example);
    }
    assert_null(recorder_finish(example->recorder));
    uint64_t size = recorder_bytes(example->recorder);
    recorder_destroy(example->recorder);
    byte_list bytes = close_file(&example->file);
    assert_int_equal(bytes.count, size);
    return bytes;
}

static byte_list example_bytes(const struct recorder_options *options, uint64_t started_ns, int32_t pid,
                               unsigned rounds)
{
    struct example example = begin_example(options, started_ns, pid);
    byte_list bytes = finish_example(&example, rounds);
    profile_destroy(example.profile);
    return bytes;
}

/* All of a profile as text, without its ids. */
struct description {
    const struct profile *profile;
    FILE *text;
};

static void describe_sample(void *context, const struct sample *sample)
{
    const struct description *out = context;
    const struct profile_thread *thread = profile_thread(out->profile, sample->thread);
    const struct profile_wait *wait = profile_wait(out->profile, sample->wait);
    fprintf(out->text, "\n%ju %ju %u %u %d %d: %s %d %d %ju %s %s: %s %s %d %d:", sample->time_ns,
            sample->weight_ns, sample->count, sample->new_waits, sample->state, sample->cut, thread->host,
            thread->pid, thread->tid, thread->start, thread->name, thread->executable, wait->syscall,
            wait->object, wait->kind,
            wait->owner == NO_THREAD ? 0 : profile_thread(out->profile, wait->owner)->tid);
    for (size_t i = 0; i < sample->depth; i++) {
        const struct profile_frame *frame = profile_frame(out->profile, sample->frames[i]);
        const struct profile_module *module = profile_module(out->profile, frame->module);
        fprintf(out->text, " %s %s %d %d %s+%jx/%u", module->path, module->build_id, module->is_executable,
                module->has_lines, module->note, frame->address, frame->flags);
        struct location chain[MAX_INLINE_DEPTH];
        for (size_t k = 0, length = profile_frame_chain(out->profile, sample->frames[i], chain); k < length;
             k++)
            fprintf(out->text, " %s %s:%u %s:%u", chain[k].function, chain[k].file, chain[k].line,
                    chain[k].function_file, chain[k].function_line);
    }
}

static void describe_snapshot(void *context, const struct sample *sample,
                              const struct snapshot_arguments *arguments, size_t count)
{
    describe_sample(context, sample);
    for (size_t i = 0; i < count; i++)
        fprintf(((struct description *)context)->text, " %u.%u(%s)", arguments[i].frame, arguments[i].inlined,
                arguments[i].text);
}

static char *described(struct profile *profile)
{
    char *text;
    size_t size;
    struct description out = {profile, open_memstream(&text, &size)};
    const struct run_facts *facts = profile_facts(profile);
    fprintf(out.text, "%s %s %s %d %ju %ju %u %g %g %g", facts->command, facts->host, facts->engine,
            facts->pid, facts->started_ns, facts->watched_ns, facts->runs, facts->rate_hz,
            facts->loss_percent, facts->late_percent);
    profile_each_saved_sample(profile, describe_sample, &out);
    profile_each_snapshot(profile, describe_snapshot, &out);
    fclose(out.text);
    return text;
}

static void assert_is_example(struct profile *profile, uint32_t machine)
{
    struct example example = begin_example(&everything, STARTED_NS, 100);
    free(finish_example(&example, ROUNDS).items);
    AUTO_FREE char *wanted = described(example.profile), *got = described(profile);
    assert_string_equal(got, wanted);
    assert_non_null(strstr(got, "hunter2"));
    assert_non_null(strstr(got, "peek src/buffer.h:8"));
    profile_destroy(example.profile);

    const struct code *code = profile_code_at(profile, 0, 0x1006);
    assert_memory_equal(code->bytes.items, "\x55\xe8\0\0\0\0\xc3", 7);
    assert_int_equal(code->machine, machine);
    assert_int_equal(code->spans.items[0].address, 0x1001);
    assert_int_equal(code->spans.items[0].line, 5);
    assert_int_equal(code->targets.items[0].address, 0x1020);
    assert_string_equal(code->targets.items[0].name, "serve");
    size_t size;
    assert_memory_equal(profile_source(profile, "src/server.c", &size), "int\0main;\n", 10);
    assert_string_equal(profile_note(profile, 0)->text, "ticks ran late");
    assert_int_equal(profile_call_count(profile, 0)->calls, 2000);
    assert_int_equal(profile_call_count(profile, 0)->counted_ns, 2 * NS_PER_S);
    assert_string_equal(profile_call_count(profile, 0)->note, "inlined");
    assert_int_equal(profile_path(profile, 0)->count, 40);
    assert_int_equal(profile_path(profile, 0)->lines[2], 55);
    profile_destroy(profile);
}

static void everything_comes_back(void **state)
{
    assert_is_example(loaded(*state), EM_AARCH64);
}

static void a_loaded_profile_can_be_saved_again(void **state)
{
    struct profile *profile = loaded(*state);
    struct file file = new_file("", 0);
    assert_null(recording_save(profile, file.path, &everything));
    byte_list saved = close_file(&file);
    assert_is_example(loaded(&saved), EM_AARCH64);
    profile_destroy(profile);
    VEC_FREE(&saved);
}

static void version_1_is_still_read(void **state)
{
    (void)state;
    AUTO_FREE char *path =
        xasprintf("%s/tests/data/version1.tprof", getenv("srcdir") ? getenv("srcdir") : ".");
    struct file file = {.fd = open(path, O_RDONLY)};
    assert_true(file.fd >= 0);
    byte_list bytes = close_file(&file);
    assert_is_example(loaded(&bytes), EM_NONE); /* which is read as x86-64 */
    VEC_FREE(&bytes);
}

static void a_stream_may_arrive_byte_by_byte(void **state)
{
    const byte_list *bytes = *state;
    struct reading reading = {.profile = profile_create(), .name = "stream"};
    struct file_reader *reader = reader_of_any_format(&reading, true);
    VEC_EACH (byte, bytes)
        assert_null(reader->take(reader, byte, 1));
    assert_int_equal(profile_facts(reading.profile)->watched_ns, ROUNDS * ROUND_NS);
    assert_null(reader->finish(reader));
    assert_null(reading.warning);
    reader_destroy(reader);
    assert_is_example(reading.profile, EM_AARCH64);
}

static void values_and_sources_are_written_only_on_request(void **state)
{
    (void)state;
    byte_list bytes = example_bytes(&(struct recorder_options){0}, STARTED_NS, 100, ROUNDS), records = {0};
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    size_t blocks = 0;
    for (size_t at = 0; at < bytes.count;) {
        struct block block = block_parse(bytes.items + at, bytes.count - at, true);
        at += block.size;
        if (block.kind != BLOCK_RECORDS || !block_inflate(&block, decompressor, &records))
            continue;
        blocks++;
        assert_null(memmem(records.items, records.count, "hunter2", 7));
        assert_null(memmem(records.items, records.count, "main;", 5));
    }
    assert_true(blocks > ROUNDS);
    ZSTD_freeDCtx(decompressor);
    VEC_FREE(&records);
    VEC_FREE(&bytes);
}

static uint64_t samples_despite(const char *complaint, const void *bytes, size_t size)
{
    struct profile *profile = profile_create();
    AUTO_FREE char *text = load(profile, bytes, size);
    assert_non_null(text);
    if (complaint && !strstr(text, complaint))
        fail_msg("%s", text);
    uint64_t samples = profile_counts(profile).samples;
    profile_destroy(profile);
    return samples;
}

enum {
    TICKS_PER_ROUND = 39,
    FILE_HEADER_SIZE = 16
};

static void every_cut_is_noticed_and_keeps_what_came_before(void **state)
{
    const byte_list *bytes = *state;
    uint64_t kept = 0;
    for (size_t size = 1; size < bytes->count; size++) {
        uint64_t samples = samples_despite("cut short", bytes->items, size);
        assert_true(samples == kept || samples == kept + TICKS_PER_ROUND);
        kept = samples;
    }
    assert_int_equal(kept, ROUNDS * TICKS_PER_ROUND);
}

static void every_flipped_byte_is_noticed_and_costs_one_block(void **state)
{
    const byte_list *bytes = *state;
    VEC_EACH (byte, bytes) {
        *byte ^= 0x55;
        uint64_t samples = samples_despite("damaged", bytes->items, bytes->count);
        *byte ^= 0x55;
        assert_in_range(samples, (ROUNDS - 1) * TICKS_PER_ROUND, ROUNDS * TICKS_PER_ROUND);
    }
}

static void every_missing_block_is_noticed(void **state)
{
    const byte_list *bytes = *state;
    for (size_t at = FILE_HEADER_SIZE, size; at < bytes->count; at += size) {
        size = block_parse(bytes->items + at, bytes->count - at, true).size;
        byte_list rest = {0};
        VEC_APPEND(&rest, bytes->items, at);
        VEC_APPEND(&rest, bytes->items + at + size, bytes->count - at - size);
        assert_true(samples_despite(NULL, rest.items, rest.count) >= (ROUNDS - 1) * TICKS_PER_ROUND);
        VEC_FREE(&rest);
    }
}

struct losses {
    const struct profile *profile;
    uint64_t last_ns;
};

static void find_loss(void *context, const struct sample *sample)
{
    struct losses *losses = context;
    struct location chain[MAX_INLINE_DEPTH];
    for (size_t i = 0; i < sample->depth; i++) {
        profile_frame_chain(losses->profile, sample->frames[i], chain);
        if (strcmp(chain[0].function, "[lost]") == 0) {
            assert_true(sample->cut);
            losses->last_ns = sample->time_ns;
        }
    }
}

static void lost_tables_are_marked_and_come_back_within_a_minute(void **state)
{
    (void)state;
    byte_list bytes = example_bytes(&everything, STARTED_NS, 100, 130);
    bytes.items[100] ^= 1;
    struct profile *profile = profile_create();
    free(load(profile, bytes.items, bytes.count));
    struct losses losses = {profile, 0};
    profile_each_saved_sample(profile, find_loss, &losses);
    assert_int_equal(profile_counts(profile).samples, 130 * TICKS_PER_ROUND);
    assert_in_range(losses.last_ns, NS_PER_S, 60 * NS_PER_S);
    profile_destroy(profile);
    VEC_FREE(&bytes);
}

static void a_newer_version_is_refused_by_name(void **state)
{
    (void)state;
    uint32_t header[4] = {[2] = htole32(7)};
    memcpy(header, "\211TPROF\r\n", sizeof header[0] * 2);
    header[3] = htole32(XXH32(header, sizeof header[0] * 3, 0));
    assert_int_equal(samples_despite("version 7", header, sizeof header), 0);
}

static void a_recording_that_inflates_too_far_is_refused(void **state)
{
    (void)state;
    struct file file = new_file("", 0);
    struct block_writer writer = {.stream = fopen(file.path, "w")};
    byte_list zeros = {0};
    VEC_RESIZE(&zeros, BLOCK_MAX_SIZE / 2);
    block_write_file_header(&writer);
    for (int i = 0; i < 5; i++)
        block_add_record(&writer, RECORD_FORGET_STACKS, &zeros);
    fclose(writer.stream);
    byte_list bytes = close_file(&file);
    samples_despite("inflates past", bytes.items, bytes.count);
    block_writer_deinit(&writer);
    VEC_FREE(&zeros);
    VEC_FREE(&bytes);
}

static void assert_merges(const byte_list *first, int64_t later_ms, uint64_t watched_ms, uint32_t runs)
{
    byte_list second = example_bytes(&everything, STARTED_NS + (uint64_t)later_ms * NS_PER_MS, 200, ROUNDS);
    struct profile *profile = loaded(first);
    assert_null(load(profile, second.items, second.count));
    struct profile_counts counts = profile_counts(profile);
    assert_int_equal(profile_facts(profile)->watched_ns, watched_ms * NS_PER_MS);
    assert_int_equal(profile_facts(profile)->runs, runs);
    assert_int_equal(counts.samples, 2 * ROUNDS * TICKS_PER_ROUND);
    assert_int_equal(counts.threads, 4);
    assert_int_equal(counts.frames, FRAMES);
    assert_int_equal(profile_call_count(profile, 0)->calls, 4000);
    assert_int_equal(profile_path(profile, 0)->count, 80);
    profile_destroy(profile);
    VEC_FREE(&second);
}

static void runs_that_overlapped_lie_side_by_side_and_others_follow(void **state)
{
    assert_merges(*state, 300, 2300, 1);
    assert_merges(*state, -1500, 2000, 1);
    assert_merges(*state, 2001, 4000, 2);
    assert_merges(*state, -2001, 4000, 2);
}

static void recordings_may_be_joined_end_to_end(void **state)
{
    const byte_list *first = *state;
    byte_list second = example_bytes(&everything, 2 * STARTED_NS, 200, ROUNDS), both = {0};
    VEC_APPEND(&both, first->items, first->count);
    VEC_APPEND(&both, second.items, second.count);
    struct profile *profile = loaded(&both);
    assert_int_equal(profile_counts(profile).threads, 4);
    assert_int_equal(profile_facts(profile)->watched_ns, 4 * NS_PER_S);
    profile_destroy(profile);

    both.count = first->count - 5;
    VEC_APPEND(&both, second.items, second.count);
    assert_int_equal(samples_despite("damaged", both.items, both.count), 2 * ROUNDS * TICKS_PER_ROUND);
    VEC_FREE(&second);
    VEC_FREE(&both);
}

static void one_address_without_a_build_id_may_be_two_functions(void **state)
{
    (void)state;
    static const char *const names[] = {"first", "second", "first"};
    struct profile *merged = profile_create();
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct profile *run = profile_create();
        profile_put_module(run, &(struct profile_module){.path = "[jit]"});
        profile_put_thread(run, &(struct profile_thread){.tid = 1});
        frame_id frame = profile_put_frame(run, &(struct profile_frame){.address = 0x1000}, NULL);
        profile_name_frame(run, frame, &(struct location){names[i], "", "", 0, 0}, 1);
        profile_add_sample(run, &(struct sample){.weight_ns = 1, .count = 1, .frames = &frame, .depth = 1});
        struct file file = new_file("", 0);
        assert_null(recording_save(run, file.path, &everything));
        byte_list bytes = close_file(&file);
        assert_null(load(merged, bytes.items, bytes.count));
        VEC_FREE(&bytes);
        profile_destroy(run);
    }
    assert_int_equal(profile_counts(merged).frames, 2);
    for (frame_id id = 0; id < 2; id++) {
        struct location chain[MAX_INLINE_DEPTH];
        profile_frame_chain(merged, id, chain);
        assert_string_equal(chain[0].function, names[id]);
    }
    profile_destroy(merged);
}

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

static size_t heap_size(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

/* Nearly every stack is new, as in a compiler: kept, their tree would take 30 MB. */
static void memory_stays_flat(void **state)
{
    (void)state;
    struct example example = begin_example(&everything, STARTED_NS, 100);
    size_t before = heap_size();
    frame_id frames[100];
    for (int i = 1; i <= 12000; i++) {
        for (size_t level = 0; level < ARRAY_SIZE(frames); level++)
            frames[level] = (frame_id)random_below(&example.random, FRAMES);
        recorder_add_sample(
            example.recorder,
            &(struct sample){.weight_ns = 1, .count = 1, .frames = frames, .depth = ARRAY_SIZE(frames)});
        if (i % 500 == 0)
            assert_null(recorder_flush(example.recorder));
        assert_true(i % 100 || heap_size() < before + (12 << 20));
    }
    byte_list bytes = finish_example(&example, 0);
    struct profile *profile = loaded(&bytes);
    assert_int_equal(profile_counts(profile).samples, 12000);
    profile_destroy(profile);
    profile_destroy(example.profile);
    VEC_FREE(&bytes);
}

static int record_example(void **state)
{
    static byte_list bytes;
    bytes = example_bytes(&everything, STARTED_NS, 100, ROUNDS);
    *state = &bytes;
    return 0;
}

static int free_example(void **state)
{
    VEC_FREE((byte_list *)*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_comes_back),
        cmocka_unit_test(a_loaded_profile_can_be_saved_again),
        cmocka_unit_test(version_1_is_still_read),
        cmocka_unit_test(a_stream_may_arrive_byte_by_byte),
        cmocka_unit_test(values_and_sources_are_written_only_on_request),
        cmocka_unit_test(every_cut_is_noticed_and_keeps_what_came_before),
        cmocka_unit_test(every_flipped_byte_is_noticed_and_costs_one_block),
        cmocka_unit_test(every_missing_block_is_noticed),
        cmocka_unit_test(lost_tables_are_marked_and_come_back_within_a_minute),
        cmocka_unit_test(a_newer_version_is_refused_by_name),
        cmocka_unit_test(a_recording_that_inflates_too_far_is_refused),
        cmocka_unit_test(runs_that_overlapped_lie_side_by_side_and_others_follow),
        cmocka_unit_test(recordings_may_be_joined_end_to_end),
        cmocka_unit_test(one_address_without_a_build_id_may_be_two_functions),
        cmocka_unit_test(memory_stays_flat),
    };
    return cmocka_run_group_tests(tests, record_example, free_example);
}

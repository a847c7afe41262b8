/* libFuzzer targets for the parsers of outside bytes. WEIR_FUZZ names the one to run, in a folder
 * that t/fuzz/run has prepared. Any input may be refused; none may crash, leak or hang. */
#include "conf/cab.h"
#include "pipeline/ims/element.h"
#include "pipeline/lane.h"
#include "pipeline/receiver/retained.h"
#include "pipeline/script/script.h"
#include "server/agent/control.h"
#include "server/commands.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define RECORD_BYTES_MAX (64 * KIB)
#define ROWS_MAX 6U

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An engine with all that it takes to run a block. */
struct bench {
    struct bundle bundle;
    const struct engine_conf *conf;
    struct script *script;
    struct runner *runner;
    struct script_job job;
};

static bool bench_open(struct bench *b, const struct shorthand *flags)
{
    struct error err;

    b->bundle.quiet = true;
    if ((b->conf = shorthand_engine(flags, &b->bundle, &err)) == NULL ||
        (b->script = script_compile(b->conf, &err)) == NULL)
        return false;
    b->runner = runner_create(b->script);
    b->job.versions = ARENA_ARRAY(&b->bundle.arena, uint64_t, b->conf->dbd_count);
    b->job.outputs = ARENA_ARRAY(&b->bundle.arena, struct output, b->conf->target_count);
    b->job.tallies = ARENA_ARRAY(&b->bundle.arena, struct tally, b->conf->description_count + 1);
    return true;
}

static void bench_close(struct bench *b)
{
    for (size_t i = 0; b->job.outputs != NULL && i < b->conf->target_count; i++)
        output_free(&b->job.outputs[i]);
    runner_free(b->runner);
    script_free(b->script);
    bundle_free(&b->bundle);
}

static void bench_run(struct bench *b, const struct block *block)
{
    struct error err;

    b->job.block = block;
    (void)!runner_run(b->runner, &b->job, &err);
}

static void assert_json_lines(const struct output *out)
{
    for (size_t i = 0; i < out->messages.count; i++) {
        const struct span line = output_values(out, i, 1);
        const size_t flags = JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES;
        json_t *const value = json_loadb((const char *)line.data, line.size, flags, NULL);

        ASSERT(value != NULL);
        json_decref(value);
    }
}

/* The input as a file, which lasts until the next call. */
static const char *as_file(struct span input)
{
    static char *path;
    static int fd;

    if (path == NULL) {
        fd = memfd_create("input", 0);
        path = memory_printf("/proc/self/fd/%d", fd);
    }
    ASSERT(ftruncate(fd, 0) == 0 && pwrite(fd, input.data, input.size, 0) == (ssize_t)input.size);
    return path;
}

static void drain(struct stream_reader *reader, struct bench *b)
{
    static struct bell bell;
    enum stream_result result = STREAM_EMPTY;
    struct error err;

    stream_attend(reader, &bell);
    while (result != STREAM_ENDED) {
        const uint32_t seen = bell_listen(&bell);
        struct lease *lease;

        result = stream_read(reader, &lease, &err);
        if (result == STREAM_EMPTY)
            bell_wait(&bell, seen, NO_DEADLINE);
        if (result != STREAM_BLOCK)
            continue;

        const uint64_t next = lease->number + 1;
        bench_run(b, lease->block);
        assert_json_lines(&b->job.outputs[0]);
        stream_return(reader, lease);
        stream_keep_from(reader, next);
    }
}

/* Logs and unloads differ only in their seeds. */
static void fuzz_capture(struct span input)
{
    static struct bench bank;
    const char *const path = as_file(input);
    const struct source_conf source = {.name = {"IMS"}, .paths = &path, .path_count = 1};
    struct stream_reader *reader;
    struct lane lane;
    struct error err;

    ASSERT(bank.conf != NULL || bench_open(&bank, &(struct shorthand){.script = "bank.sqd"}));
    memset(bank.job.versions, 0, bank.conf->dbd_count * sizeof *bank.job.versions);

    const struct capture_conf conf = {.sources = &source,
                                      .source_count = 1,
                                      .dbds = bank.conf->dbds,
                                      .dbd_count = bank.conf->dbd_count,
                                      .memory_bytes = 64 * KIB,
                                      .spill_folder = "."};
    if (!lane_open(&lane, &conf, &(struct stream_conf){64 * KIB, 80, 50}, &reader, 1, &err))
        return;
    drain(reader, &bank);
    lane_close(&lane);
}

/* Checksums would turn nearly every change away. So an input that is not a receiver already is
 * taken for a block, and stored as a receiver's only one. */
static void fuzz_receiver(struct span input)
{
    if (input.size <= sizeof(struct block) || retained_has_magic(as_file(input))) {
        fuzz_capture(input);
        return;
    }

    static struct frame_codec codec;
    struct block *const block = block_create(input.size - sizeof *block);
    struct buffer receiver = {0};

    memcpy(block, input.data, input.size);
    block->size_bytes = block->capacity_bytes = (uint32_t)(input.size - sizeof *block);
    frame_compress(&codec, block);
    retained_add_head(&receiver, 1, &(struct position){0});
    retained_add_label(&receiver, block, codec.frame.size);
    buffer_add(&receiver, buffer_span(&codec.frame));
    fuzz_capture(buffer_span(&receiver));
    buffer_free(&receiver);
    free(block);
}

static void fuzz_inspect(struct span input)
{
    const char *const words[] = {input.size % 2 == 0 ? "--dump" : "--report", as_file(input)};
    void *const settings = memory_zeroed(1, inspect_command.settings_bytes);
    struct arguments arguments = {0};
    struct error err;

    options_preset(inspect_command.options, settings);
    ASSERT(options_parse(inspect_command.options, settings, words, 2, &arguments, &err));
    (void)inspect_command.run(settings, &arguments, &err);
    options_free(inspect_command.options, settings, &arguments);
    free(settings);
}

static void fuzz_runs(struct span input)
{
    uint8_t *const room = memory_resize(NULL, EXPAND_ROOM_BYTES, 1);
    uint8_t *const runs = memory_zeroed(input.size + RECORD_SLACK_BYTES, 1);
    size_t size;

    memcpy(runs, input.data, input.size);
    ASSERT(!expand_runs(span_of(runs, input.size), room, &size) || size <= ELEMENT_EXPANDED_MAX);
    free(runs);
    free(room);
}

/* The input is the file "input". Only the prepared folder's descriptions exist beside it. */
static bool compile(struct bench *b, struct span input, const struct shorthand *flags)
{
    static const char *const others[] = {"bank.dbd", "card.cpy", "account.cpy"};
    struct span bytes;
    struct error err;

    for (size_t i = 0; i < COUNT_OF(others); i++)
        ASSERT(bundle_bytes(&b->bundle, others[i], &bytes, &err));
    bundle_add(&b->bundle, "input", input);
    b->bundle.sealed = true;
    return bench_open(b, flags);
}

static void compile_and_close(struct span input, const struct shorthand *flags)
{
    struct bench b = {0};

    (void)compile(&b, input, flags);
    bench_close(&b);
}

static word_list the_input(void)
{
    static const char *name = "input";

    return (word_list){&name, 1, 1};
}

static void fuzz_copybook(struct span input)
{
    compile_and_close(input, &(struct shorthand){.copybooks = the_input(), .source_ccsid = 37});
}

static void fuzz_dbd(struct span input)
{
    compile_and_close(input, &(struct shorthand){.dbds = the_input(), .source_ccsid = 37});
}

static void fuzz_script(struct span input)
{
    compile_and_close(input, &(struct shorthand){.script = "input"});
}

/* A block with rows of a flat extract: the pattern, repeated through all of them. They are so many
 * that they are formatted together. */
static struct block *block_of_rows(struct span pattern, uint32_t record_bytes)
{
    const uint32_t change_bytes =
        ROUND_UP((uint32_t)sizeof(struct change) + record_bytes, ENTRY_ALIGNMENT);
    const uint32_t unit_bytes = (uint32_t)sizeof(struct unit) + change_bytes;
    const uint32_t count = MIN(ROWS_MAX, (uint32_t)RECORD_BYTES_MAX / unit_bytes + 1);
    struct block *const block = block_create((size_t)count * unit_bytes);

    block->size_bytes = count * unit_bytes;
    block->change_count = count;
    for (size_t row = 0; row < count; row++) {
        struct unit *const unit = memset(block->entries + row * unit_bytes, 0, unit_bytes);
        struct change *const change = (void *)(unit + 1);

        *unit = (struct unit){.first = {.lsn = row + 1, .index = 1},
                              .size_bytes = unit_bytes,
                              .change_count = 1,
                              .flags = UNIT_ROWS};
        *change = (struct change){
            .size_bytes = change_bytes, .flags = CHANGE_HAS_AFTER, .after_bytes = record_bytes};
        for (size_t i = 0; i < record_bytes; i++)
            ((uint8_t *)(change + 1))[i] = pattern.data[(row * record_bytes + i) % pattern.size];
    }
    return block;
}

/* A copybook, a NUL, and the bytes of records: every kernel must give the same, valid JSON. */
static void fuzz_values(struct span input)
{
    static const char *const kernels[] = {"portable", "avx2", "avx512"};
    const uint8_t *const nul = input.size > 0 ? memchr(input.data, '\0', input.size) : NULL;
    struct buffer expected = {0};

    if (nul == NULL || nul + 1 == input.data + input.size)
        return;
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        const struct span copybook = span_of(input.data, (size_t)(nul - input.data));
        const struct shorthand flags = {.copybooks = the_input(),
                                        .ccsid = input.size % 2 == 0 ? 1140 : 939};
        struct bench b = {0};

        setenv("WEIR_KERNEL", kernels[i], true);
        if (compile(&b, copybook, &flags) &&
            b.conf->descriptions[0].layout->size_bytes <= RECORD_BYTES_MAX) {
            struct block *const block = block_of_rows(span_from(input, copybook.size + 1),
                                                      b.conf->descriptions[0].layout->size_bytes);

            bench_run(&b, block);
            assert_json_lines(&b.job.outputs[0]);
            if (i == 0)
                buffer_add(&expected, buffer_span(&b.job.outputs[0].values));
            ASSERT(span_equal(buffer_span(&expected), buffer_span(&b.job.outputs[0].values)));
            free(block);
        }
        bench_close(&b);
    }
    buffer_free(&expected);
}

static void fuzz_cab(struct span input)
{
    struct site site = {.given_path = "input", .name = memory_text(as_file(input))};
    struct error err;

    (void)!(site_read(&site, NULL, &err) && site_interpret(&site, &err));
    site_close(&site);
}

static void fuzz_control(struct span input)
{
    struct site site = {.given_path = "input"};
    struct request request;
    struct error err;
    int ends[2];

    cab_add(&site.cab, &site.cab.engines, "files");
    cab_add(&site.cab, &site.cab.sources, "IMS1");
    ASSERT(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
    (void)send(ends[0], input.data, input.size, 0);
    if (!control_receive(ends[1], &site, &request, &err))
        control_reply(ends[1], NULL, &err);
    close(ends[0]);
    close(ends[1]);
    site_close(&site);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *name;
        void (*run)(struct span input);
    } targets[] = {
        {"log", fuzz_capture},       {"unload", fuzz_capture},  {"receiver", fuzz_receiver},
        {"inspect", fuzz_inspect},   {"runs", fuzz_runs},       {"dbd", fuzz_dbd},
        {"copybook", fuzz_copybook}, {"script", fuzz_script},   {"values", fuzz_values},
        {"cab", fuzz_cab},           {"control", fuzz_control},
    };
    const char *const name = getenv("WEIR_FUZZ");
    size_t i = 0;

    while (name != NULL && i < COUNT_OF(targets) && strcmp(targets[i].name, name) != 0)
        i++;
    ASSERT(name != NULL && i < COUNT_OF(targets));
    targets[i].run(span_of(data, size));
    return 0;
}

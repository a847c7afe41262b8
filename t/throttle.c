/* When a logstream holds capture, and when it offloads. One thread plays both engines, so which of
 * them is ahead does not depend on the machine. */
#include "pipeline/stream/stream.h"
#include "ring/thread.h"
#include "t/lib/unit.h"

#include <stdlib.h>
#include <unistd.h>

#define STREAM_BYTES (256 * KIB)
#define BLOCK_COUNT 200 /* Six times what the stream holds. */
#define POLL_MICROS 100

struct scene {
    char folder[sizeof "/tmp/weir-test-XXXXXX"];
    struct stream *stream;
    struct stream_reader *readers[2];
    struct bell bell;
    struct thread capture;
};

static void capture_all(void *context)
{
    struct stream *const s = context;

    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        struct block *const b = stream_new_block(s, 0);

        b->size_bytes = b->capacity_bytes;
        memset(b->entries, (int)i, b->size_bytes);
        if (!stream_append(s, b))
            return;
    }
}

static void begin(struct scene *scene)
{
    struct error err;

    *scene = (struct scene){.folder = "/tmp/weir-test-XXXXXX"};
    assert_non_null(mkdtemp(scene->folder));
    scene->stream = stream_create(
        &(struct stream_conf){STREAM_BYTES, 80, 50, .offload_folder = scene->folder}, &err);
    assert_non_null(scene->stream);
    for (size_t i = 0; i < COUNT_OF(scene->readers); i++) {
        scene->readers[i] = stream_subscribe(scene->stream);
        stream_attend(scene->readers[i], &scene->bell);
    }
    assert_true(thread_start(&scene->capture, "capture", capture_all, scene->stream, &err));
}

static struct stream_status end(struct scene *scene)
{
    struct stream_status status;

    thread_join(&scene->capture);
    stream_status(scene->stream, &status);
    stream_destroy(scene->stream);
    assert_int_equal(rmdir(scene->folder), 0);
    return status;
}

static void let_capture_get_ahead(struct stream *s)
{
    struct stream_status status;

    for (stream_status(s, &status); !status.holds_capture && status.block_count < BLOCK_COUNT;
         stream_status(s, &status))
        usleep(POLL_MICROS);
}

static void take_block(struct stream_reader *r, size_t number)
{
    struct lease *lease;
    struct error err;
    enum stream_result result;

    while ((result = stream_read(r, &lease, &err)) == STREAM_EMPTY)
        usleep(POLL_MICROS);
    assert_int_equal(result, STREAM_BLOCK);
    assert_int_equal(lease->block->entries[lease->block->size_bytes - 1], number);
    stream_return(r, lease);
    stream_keep_from(r, number + 1);
}

UNIT_TEST(readers_that_are_equally_slow_hold_capture_and_nothing_is_offloaded)
{
    struct scene scene;

    begin(&scene);
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        let_capture_get_ahead(scene.stream);
        take_block(scene.readers[0], i);
        take_block(scene.readers[1], i);
    }

    const struct stream_status status = end(&scene);
    assert_int_equal(status.offloaded_bytes, 0);
    assert_in_range(status.peak_bytes, STREAM_BYTES * 70 / 100, STREAM_BYTES * 80 / 100);
}

UNIT_TEST(a_running_reader_that_stalls_is_offloaded_and_the_other_goes_on)
{
    struct scene scene;

    begin(&scene);
    for (size_t r = 0; r < COUNT_OF(scene.readers); r++)
        for (size_t i = 0; i < BLOCK_COUNT; i++)
            take_block(scene.readers[r], i);

    const struct stream_status status = end(&scene);
    assert_true(status.offloaded_bytes > 4 * STREAM_BYTES);
    assert_true(status.peak_bytes <= STREAM_BYTES * 80 / 100);
}

UNIT_MAIN(cmocka_unit_test(readers_that_are_equally_slow_hold_capture_and_nothing_is_offloaded),
          cmocka_unit_test(a_running_reader_that_stalls_is_offloaded_and_the_other_goes_on))

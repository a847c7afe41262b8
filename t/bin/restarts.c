/* restarts - captures logs with tiny blocks and a tiny budget, and prints each change's position
 * and key. Then it captures again from the restart point of every block, and fails on any
 * difference.
 *
 *     restarts [follow] [filtered] [batch] [skip-partial] -- FOLDER...
 *
 * Each restart is made three ways: with all the logs, without those that are releasable, and only
 * as far as a later block's restart point.
 */
#include "pipeline/capture/capture.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

struct delivery {
    struct position position;
    uint64_t digest;
};

struct run {
    LIST(struct delivery) changes;
    LIST(struct restart) restarts;
    uint64_t spilled_bytes;
    uint64_t split_blocks;
};

static _Noreturn void fail(const char *what, const struct capture_conf *conf)
{
    fprintf(stderr, "%s, starting from %s\n", what,
            conf->start != NULL ? position_text(&conf->start->released).text : "the oldest log");
    exit(EXIT_FAILURE);
}

static void check(bool ok, const struct error *err, const struct capture_conf *conf)
{
    if (ok)
        return;
    report_error(err);
    fail("capture failed", conf);
}

static void take_block(struct run *run, const struct block *b, bool prints)
{
    for (const struct unit *u = block_first_unit(b); u != block_end(b); u = unit_next(u)) {
        const struct change *c = unit_first_change(u);

        for (uint32_t i = 0; i < u->change_count && !(u->flags & UNIT_PREVIEW); i++) {
            const struct position position = unit_position(u, u->first.index + i);

            *LIST_ADD(&run->changes) = (struct delivery){position, XXH3_64bits(c, c->size_bytes)};
            if (prints)
                printf("%s %s\n", position_text(&position).text, text_hex(change_key(c)).text);
            c = change_next(c);
        }
    }
    *LIST_ADD(&run->restarts) = b->restart;
    run->split_blocks += b->ends_inside_unit;
}

static struct run capture_all(struct capture_conf conf, bool prints)
{
    struct error err;
    struct bell bell = {0};
    struct stream *const stream = stream_create(&(struct stream_conf){64 * KIB, 80, 50}, &err);
    struct stream_reader *const reader = stream_subscribe(stream);
    struct capture_status *const status = NEW(struct capture_status);
    struct run run = {0};

    conf.events = &bell;
    stream_attend(reader, &bell);

    struct capture *const capture = capture_start(&conf, stream, &err);
    check(capture != NULL, &err, &conf);
    for (bool over = false; !over;) {
        const uint32_t seen = bell_listen(&bell);
        struct lease *lease;

        capture_status(capture, status);
        over = status->ended || (status->idle && conf.end == NULL);
        while (stream_read(reader, &lease, &err) == STREAM_BLOCK) {
            const uint64_t next = lease->number + 1;

            take_block(&run, lease->block, prints);
            stream_return(reader, lease);
            stream_keep_from(reader, next);
        }
        if (!over)
            bell_wait(&bell, seen, NO_DEADLINE);
    }
    check(status->error.kind == ERROR_NONE, &status->error, &conf);
    for (size_t i = 0; i < conf.source_count; i++)
        run.spilled_bytes += status->sources[i].spilled_bytes;
    stream_close(stream);
    capture_destroy(capture);
    stream_destroy(stream);
    free(status);
    return run;
}

static void free_run(struct run *run)
{
    free(run->changes.items);
    free(run->restarts.items);
}

/* How many changes lie in whole units up to the position. */
static size_t count_whole(const struct run *all, const struct position *released)
{
    size_t count = 0;

    while (count < all->changes.count &&
           position_compare(&all->changes.items[count].position, released) <= 0)
        count++;
    while (count < all->changes.count && all->changes.items[count].position.index > 1)
        count--;
    return count;
}

static void check_restart(const struct run *all, const struct capture_conf *conf)
{
    const size_t first = count_whole(all, &conf->start->released);
    const size_t end =
        conf->end != NULL ? count_whole(all, &conf->end->released) : all->changes.count;
    struct run again = capture_all(*conf, false);

    if (again.changes.count != end - first)
        fail("the number of changes differs", conf);
    for (size_t i = first; i < end && i < all->changes.count; i++)
        if (memcmp(&again.changes.items[i - first], &all->changes.items[i],
                   sizeof(struct delivery)) != 0)
            fail("the changes differ", conf);
    free_run(&again);
}

/* Lists the source's files, but for those that the restart point does not need. */
static size_t list_needed(const struct source_conf *source, const struct capture_conf *conf,
                          path_list *needed)
{
    path_list releasable = {0};
    path_list names = {0};
    struct error err;

    check(capture_releasable(source, conf->framing, restart_member(conf->start, &source->name),
                             &releasable, &err) &&
              folder_list(source->paths[0], &names, &err),
          &err, conf);
    for (size_t i = 0; i < names.count; i++) {
        bool is_needed = true;

        for (size_t n = 0; n < releasable.count; n++)
            is_needed &= strcmp(path_base(releasable.items[n]), names.items[i]) != 0;
        if (is_needed)
            *LIST_ADD(needed) = path_join(source->paths[0], names.items[i]);
    }

    const size_t count = releasable.count;
    path_list_free(&releasable);
    path_list_free(&names);
    return count;
}

static size_t check_without_releasable(const struct run *all, struct capture_conf conf)
{
    struct source_conf sources[MEMBERS_MAX];
    path_list needed[MEMBERS_MAX] = {0};
    size_t released_count = 0;

    for (size_t i = 0; i < conf.source_count; i++) {
        released_count += list_needed(&conf.sources[i], &conf, &needed[i]);
        sources[i] = conf.sources[i];
        sources[i].paths = (const char *const *)needed[i].items;
        sources[i].path_count = needed[i].count;
    }
    conf.sources = sources;
    check_restart(all, &conf);
    for (size_t i = 0; i < conf.source_count; i++)
        path_list_free(&needed[i]);
    return released_count;
}

int main(int count, char **words)
{
    struct source_conf sources[MEMBERS_MAX];
    struct source_conf source = {.path_count = 1};
    struct capture_conf conf = {.sources = sources, .memory_bytes = 16 * KIB, .spill_folder = "."};
    size_t released_count = 0;
    int at = 1;

    for (; at < count && strcmp(words[at], "--") != 0; at++) {
        conf.follow |= strcmp(words[at], "follow") == 0;
        source.filtered |= strcmp(words[at], "filtered") == 0;
        source.batch |= strcmp(words[at], "batch") == 0;
        source.skip_partial |= strcmp(words[at], "skip-partial") == 0;
    }
    while (++at < count && conf.source_count < MEMBERS_MAX &&
           member_name_parse(span_of_text(words[at]), &source.name)) {
        source.paths = (const char *const *)&words[at];
        sources[conf.source_count++] = source;
    }

    struct run all = capture_all(conf, true);
    for (size_t i = 0; i < all.restarts.count; i++) {
        conf.start = &all.restarts.items[i];
        conf.end = NULL;
        check_restart(&all, &conf);
        released_count = check_without_releasable(&all, conf);
        conf.end = &all.restarts.items[i + i * i % (all.restarts.count - i)];
        check_restart(&all, &conf);
    }
    printf("%zu blocks %ju split %ju spilled %zu releasable\n", all.restarts.count,
           (uintmax_t)all.split_blocks, (uintmax_t)all.spilled_bytes, released_count);
    free_run(&all);
    return EXIT_SUCCESS;
}

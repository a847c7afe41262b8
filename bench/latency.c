/* Copies a log to a server's source at a steady rate, and times each piece until the server says
 * that its commits are durable. Prints the delays in microseconds, on one line of standard error.
 *
 *     latency LOG COPY CONTROL_SOCKET CHANGES_PER_UNIT CHANGES_PER_SECOND MILLISECONDS
 */
#include "base/clock.h"
#include "base/file.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define REST_MICROS 250 /* Between pieces, so also how late a checkpoint may be noticed. */
#define LOG_BYTES_MAX (4 * GIB)
#define COMMIT_CODE 0x3730

struct piece {
    uint64_t changes; /* Committed up to its end. */
    int64_t written_micros;
};

struct feeder {
    struct buffer log;
    size_t offset;
    struct file copy;
    struct sockaddr_un control;
    uint64_t unit_changes;
    uint64_t changes;
    LIST(struct piece) pieces;
    size_t timed_count;
};

static uint64_t durable_changes(const struct feeder *f)
{
    static const char request[] = "{\"verb\":\"display\"}";
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    char reply[16 * KIB];
    json_int_t changes = 0;

    ASSERT(connect(fd, (const struct sockaddr *)&f->control, sizeof f->control) == 0);
    ASSERT(send(fd, request, strlen(request), 0) > 0);

    const ssize_t size = recv(fd, reply, sizeof reply, 0);
    json_t *const figures = json_loadb(reply, (size_t)MAX(size, 0), 0, NULL);
    ASSERT(json_unpack(figures, "{s{s[{sI}]}}", "result", "engines", "changes", &changes) == 0);
    json_decref(figures);
    close(fd);
    return (uint64_t)changes;
}

static bool write_piece(struct feeder *f, uint64_t changes_due, struct error *err)
{
    const size_t start = f->offset;
    const uint64_t changes_before = f->changes;

    /* The last unit may be shorter than the others. */
    while (f->changes < changes_due && f->offset + f->log.size / 100 < f->log.size) {
        const uint8_t *const record = f->log.data + f->offset;

        f->changes += load_be16(record + 4) == COMMIT_CODE ? f->unit_changes : 0;
        f->offset += load_be16(record);
    }
    if (f->changes > changes_before)
        *LIST_ADD(&f->pieces) = (struct piece){f->changes, clock_steady_micros()};
    return file_write(&f->copy, start, span_of(f->log.data + start, f->offset - start), err);
}

static bool feed(struct feeder *f, uint64_t rate, int64_t micros, struct error *err)
{
    const int64_t start = clock_steady_micros();

    for (int64_t elapsed = 0; elapsed < micros || f->timed_count < f->pieces.count;) {
        if (!write_piece(f, (uint64_t)MIN(elapsed, micros) * rate / MICROS_PER_SECOND, err))
            return false;
        usleep(REST_MICROS);

        const uint64_t durable = durable_changes(f);
        const int64_t now = clock_steady_micros();
        while (f->timed_count < f->pieces.count &&
               f->pieces.items[f->timed_count].changes <= durable)
            fprintf(stderr, "%" PRId64 " ", now - f->pieces.items[f->timed_count++].written_micros);
        elapsed = now - start;
    }
    fputc('\n', stderr);
    return true;
}

int main(int argc, char **argv)
{
    static struct feeder f = {.control.sun_family = AF_UNIX};
    static char messages[MIB];
    struct error err;
    uint64_t rate;
    uint64_t duration_ms;

    if (argc != 7 || !text_to_number(span_of_text(argv[4]), 10, &f.unit_changes) ||
        !text_to_number(span_of_text(argv[5]), 10, &rate) ||
        !text_to_number(span_of_text(argv[6]), 10, &duration_ms))
        return EXIT_FAILURE;
    setvbuf(stderr, messages, _IOFBF, sizeof messages);
    snprintf(f.control.sun_path, sizeof f.control.sun_path, "%s", argv[3]);
    if (file_load(argv[1], LOG_BYTES_MAX, &f.log, &err) &&
        file_open(&f.copy, argv[2], FILE_CREATE, &err) &&
        feed(&f, rate, (int64_t)duration_ms * MICROS_PER_MS, &err))
        return EXIT_SUCCESS;
    report_error(&err);
    return EXIT_FAILURE;
}

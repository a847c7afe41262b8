/* The queue that writes through io_uring. */
#include "base/io.h"

#include "base/memory.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>

struct uring_queue {
    struct io_queue queue;
    struct io_uring ring;
};

static void uring_submit(struct io_queue *q, struct io_write *write)
{
    struct uring_queue *const uring = (struct uring_queue *)q;
    struct io_uring_sqe *const entry = io_uring_get_sqe(&uring->ring);

    ASSERT(entry != NULL); /* Callers keep no more writes in flight than the depth. */
    io_uring_prep_write(entry, write->fd, write->data, (unsigned)MIN(write->size, GIB),
                        write->offset);
    io_uring_sqe_set_data(entry, write);
    /* An entry that the kernel cannot take now stays queued, and uring_complete() submits it. */
    (void)io_uring_submit(&uring->ring);
}

static struct io_write *uring_complete(struct io_queue *q)
{
    struct uring_queue *const uring = (struct uring_queue *)q;
    struct io_uring_cqe *completion;

    while (io_uring_peek_cqe(&uring->ring, &completion) != 0) {
        const int result = io_uring_submit_and_wait(&uring->ring, 1);

        if (result == -ENOMEM)
            memory_exhausted();
        ASSERT(result >= 0 || result == -EINTR || result == -EAGAIN || result == -EBUSY);
    }

    struct io_write *const write = io_uring_cqe_get_data(completion);
    write->result = completion->res;
    io_uring_cqe_seen(&uring->ring, completion);
    return write;
}

/* liburing maps its rings by bare system calls. So ThreadSanitizer would take a new ring, at the
 * address of one that another thread has closed, for the same memory. */
static void order_mappings(void)
{
#ifdef __SANITIZE_THREAD__
    static _Atomic unsigned count;

    count++;
#endif
}

static void uring_destroy(struct io_queue *q)
{
    struct uring_queue *const uring = (struct uring_queue *)q;

    order_mappings();
    io_uring_queue_exit(&uring->ring);
    free(uring);
}

struct io_queue *io_uring_queue_create(unsigned depth)
{
    struct uring_queue *const uring = NEW(struct uring_queue);

    if (io_uring_queue_init(depth, &uring->ring, 0) != 0) {
        free(uring);
        return NULL;
    }
    order_mappings();
    uring->queue = (struct io_queue){uring_submit, uring_complete, uring_destroy};
    /* This feature came with IORING_OP_WRITE, in Linux 5.6. */
    if ((uring->ring.features & IORING_FEAT_RW_CUR_POS) == 0) {
        uring_destroy(&uring->queue);
        return NULL;
    }
    return &uring->queue;
}

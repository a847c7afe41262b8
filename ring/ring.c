#include "ring/ring.h"

#include "base/memory.h"

#include <ck_pr.h>
#include <stdlib.h>

#if defined(CK_MD_TSO) && (defined(__aarch64__) || defined(__powerpc__) || defined(__riscv))
#error "ck_md.h is another machine's, and would leave out the fences that this one needs"
#endif

/* ThreadSanitizer cannot see the fences in Concurrency Kit's assembly. These say the same in
 * terms that it can, so that a real race on a batch is still caught. */
#ifdef __SANITIZE_THREAD__
#undef ck_pr_load_uint
#undef ck_pr_store_uint
#define ck_pr_load_uint(p) __atomic_load_n((p), __ATOMIC_ACQUIRE)
#define ck_pr_store_uint(p, v) __atomic_store_n((p), (v), __ATOMIC_RELEASE)
#endif

#include <ck_ring.h>

struct ring {
    ck_ring_t counters;
    struct bell *consumer;
    ck_ring_buffer_t slots[];
};

struct ring *ring_create(size_t capacity, struct bell *consumer)
{
    unsigned slot_count = 4;

    while (slot_count <= capacity) /* A power of two, of which one slot stays empty. */
        slot_count *= 2;

    struct ring *const r = memory_zeroed(1, sizeof *r + slot_count * sizeof r->slots[0]);
    ck_ring_init(&r->counters, slot_count);
    r->consumer = consumer;
    return r;
}

void ring_destroy(struct ring *r)
{
    free(r);
}

bool ring_push(struct ring *r, void *batch)
{
    /* The ring's own fence orders only our stores. Our loads from the batch must be over too, since
     * its next owner may change or free it. Pairs with the load fence in the dequeue. */
    ck_pr_fence_release();
    if (!ck_ring_enqueue_spsc(&r->counters, r->slots, batch))
        return false;
    bell_ring(r->consumer);
    return true;
}

void *ring_pop(struct ring *r)
{
    void *batch;

    return ck_ring_dequeue_spsc(&r->counters, r->slots, &batch) ? batch : NULL;
}

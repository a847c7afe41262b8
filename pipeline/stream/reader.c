/* A subscriber's side of the logstream. */
#include "pipeline/stream/throttle.h"

#include <stdlib.h>

struct stream_reader *stream_subscribe(struct stream *s)
{
    struct stream_reader *const r = NEW(struct stream_reader);

    r->stream = s;
    pthread_mutex_lock(&s->lock);
    ASSERT(s->end == 0);
    *LIST_ADD(&s->readers) = r;
    pthread_mutex_unlock(&s->lock);
    return r;
}

void stream_attend(struct stream_reader *r, struct bell *bell)
{
    pthread_mutex_lock(&r->stream->lock);
    r->bell = bell;
    stream_review(r->stream);
    pthread_mutex_unlock(&r->stream->lock);
}

void stream_accompany(struct stream_reader *r, struct bell *bell)
{
    pthread_mutex_lock(&r->stream->lock);
    r->accompanies = true;
    pthread_mutex_unlock(&r->stream->lock);
    stream_attend(r, bell);
}

void stream_leave(struct stream_reader *r)
{
    pthread_mutex_lock(&r->stream->lock);
    r->kept = r->next = UINT64_MAX;
    pthread_mutex_unlock(&r->stream->lock);
    backlog_cursor_free(&r->in_backlog);
    stream_attend(r, NULL);
}

/* Called without the lock. The block cannot go meanwhile, because this reader keeps it. */
static struct lease *read_offloaded(struct stream_reader *r, uint64_t number, struct error *err)
{
    struct block *const b = backlog_read(r->stream->backlog, &r->in_backlog, number, err);

    if (b == NULL)
        return NULL;

    struct lease *const lease = NEW(struct lease);
    *lease = (struct lease){.block = b, .number = number, .holders = 1};
    return lease;
}

enum stream_result stream_read(struct stream_reader *r, struct lease **lease, struct error *err)
{
    struct stream *const s = r->stream;
    enum stream_result result = STREAM_BLOCK;

    *lease = NULL;
    pthread_mutex_lock(&s->lock);
    const uint64_t number = r->next;
    if (number == s->end) {
        result = s->ended ? STREAM_ENDED : STREAM_EMPTY;
    } else {
        if (number >= s->first) {
            *lease = stream_slot(s, number)->lease;
            (*lease)->holders++;
        }
        r->next++;
        stream_review(s);
    }
    pthread_mutex_unlock(&s->lock);

    if (result != STREAM_BLOCK || *lease != NULL) {
        backlog_cursor_free(&r->in_backlog); /* An open file would keep its space in use. */
        return result;
    }
    *lease = read_offloaded(r, number, err);
    return *lease != NULL ? STREAM_BLOCK : STREAM_FAILED;
}

void stream_return(struct stream_reader *r, struct lease *lease)
{
    pthread_mutex_lock(&r->stream->lock);
    stream_unhold(r->stream, lease);
    pthread_mutex_unlock(&r->stream->lock);
}

void stream_keep_from(struct stream_reader *r, uint64_t number)
{
    pthread_mutex_lock(&r->stream->lock);
    ASSERT(r->kept <= number && number <= r->next);
    r->kept = number;
    stream_review(r->stream);
    pthread_mutex_unlock(&r->stream->lock);
}

bool stream_needs_release(struct stream_reader *r, uint64_t number)
{
    struct stream *const s = r->stream;

    pthread_mutex_lock(&s->lock);
    const bool needed =
        s->pressed && stream_bytes_from(s, number) <= throttle_relief_bytes(s) &&
        (stream_bytes_from(s, r->kept) > throttle_relief_bytes(s) || number == s->end);
    pthread_mutex_unlock(&s->lock);
    return needed && number > r->kept;
}

uint64_t stream_rewind(struct stream_reader *r)
{
    pthread_mutex_lock(&r->stream->lock);
    r->next = r->kept;
    pthread_mutex_unlock(&r->stream->lock);
    return r->kept;
}

#include "pipeline/receiver/squeezer.h"

#define COMPRESSION_LEVEL 1
/* With none the bytes differ, and with one libzstd spins while that one is between jobs. */
#define WORKERS_MIN 2U
#define JOB_BYTES MIB /* Each worker holds about two. */

void squeezer_free(struct squeezer *s)
{
    ZSTD_freeCCtx(s->context);
    buffer_free(&s->room);
}

static bool squeeze(struct squeezer *s, struct writer *to, struct span bytes,
                    ZSTD_EndDirective directive, struct error *err)
{
    ZSTD_inBuffer in = {bytes.data, bytes.size, 0};
    size_t unflushed;

    if (s->context == NULL) {
        if ((s->context = ZSTD_createCCtx()) == NULL)
            memory_exhausted();
        ZSTD_CCtx_setParameter(s->context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(s->context, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setParameter(s->context, ZSTD_c_nbWorkers,
                               (int)MAX(s->worker_count, WORKERS_MIN));
        ZSTD_CCtx_setParameter(s->context, ZSTD_c_jobSize, (int)JOB_BYTES);
    }
    s->inside_frame = directive != ZSTD_e_end;
    do {
        ZSTD_outBuffer out = {buffer_reserve(&s->room, ZSTD_CStreamOutSize()),
                              ZSTD_CStreamOutSize()};

        unflushed = ZSTD_compressStream2(s->context, &out, &in, directive);
        if (ZSTD_isError(unflushed))
            return error_set(err, ERROR_SYSTEM, NOWHERE,
                             "Raise the limits on memory and tasks, or lower --threads.",
                             "could not get the memory or the threads to compress a receiver");
        if (!writer_append(to, span_of(out.dst, out.pos), err))
            return false;
    } while (s->inside_frame ? in.pos < in.size : unflushed > 0);
    return true;
}

bool squeezer_append(struct squeezer *s, struct writer *to, struct span bytes, struct error *err)
{
    return squeeze(s, to, bytes, ZSTD_e_continue, err);
}

bool squeezer_flush(struct squeezer *s, struct writer *to, struct error *err)
{
    return !s->inside_frame || squeeze(s, to, span_of_text(""), ZSTD_e_end, err);
}

#include "pipeline/target/avro_container.h"

#include "base/avro.h"

#define ZLIB_CONST
#include <xxhash.h>
#include <zlib.h>
#include <zstd.h>

#define BLOCK_PREFIX_BYTES (2 * AVRO_LONG_BYTES_MAX)
#define FASTEST_LEVEL 1
#define RAW_DEFLATE_WINDOW_BITS (-15) /* Negative for no zlib header, as Avro asks. */
#define DEFLATE_MEMORY_LEVEL 8

struct avro_packer {
    bool is_plain;
    enum avro_codec codec;
    ZSTD_CCtx *zstandard;
    z_stream deflater;
    struct buffer block;
};

static const char *const codec_names[] = {[AVRO_CODEC_DEFAULT] = "null",
                                          [AVRO_CODEC_NULL] = "null",
                                          [AVRO_CODEC_DEFLATE] = "deflate",
                                          [AVRO_CODEC_ZSTANDARD] = "zstandard"};

static bool check_framing(const struct target_conf *conf, struct error *err)
{
    if (conf->store->avro_framing == AVRO_CONFLUENT)
        return error_set(err, ERROR_INPUT, conf->store->where,
                         "Leave FORMAT out: a container file holds its own schema.",
                         "FORMAT CONFLUENT is for Kafka, and %s is not there", conf->store->alias);
    if (conf->store->avro_framing == AVRO_PLAIN && conf->settings->avro_codec > AVRO_CODEC_NULL)
        return error_set(err, ERROR_INPUT, conf->store->where, "Leave FORMAT or --avro-codec out.",
                         "FORMAT PLAIN has no blocks to compress");
    return true;
}

struct avro_packer *avro_packer_create(const struct target_conf *conf, struct error *err)
{
    if (!check_framing(conf, err))
        return NULL;

    struct avro_packer *const p = NEW(struct avro_packer);
    p->is_plain = conf->store->avro_framing == AVRO_PLAIN;
    p->codec = conf->settings->avro_codec;
    if (p->codec == AVRO_CODEC_ZSTANDARD)
        p->zstandard = ZSTD_createCCtx();
    if ((p->codec == AVRO_CODEC_ZSTANDARD && p->zstandard == NULL) ||
        (p->codec == AVRO_CODEC_DEFLATE &&
         deflateInit2(&p->deflater, FASTEST_LEVEL, Z_DEFLATED, RAW_DEFLATE_WINDOW_BITS,
                      DEFLATE_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK))
        memory_exhausted();
    return p;
}

void avro_packer_free(struct avro_packer *p)
{
    if (p == NULL)
        return;
    if (p->codec == AVRO_CODEC_DEFLATE)
        deflateEnd(&p->deflater);
    ZSTD_freeCCtx(p->zstandard);
    buffer_free(&p->block);
    free(p);
}

void avro_container_init(struct avro_container *c, struct avro_packer *packer, const char *schema)
{
    const char *const metadata[] = {"avro.schema", schema, "avro.codec",
                                    packer->is_plain ? "" : codec_names[packer->codec]};
    XXH128_canonical_t hash;

    *c = (struct avro_container){packer};
    buffer_add_text(&c->header, AVRO_MAGIC);
    avro_add_long(&c->header, COUNT_OF(metadata) / 2);
    for (size_t i = 0; i < COUNT_OF(metadata); i++)
        avro_add_string(&c->header, span_of_text(metadata[i]));
    avro_add_long(&c->header, 0);

    static_assert(sizeof hash == AVRO_SYNC_BYTES, "the marker is the hash");
    XXH128_canonicalFromHash(&hash, XXH3_128bits(c->header.data, c->header.size));
    memcpy(c->sync, &hash, sizeof c->sync);
    buffer_add(&c->header, span_of(c->sync, sizeof c->sync));
    if (packer->is_plain)
        c->header.size = 0;
    buffer_extend(&c->block, BLOCK_PREFIX_BYTES);
}

void avro_container_free(struct avro_container *c)
{
    buffer_free(&c->header);
    buffer_free(&c->block);
}

static void add_zstandard(struct avro_packer *p, struct span datums)
{
    const size_t room = ZSTD_compressBound(datums.size);
    const size_t size = ZSTD_compressCCtx(p->zstandard, buffer_reserve(&p->block, room), room,
                                          datums.data, datums.size, FASTEST_LEVEL);

    if (ZSTD_isError(size)) /* With that much room, nothing else can fail. */
        memory_exhausted();
    p->block.size += size;
}

static void add_deflated(struct avro_packer *p, struct span datums)
{
    z_stream *const z = &p->deflater;

    ASSERT(datums.size <= INT32_MAX && deflateReset(z) == Z_OK);
    z->next_in = datums.data;
    z->avail_in = (uInt)datums.size;
    z->avail_out = (uInt)deflateBound(z, datums.size);
    z->next_out = buffer_reserve(&p->block, z->avail_out);
    ASSERT(deflate(z, Z_FINISH) == Z_STREAM_END);
    p->block.size += z->total_out;
}

/* Puts the count and size just before the data, and the marker after it. */
static struct span frame(const struct avro_container *c, struct buffer *block)
{
    uint8_t prefix[BLOCK_PREFIX_BYTES];
    const uint8_t *const end = avro_put_long(avro_put_long(prefix, (int64_t)c->datum_count),
                                             (int64_t)(block->size - BLOCK_PREFIX_BYTES));
    const size_t start = BLOCK_PREFIX_BYTES - (size_t)(end - prefix);

    memcpy(block->data + start, prefix, (size_t)(end - prefix));
    buffer_add(block, span_of(c->sync, sizeof c->sync));
    return span_from(buffer_span(block), start);
}

struct span avro_container_seal(struct avro_container *c)
{
    struct avro_packer *const p = c->packer;
    struct span bytes = span_from(buffer_span(&c->block), BLOCK_PREFIX_BYTES);

    if (c->datum_count > 0 && p->codec > AVRO_CODEC_NULL) {
        p->block.size = 0;
        buffer_extend(&p->block, BLOCK_PREFIX_BYTES);
        (p->codec == AVRO_CODEC_DEFLATE ? add_deflated : add_zstandard)(p, bytes);
        bytes = frame(c, &p->block);
    } else if (c->datum_count > 0 && !p->is_plain) {
        bytes = frame(c, &c->block);
    }
    c->block.size = BLOCK_PREFIX_BYTES;
    c->datum_count = 0;
    return bytes;
}

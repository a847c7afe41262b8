/* avro_container.h - the bytes of an Avro object container: a header, then blocks of datums.
 *
 * Threads:   a container and its packer belong to one thread.
 * Invariant: the bytes follow from the schema, the codec, the datums and where blocks were sealed.
 *            The sync marker is a hash of the first two, and so also tells when either changes.
 */
#pragma once

#include "pipeline/target/target.h"

#define AVRO_MAGIC "Obj\x01"
#define AVRO_SYNC_BYTES 16
#define AVRO_BLOCK_BYTES (128 * KIB) /* A block is sealed by the datum that reaches this. */

/* What compresses blocks. One serves any number of containers. */
struct avro_packer;

struct avro_container {
    struct avro_packer *packer;
    struct buffer header; /* Empty for FORMAT PLAIN, which is the datums and nothing else. */
    uint8_t sync[AVRO_SYNC_BYTES];
    struct buffer block; /* Room for its count and size, then its datums. */
    uint64_t datum_count;
};

/* NULL on error: the target must be one that files can hold. */
struct avro_packer *avro_packer_create(const struct target_conf *conf, struct error *err);
void avro_packer_free(struct avro_packer *p); /* Accepts NULL. */

void avro_container_init(struct avro_container *c, struct avro_packer *packer, const char *schema);
void avro_container_free(struct avro_container *c);
/* Ends the block, and returns its bytes: none if it has no datums. They are valid until the next
 * datum is added to, or block sealed in, any container of the same packer. */
struct span avro_container_seal(struct avro_container *c);

static inline void avro_container_add(struct avro_container *c, struct span datum)
{
    buffer_add(&c->block, datum);
    c->datum_count++;
}

/* No less than sealing the block now would give, unless compression makes it longer. */
static inline size_t avro_container_pending_bytes(const struct avro_container *c)
{
    return c->block.size + AVRO_SYNC_BYTES;
}

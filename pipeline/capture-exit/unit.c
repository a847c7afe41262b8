#include "pipeline/capture-exit/unit.h"

#include "pipeline/ims/spool.h"

#include <stdlib.h>

#define PIECE_BYTES 32000    /* With its header and suffix, within RECORD_BYTES_MAX. */
#define KEPT_BYTES (4 * MIB) /* A larger buffer is not kept for the next unit. */
#define COMMIT_TOKEN_AT 32   /* Which makes a commit record just long enough for its checksum. */

struct private_unit *unit_create(struct ims_name exit_name, uint64_t first_number)
{
    struct private_unit *const u = NEW(struct private_unit);

    u->log.out.framing = FRAMING_RDW;
    u->log.dialect = log_dialect(0);
    u->log.dialect.call_header_bytes = SPOOL_PREFIX_BYTES;
    u->log.dialect.commit_token_at = COMMIT_TOKEN_AT;
    u->origin.psb = u->origin.transaction = u->origin.user = exit_name;
    memcpy(u->origin.token, exit_name.bytes, IMS_NAME_BYTES);
    store_be64(u->origin.token + IMS_NAME_BYTES, first_number);
    return u;
}

void unit_destroy(struct private_unit *u)
{
    if (u == NULL)
        return;
    record_writer_close(&u->log.out);
    buffer_free(&u->elements);
    free(u);
}

void unit_add(struct private_unit *u, const struct change_to_log *change,
              const struct capture_exit *exit, uint64_t stck)
{
    struct call_piece piece = {
        .flags = CALL_FIRST_RECORD | (u->log.out.pending.size == 0 ? CALL_FIRST_IN_UNIT : 0),
        .call_stck = stck,
    };

    u->elements.size = 0;
    change_write(change, exit, &u->log.dialect, &u->elements);
    for (struct span rest = buffer_span(&u->elements); rest.size > 0; piece.flags = 0) {
        piece.elements = span_slice(rest, 0, MIN(rest.size, (size_t)PIECE_BYTES));
        rest = span_from(rest, piece.elements.size);
        piece.flags |= rest.size == 0 ? CALL_LAST_RECORD : 0;
        log_write_call(&u->log, &u->origin, &piece);
    }
}

/* The count, if there is none. */
static size_t find_savepoint(const struct private_unit *u, uint32_t token)
{
    size_t at = 0;

    while (at < u->savepoint_count && u->savepoints[at].token != token)
        at++;
    return at;
}

bool unit_set_savepoint(struct private_unit *u, uint32_t token, struct error *err)
{
    const size_t at = find_savepoint(u, token);

    if (at == SAVEPOINTS_MAX)
        return error_set(err, ERROR_USAGE, NOWHERE, "Use a token again, or commit.",
                         "a unit is over the limit of %d savepoints", SAVEPOINTS_MAX);
    u->savepoints[at] = (struct savepoint){token, u->log.out.pending.size};
    u->savepoint_count = at + 1;
    return true;
}

bool unit_roll_back(struct private_unit *u, uint32_t token, struct error *err)
{
    const size_t at = find_savepoint(u, token);

    if (at == u->savepoint_count)
        return error_set(err, ERROR_USAGE, NOWHERE, "Call SETS with that token first.",
                         "ROLS names the token %u, which this unit does not have", token);
    u->log.out.pending.size = u->savepoints[at].size_bytes;
    u->savepoint_count = at + 1;
    return true;
}

const struct buffer *unit_finish(struct private_unit *u)
{
    if (u->log.out.pending.size == 0)
        return NULL;
    log_write_token(&u->log, &u->origin, LOG_COMMIT, COMMIT_FLAGS);
    return &u->log.out.pending;
}

void unit_start_next(struct private_unit *u)
{
    uint8_t *const number = u->origin.token + IMS_NAME_BYTES;

    store_be64(number, load_be64(number) + 1);
    if (u->log.out.pending.capacity > KEPT_BYTES)
        buffer_free(&u->log.out.pending);
    u->log.out.pending.size = 0;
    u->savepoint_count = 0;
}

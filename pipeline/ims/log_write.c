#include "pipeline/ims/log_write.h"

#define BYTES_AFTER_TOKEN 12

/* A record with its codes and suffix filled in. `size` does not count the suffix. */
static uint8_t *add_record(struct log_writer *w, uint8_t code, uint8_t subcode, size_t size)
{
    uint8_t *const record = record_writer_add(&w->out, size + LOG_SUFFIX_BYTES);

    record[LOG_CODE_AT] = code;
    record[LOG_SUBCODE_AT] = subcode;
    store_be64(record + size, w->stck);
    store_be64(record + size + sizeof w->stck, ++w->lsn);
    w->stck += w->tick;
    return record;
}

static uint8_t *add_capture(struct log_writer *w, const struct log_origin *origin,
                            enum log_subcode subcode, uint64_t call_stck, size_t size)
{
    uint8_t *const record = add_record(w, LOG_CAPTURE, (uint8_t)subcode, size);

    store_be16(record + CAPTURE_REGION_AT, origin->region);
    memcpy(record + CAPTURE_TOKEN_AT, origin->token, LOG_TOKEN_BYTES);
    store_be64(record + CAPTURE_STCK_AT, call_stck);
    return record;
}

void log_write_call(struct log_writer *w, const struct log_origin *origin,
                    const struct call_piece *piece)
{
    const struct log_dialect *const d = &w->dialect;
    const struct ims_name inquiry[] = {origin->psb, origin->transaction, origin->user};
    const size_t inquiry_bytes = piece->flags & CALL_FIRST_IN_UNIT ? sizeof inquiry : 0;
    const size_t elements_at = d->call_header_bytes + inquiry_bytes;
    uint8_t *const record = add_capture(w, origin, CAPTURE_CHANGE, piece->call_stck,
                                        elements_at + piece->elements.size);

    static_assert(sizeof inquiry == ASSUMED_INQUIRY_BYTES, "three names");
    record[CALL_FLAGS_AT] = piece->flags | CALL_LONG_LSN | CALL_STCK_AT_END;
    record[CALL_FORMAT_AT] = CALL_FORMAT_V11;
    record[ASSUMED_ALGORITHM_AT] = piece->is_compressed;
    store_be16(record + d->data_offset_at, (uint16_t)(elements_at - d->data_offset_base));
    memcpy(record + ASSUMED_USER_AT, origin->user.bytes, IMS_NAME_BYTES);
    memcpy(record + d->call_header_bytes, inquiry, inquiry_bytes);
    memcpy(record + elements_at, piece->elements.data, piece->elements.size);
}

void log_write_savepoint(struct log_writer *w, const struct log_origin *origin,
                         enum log_subcode subcode, uint32_t savepoint)
{
    uint8_t *const record =
        add_capture(w, origin, subcode, w->stck, CAPTURE_SAVEPOINT_AT + sizeof savepoint);

    store_be32(record + CAPTURE_SAVEPOINT_AT, savepoint);
}

void log_write_job_end(struct log_writer *w, const struct log_origin *origin)
{
    (void)add_capture(w, origin, CAPTURE_JOB_END, w->stck, CAPTURE_PREFIX_BYTES);
}

static size_t token_place(const struct log_dialect *d, enum log_code code)
{
    switch (code) {
    case LOG_COMMIT:
        return d->commit_token_at;
    case LOG_ABORT:
    case LOG_BACKOUT:
        return d->abort_token_at;
    case LOG_FAST_PATH:
        return d->fast_path_token_at;
    default:
        return d->phase_token_at;
    }
}

void log_write_token(struct log_writer *w, const struct log_origin *origin, enum log_code code,
                     uint8_t subcode)
{
    const size_t at = token_place(&w->dialect, code);
    uint8_t *const record =
        add_record(w, (uint8_t)code, subcode, at + LOG_TOKEN_BYTES + BYTES_AFTER_TOKEN);

    store_be16(record + CAPTURE_REGION_AT, origin->region);
    memcpy(record + at, origin->token, LOG_TOKEN_BYTES);
}

void log_write_other(struct log_writer *w, uint8_t code, uint8_t subcode, struct span body)
{
    const size_t body_at = LOG_SUBCODE_AT + 1;

    memcpy(add_record(w, code, subcode, body_at + body.size) + body_at, body.data, body.size);
}

/* log_write.h - writes the records of one IMS log, numbering and timing each. */
#pragma once

#include "base/codepage.h"
#include "pipeline/ims/dialect_write.h"
#include "pipeline/ims/framing_write.h"
#include "pipeline/ims/log_format.h"

/* The caller opens, flushes and switches `out`, and may set the clock at any time. */
struct log_writer {
    struct record_writer out;
    struct log_dialect dialect;
    uint64_t lsn;  /* Of the last record. */
    uint64_t stck; /* Of the next record. */
    uint64_t tick; /* What each record adds to it. */
};

/* The program that a record is written for. */
struct log_origin {
    uint16_t region;
    uint8_t token[LOG_TOKEN_BYTES];
    struct ims_name psb;
    struct ims_name transaction;
    struct ims_name user;
};

/* One X'9904': all or part of the elements of a call. */
struct call_piece {
    uint8_t flags; /* Of enum call_flag: its place in the call, and in the unit. */
    bool is_compressed;
    uint64_t call_stck;
    struct span elements;
};

void log_write_call(struct log_writer *w, const struct log_origin *origin,
                    const struct call_piece *piece);
/* CAPTURE_SETS or CAPTURE_ROLS. */
void log_write_savepoint(struct log_writer *w, const struct log_origin *origin,
                         enum log_subcode subcode, uint32_t savepoint);
void log_write_job_end(struct log_writer *w, const struct log_origin *origin);
/* A sync point record, or any other that holds a recovery token. */
void log_write_token(struct log_writer *w, const struct log_origin *origin, enum log_code code,
                     uint8_t subcode);
/* Any record at all: `body` is what lies between the subcode and the suffix. */
void log_write_other(struct log_writer *w, uint8_t code, uint8_t subcode, struct span body);

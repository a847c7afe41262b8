#include "server/tools/simulate_member.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>

#define NOISE_BYTES (64 * KIB)
#define STCK_MS ((uint64_t)MICROS_PER_MS << STCK_MICRO_SHIFT)
#define RECORD_TICK 331 /* About 80 ns: odd, so that the low bits vary. */
#define TIE_STEP (8 * STCK_MS)
#define SETBACK_MAX (8 * STCK_MS) /* No more than SIMULATE_LEAD_MICROS. */
#define SETBACK_PERCENT 3
#define ACCOUNTING_BYTES 58

/* Roughly what a busy transaction system logs. */
static const struct other_record {
    uint8_t code;
    uint8_t subcode;
    uint16_t bytes_min;
    uint16_t bytes_max;
    enum { NO_TOKEN, OWN_TOKEN, STRANGE_TOKEN } token;
} other_records[] = {
    /* A batch job logs only these. */
    {LOG_DATABASE_UPDATE, 0x50, 120, 700},
    {LOG_DATABASE_UPDATE, 0x52, 120, 400},
    {LOG_DATABASE_UPDATE, 0x50, .token = OWN_TOKEN},
    {LOG_PADDING, 0x03, 10, 200},
#define BATCH_RECORD_KINDS 4
    {0x01, 0xC1, 200, 1200}, /* A message in, one out, and their way through the queues. */
    {0x03, 0x81, 200, 2400},
    {0x35, 0x0C, 90, 150},
    {0x31, 0xA4, 90, 130},
    {0x36, 0x80, 60, 110},
    {0x33, 0x01, 30, 60},
    {0x45, 0x06, 100, 900}, /* Statistics. */
    {0xA7, 0x01, 40, 300},  /* An application's own. */
    /* These decide nothing, though they look as if they might. */
    {LOG_COMMIT, 0x01, .token = OWN_TOKEN},
    {LOG_CHECKPOINT, 0x00, .token = OWN_TOKEN},
    {LOG_COMMIT, COMMIT_FLAGS, .token = STRANGE_TOKEN},
    {LOG_ABORT, ABORT_STARTS, .token = STRANGE_TOKEN},
};

static uint64_t logged_bytes(const struct member *m)
{
    return m->closed_bytes + record_writer_size(&m->log.out);
}

static bool open_next_file(struct member *m, struct error *err)
{
    m->file_count++;
    m->counts->files++;
    if (m->folder == NULL)
        return record_writer_open(&m->log.out, m->conf->to, FILE_OVERWRITE, m->conf->framing, err);

    char *const name = memory_printf("%s.%06ju.slds", m->name.text, (uintmax_t)m->file_count);
    char *const path = path_join(m->folder, name);
    const bool ok = record_writer_open(&m->log.out, path, FILE_CREATE, m->conf->framing, err);

    if (!ok && path_kind(path) != PATH_MISSING)
        error_hint(err, "Logs of two simulations do not mix. Name a folder that holds none.");
    free(name);
    free(path);
    return ok;
}

static bool switch_file(struct member *m, struct error *err)
{
    if (!record_writer_flush(&m->log.out, err))
        return false;
    m->closed_bytes = logged_bytes(m);
    record_writer_close(&m->log.out);
    return open_next_file(m, err);
}

static void log_accounting(struct member *m, uint64_t stck)
{
    uint8_t body[ACCOUNTING_BYTES] = {0};

    memcpy(body + 2, ims_name_from_text(m->name.text).bytes, IMS_NAME_BYTES);
    m->log.stck = stck;
    log_write_other(&m->log, LOG_ACCOUNTING, 0, span_of(body, sizeof body));
}

/* Blanks, zeros and letters in stretches, so that a log compresses about as a real one does. */
static uint8_t *make_noise(struct random *r)
{
    uint8_t *const noise = NEW_ARRAY(uint8_t, NOISE_BYTES);
    uint32_t stretch = 0;

    for (size_t i = 0; i < NOISE_BYTES; i++) {
        stretch = i % 16 == 0 ? random_below(r, 4) : stretch;
        if (stretch > 0)
            noise[i] = stretch == 1 ? EBCDIC_BLANK : (uint8_t)random_between(r, 0xC1, 0xF9);
    }
    return noise;
}

bool member_open(struct member *m, size_t number, struct error *err)
{
    const struct simulate_conf *const conf = m->conf;

    snprintf(m->name.text, sizeof m->name.text, "IMS%zu", number);
    m->start_stck = stck_from_unix_micros(conf->start_micros, 0);
    m->log.tick = conf->clock == CLOCK_TIES ? 0 : RECORD_TICK;
    m->noise = make_noise(m->random);
    if (conf->to_folder)
        m->folder = conf->members > 1 ? path_join(conf->to, m->name.text) : memory_text(conf->to);
    if ((conf->to_folder && !folder_create(m->folder, err)) || !open_next_file(m, err))
        return false;
    log_accounting(m, m->start_stck);
    return true;
}

bool member_finish(struct member *m, uint64_t now, struct error *err)
{
    log_accounting(m, now + STCK_MS);
    m->counts->records += m->log.lsn;
    m->counts->bytes += logged_bytes(m);
    return record_writer_flush(&m->log.out, err);
}

void member_close(struct member *m)
{
    record_writer_close(&m->log.out);
    free(m->folder);
    free(m->noise);
}

void member_begin_turn(struct member *m, uint64_t now)
{
    if (m->conf->clock == CLOCK_TIES)
        m->setback = (now - m->start_stck) % TIE_STEP;
    if (m->conf->clock == CLOCK_STEPS_BACK && random_percent(m->random, SETBACK_PERCENT))
        m->setback = random_below(m->random, SETBACK_MAX);
    m->log.stck = now - m->setback;
}

static bool lacks_other_records(const struct member *m)
{
    return m->other_bytes * 100 < logged_bytes(m) * m->conf->other_percent;
}

void member_log_extra(struct member *m, const struct log_origin *origin, enum log_code code,
                      uint8_t subcode)
{
    const uint64_t before = logged_bytes(m);

    if (m->conf->other_percent == 0)
        return;
    log_write_token(&m->log, origin, code, subcode);
    m->other_bytes += logged_bytes(m) - before;
}

static void log_other(struct member *m, const struct log_origin *origin)
{
    const uint32_t kinds = m->conf->batch ? BATCH_RECORD_KINDS : COUNT_OF(other_records);
    const struct other_record *const kind = &other_records[random_below(m->random, kinds)];

    if (kind->token == NO_TOKEN) {
        const uint32_t size = random_between(m->random, kind->bytes_min, kind->bytes_max);
        const uint32_t at = random_below(m->random, (uint32_t)NOISE_BYTES - size);

        log_write_other(&m->log, kind->code, kind->subcode, span_of(m->noise + at, size));
        return;
    }
    struct log_origin owner = *origin;
    if (kind->token == STRANGE_TOKEN) /* No simulated program has such a schedule number. */
        store_be64(owner.token + IMS_NAME_BYTES, random_next(m->random) | UINT64_C(0xFF) << 56);
    log_write_token(&m->log, &owner, kind->code, kind->subcode);
}

bool member_end_turn(struct member *m, const struct log_origin *origin, uint64_t *now,
                     struct error *err)
{
    while (lacks_other_records(m)) {
        const uint64_t before = logged_bytes(m);

        log_other(m, origin);
        m->other_bytes += logged_bytes(m) - before;
    }
    *now = m->log.stck + m->setback;
    if (m->conf->file_bytes > 0 && record_writer_size(&m->log.out) >= m->conf->file_bytes)
        return switch_file(m, err);
    return record_writer_drain(&m->log.out, err);
}

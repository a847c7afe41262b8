#include "pipeline/ims/recognize.h"

#include "pipeline/ims/unload.h"

#define SAMPLE_BYTES (132 * KIB) /* Two records of the greatest length. */
#define SMALL_TEXT_BYTES_MAX (64 * KIB)
#define RECORDS_ENOUGH 8
#define RECORDS_TO_PROVE_RLDS 64
#define RECORDS_TO_PROVE_FRAMING 3

static const char fetch_properly[] =
    "Fetch it again in binary mode with its record lengths: in FTP, `binary` and `quote site "
    "rdw`; with Zowe, `--record`.";

/* What the sample looks like under one framing. */
struct trial {
    enum framing framing;
    size_t count;        /* Whole records. */
    size_t rising_count; /* Those whose suffix could follow the one before. */
    size_t gap_count;
    struct span first;
    bool broken;
    uint64_t end_offset;
    bool has_two_lengths;
    bool has_updates;
    bool has_more_than_rlds;
};

static bool kept_in_rlds(struct span record)
{
    const uint8_t subcode = record.data[LOG_SUBCODE_AT];

    switch (record.data[LOG_CODE_AT]) {
    case 0x24: /* These four have no meaning for capture. */
    case 0x40:
    case 0x42:
    case 0x57:
    case LOG_PADDING:
    case LOG_DATABASE_UPDATE:
    case LOG_FAST_PATH:
        return true;
    case LOG_COMMIT:
        return subcode == COMMIT_FLAGS;
    case LOG_SYNC_PHASE:
        return subcode == SYNC_PHASE_2_ENDS;
    default:
        return false;
    }
}

static void note_log_record(struct trial *t, struct span record, struct log_id *before)
{
    const struct log_id id = log_record_id(record);

    if (t->count > 0) {
        t->rising_count += id.lsn - before->lsn - 1 < UINT32_MAX;
        t->gap_count += id.lsn != before->lsn + 1;
    }
    t->has_updates |= record.data[LOG_CODE_AT] == LOG_DATABASE_UPDATE;
    t->has_more_than_rlds |= !kept_in_rlds(record);
    *before = id;
}

/* `r` is a copy, which is moved through the window and never filled. */
static struct trial try_framing(struct records r, enum framing framing)
{
    struct trial t = {.framing = framing};
    struct log_id before = {0};
    enum record_result result;
    struct error ignored;
    struct span record;

    r.framing = framing;
    r.least_bytes = LOG_CODE_AT + 2;
    while ((result = records_peek(&r, &record, &ignored)) == RECORD_READY &&
           t.count < RECORDS_TO_PROVE_RLDS) {
        if (record.size >= LOG_RECORD_BYTES_MIN)
            note_log_record(&t, record, &before);
        if (t.count++ == 0)
            t.first = record;
        t.has_two_lengths |= record.size != t.first.size;
        records_pass(&r, record);
    }
    t.broken = result == RECORD_BAD;
    t.end_offset = records_offset(&r, r.at);
    return t;
}

/* A chain that breaks later on is still the file's framing: the damage gets its own message. */
static bool chains(const struct trial *t)
{
    return t->count >= RECORDS_TO_PROVE_FRAMING || t->rising_count > 0 ||
           (t->count > 0 && (!t->broken || unload_is_header(t->first)));
}

/* Blocks also chain as if they were records. So blocks that are damaged after their first record
 * must not pass for those. */
static bool starts_block(struct span inner, struct span outer)
{
    if (inner.size < LOG_RECORD_BYTES_MIN || outer.size < LOG_RECORD_BYTES_MIN)
        return false;

    const struct log_id first = log_record_id(inner);
    const struct log_id last = log_record_id(outer);
    return first.lsn < last.lsn && first.stck >> 48 == last.stck >> 48;
}

static struct trial best_trial(const struct records *r)
{
    if (r->is_spool)
        return try_framing(*r, FRAMING_RDW);
    if (r->framing != FRAMING_DETECT)
        return try_framing(*r, r->framing);

    const struct trial len4 = try_framing(*r, FRAMING_LEN4);
    if (!len4.broken || len4.count > 0)
        return len4;

    const struct trial bdw = try_framing(*r, FRAMING_BDW);
    const struct trial rdw = try_framing(*r, FRAMING_RDW);
    if (starts_block(bdw.first, rdw.first))
        return bdw;
    return chains(&bdw) || (rdw.broken && rdw.count == 0 && !bdw.broken) ? bdw : rdw;
}

static bool like_rlds(const struct trial *t)
{
    return t->has_updates && !t->has_more_than_rlds;
}

static bool starts_with(struct span sample, size_t offset, const char *mark)
{
    const size_t size = strlen(mark);

    return sample.size >= offset + size && memcmp(sample.data + offset, mark, size) == 0;
}

/* The PACK or SPACK version, whether records vary in length, and a record length in one or both
 * of two places. */
static bool is_tersed(struct span sample)
{
    if (sample.size < 12 || (sample.data[0] != 2 && sample.data[0] != 5) || sample.data[1] > 1)
        return false;

    const uint32_t short_length = load_be16(sample.data + 2);
    const uint32_t long_length = load_be32(sample.data + 8);
    return short_length == 0 ? long_length > 0 && long_length <= UINT16_MAX
                             : long_length == 0 || long_length == short_length;
}

/* Translation turns the blanks that pad every name from X'40' into X'20'. Any bytes have a few
 * pairs of either by chance, and a sound log may carry ASCII data beside its names. */
static bool is_translated(struct span sample)
{
    const size_t by_chance = sample.size / KIB + 1;
    size_t ascii = 0;
    size_t ebcdic = 0;
    size_t printable = 0;

    for (size_t i = 0; i < sample.size; i++) {
        const uint8_t byte = sample.data[i];
        const bool repeats = i > 0 && byte == sample.data[i - 1];

        ascii += repeats && byte == ' ';
        ebcdic += repeats && byte == EBCDIC_BLANK;
        printable += (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r';
    }
    return (ascii > by_chance && ascii > 4 * ebcdic && ebcdic <= by_chance) ||
           (printable == sample.size && ebcdic == 0);
}

/* True if nothing of the kind is wrong. */
static bool check_transfer(const struct records *r, struct error *err)
{
    const struct where at = where_file(r->file.path);
    const struct span sample = records_unread(r);

    if (starts_with(sample, 2, "\xC9\xD5\xD4\xD9\xF0\xF1")) /* INMR01 */
        return error_set(err, ERROR_INPUT, at,
                         "RECEIVE it on the host, then fetch the data set itself in binary mode "
                         "with its record lengths (FTP: binary, quote site rdw).",
                         "the file is a TSO XMIT (TRANSMIT) container");
    if (is_tersed(sample))
        return error_set(err, ERROR_INPUT, at,
                         "Unpack it with AMATERSE, then fetch the data set itself in binary mode "
                         "with its record lengths (FTP: binary, quote site rdw).",
                         "the file is a TERSE container");
    if (starts_with(sample, 0, "\x1F\x8B") || starts_with(sample, 0, "\x28\xB5\x2F\xFD") ||
        starts_with(sample, 0, "PK\x03\x04"))
        return error_set(err, ERROR_INPUT, at, "Expand it first, or into a pipe that Weir reads.",
                         "the file is compressed with gzip, zstd or zip");
    if (memmem(sample.data, sample.size, " DBDGEN", strlen(" DBDGEN")) != NULL)
        return error_set(err, ERROR_INPUT, at, "Give each DBD its own --dbd.",
                         "the file is DBD source, not a log or unload");
    if (is_translated(sample) && memmem(sample.data, sample.size, " PIC ", strlen(" PIC ")) != NULL)
        return error_set(err, ERROR_INPUT, at,
                         "Give each copybook its own --copybook SEGMENT=FILE.",
                         "the file is a COBOL copybook, not a log or unload");
    if (is_translated(sample))
        return error_set(err, ERROR_INPUT, at, fetch_properly,
                         "the file is ASCII: it was transferred in text mode, which ruins it, or "
                         "it is no IMS log or unload");
    return true;
}

static bool refuse_framing(const struct records *r, const struct trial *t, struct error *err)
{
    const struct where at = where_byte(r->file.path, t->end_offset);

    if (!check_transfer(r, err))
        return false;
    if (r->framing != FRAMING_DETECT)
        return error_set(err, ERROR_INPUT, at, "Leave out --framing, and Weir will recognise it.",
                         "the record lengths do not fit the framing that was given");
    return error_set(err, ERROR_INPUT, at, fetch_properly,
                     "no valid record length is here: the transfer lost the record lengths (RDWs), "
                     "or the file is no IMS log or unload");
}

void recognize_refuse_rlds(const char *path, struct error *err)
{
    error_fill(err, ERROR_INPUT, where_file(path), "Fetch the SLDS, or the closed OLDS, instead.",
               "the file looks like a recovery log (RLDS), which keeps no X'99' records");
}

static bool check_log(const struct records *r, const struct trial *t, struct error *err)
{
    if (t->gap_count > 0 && is_translated(records_unread(r)))
        return check_transfer(r, err);
    if (t->first.size < LOG_RECORD_BYTES_MIN ||
        (t->count >= RECORDS_TO_PROVE_FRAMING && t->rising_count == 0))
        return error_set(err, ERROR_INPUT, where_file(r->file.path),
                         "For a flat extract, give --copybook FILE and --framing, and no --dbd.",
                         "the file is no IMS log or HD unload: its records have neither log "
                         "sequence numbers nor an unload's header");
    if (like_rlds(t) && t->gap_count > 0 && t->count >= RECORDS_TO_PROVE_RLDS) {
        recognize_refuse_rlds(r->file.path, err);
        return false;
    }
    return true;
}

static bool settles_it(const struct trial *t)
{
    return t->broken || t->count >= RECORDS_TO_PROVE_RLDS ||
           (t->count >= RECORDS_ENOUGH && t->has_more_than_rlds);
}

/* Some copying programs make the file its full size first. */
static bool is_unwritten(struct span sample)
{
    return sample.size < RDW_BYTES || load_be32(sample.data) == 0;
}

bool records_recognize(struct records *r, bool growing, struct recognition *found,
                       struct error *err)
{
    struct trial t;
    size_t got;

    *found = (struct recognition){0};
    if (r->framing == FRAMING_FIXED)
        return error_set(err, ERROR_INPUT, where_file(r->file.path),
                         "Leave out --framing; `fixed` is for flat extracts.",
                         "logs and unloads do not have records of a fixed length");
    do {
        if (!records_fill(r, &got, err))
            return false;
        t = best_trial(r);
    } while (got > 0 && records_unread(r).size < SAMPLE_BYTES && !settles_it(&t));

    const struct span sample = records_unread(r);
    if (sample.size == 0 || (growing && is_unwritten(sample)))
        return true;
    if (t.count == 0 && !t.broken)
        return growing || (check_transfer(r, err) && records_end(r, err) == RECORD_NONE);
    if (!chains(&t) && !(r->is_spool && t.count > 0))
        return refuse_framing(r, &t, err);

    if (unload_is_header(t.first)) {
        found->content = CONTENT_UNLOAD;
        r->least_bytes = UNLOAD_TABLE_AT;
    } else {
        if (!check_log(r, &t, err))
            return false;
        *found = (struct recognition){CONTENT_LOG, log_record_id(t.first), like_rlds(&t)};
        r->least_bytes = LOG_RECORD_BYTES_MIN;
    }
    r->framing = t.framing;
    r->limit = r->at; /* Sends the first record the slow way, which enters its block. */
    return true;
}

/* Records all of one length prove nothing: an extract's may start with it, and end with a count. */
static bool proves_ims(const struct trial *t)
{
    return t->count > 1 &&
           (unload_is_header(t->first) || (2 * t->rising_count > t->count && t->has_two_lengths));
}

bool recognize_ims_file(const char *path)
{
    struct records r = {0};
    struct trial t = {0};
    struct error ignored;
    size_t got;

    if (path_kind(path) == PATH_FILE && records_open(&r, path, FRAMING_DETECT, &ignored) &&
        records_fill(&r, &got, &ignored))
        t = best_trial(&r);

    const bool proven = proves_ims(&t);
    records_close(&r);
    return proven;
}

/* Translation leaves a log its zeros and other control characters, and packing makes more. */
bool recognize_small_text(const char *path)
{
    /* White space, Ctrl-Z, escape, and EBCDIC's tab and new line. */
    static const uint8_t controls[] = {'\t', '\n', '\f', '\r', 0x1A, 0x1B, 0x05, 0x15};
    struct buffer text = {0};
    struct error ignored;
    bool is_text =
        path_kind(path) == PATH_FILE && file_load(path, SMALL_TEXT_BYTES_MAX, &text, &ignored);

    for (size_t i = 0; is_text && i < text.size; i++)
        is_text = text.data[i] >= ' ' || memchr(controls, text.data[i], sizeof controls) != NULL;
    buffer_free(&text);
    return is_text;
}

void recognize_warn_of_text(const char *path)
{
    report_warning(where_file(path), "the file is plain text, not a log, and is passed over");
}

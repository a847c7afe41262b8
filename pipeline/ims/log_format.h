/* log_format.h - the layout of IMS log records and HD unloads, for readers and writers alike.
 *
 * Integers are big-endian and unaligned. Offsets in a record count from its LL; those in an
 * element, from the end of the element's header. Everything is from IBM's documentation or real
 * bytes, except the last section.
 */
#pragma once

/* ---- Data sets ---- */

enum {
    RDW_BYTES = 4, /* LL, which counts the word itself, and a zero ZZ. A BDW is the same. */
    RECORD_BYTES_MAX = 32760,
    BDW_EXTENDED = 0x80, /* In its first byte: the other 31 bits are the length. */
};

/* ---- Every log record ---- */

enum {
    LOG_CODE_AT = 4,
    LOG_SUBCODE_AT = 5,
    LOG_SUFFIX_BYTES = 16, /* The store clock, then the log sequence number (LSN). */
    LOG_RECORD_BYTES_MIN = 21,
    LOG_TOKEN_BYTES = 16,
};

enum log_code {
    LOG_ACCOUNTING = 0x06, /* IMS started or stopped. */
    LOG_PROGRAM_END = 0x07,
    LOG_PROGRAM_START = 0x08,
    LOG_CPIC_PROGRAM = 0x0A, /* With one of those two as its subcode. */
    LOG_COMMIT = 0x37,       /* With both COMMIT_FLAGS in the subcode; else a message transfer. */
    LOG_ABORT = 0x38,
    LOG_CHECKPOINT = 0x41,
    LOG_PADDING = 0x48,
    LOG_BACKOUT = 0x4C,
    LOG_DATABASE_UPDATE = 0x50,
    LOG_SYNC_PHASE = 0x56,
    LOG_FAST_PATH = 0x59,
    LOG_CAPTURE = 0x99,
};

enum log_subcode {
    COMMIT_FLAGS = 0x30,
    ABORT_STARTS = 0x01,
    BACKOUT_ENDS = 0x01,
    SYNC_UNIT_STARTS = 0x07,
    SYNC_PHASE_1_STARTS = 0x10,
    SYNC_PHASE_1_ENDS = 0x11,
    SYNC_PHASE_2_ENDS = 0x12,
    SYNC_IN_DOUBT = 0x13,
    FAST_PATH_COMMIT = 0x37,
    FAST_PATH_ABORT = 0x38,
    CAPTURE_CHANGE = 0x04,
    CAPTURE_JOB_END = 0x28,
    CAPTURE_SETS = 0x30,
    CAPTURE_ROLS = 0x34,
};

/* ---- X'99' ---- */

enum {
    CAPTURE_REGION_AT = 6,
    CAPTURE_TOKEN_AT = 8,
    CAPTURE_STCK_AT = 24,
    CAPTURE_PREFIX_BYTES = 32,
    CAPTURE_SAVEPOINT_AT = 32, /* Of a SETS or ROLS: 4 bytes. */
    CALL_FLAGS_AT = 32,        /* Of an X'9904': enum call_flag. */
    CALL_FORMAT_AT = 33,
    CALL_FORMAT_V11 = 0x80,
    CALL_KNOWN_BYTES = 34, /* The rest of the header is in the last section. */
};

enum call_flag {
    CALL_LAST_RECORD = 0x80,
    CALL_FIRST_RECORD = 0x40,
    CALL_FIRST_IN_UNIT = 0x20,
    CALL_ERROR_LOG = 0x04, /* Data for this call is missing. */
    CALL_LONG_LSN = 0x02,
    CALL_STCK_AT_END = 0x01,
};

/* An element is its kind, its flags, a halfword length, and that many bytes. */
enum {
    ELEMENT_HEADER_BYTES = 4,
    ELEMENT_COMPRESSED = 0x20,
    ELEMENT_EXPANDED_MAX = 32767,
    BEFORE_OFFSET_BYTES = 2, /* Leads a before image, and is never compressed. */
    VERSION_BYTES_MAX = 255,
    CONCATENATED_KEY_BYTES_MAX = 3825,
};

enum element_kind {
    ELEMENT_CAPD = 0x00,
    ELEMENT_VERSION = 0x04,
    ELEMENT_KEY = 0x08,
    ELEMENT_CAPD_DATA = 0x0C,
    ELEMENT_SEGMENT = 0x10,
    ELEMENT_BEFORE = 0x14,
};

enum {
    CAPD_EXIT_AT = 8,
    CAPD_DATABASE_AT = 16,
    CAPD_SEGMENT_AT = 28,
    CAPD_SEGMENT_CODE_AT = 36,
    CAPD_FLAGS_AT = 37,
    CAPD_CALL_FUNCTION_AT = 40,
    CAPD_KNOWN_BYTES = 44,
};

enum capd_flag { CAPD_DEDB = 0x80, CAPD_KEY = 0x40, CAPD_DATA = 0x20, CAPD_PATH = 0x10 };

enum {
    CAPD_DATA_SEGMENT_AT = 16,
    CAPD_DATA_LEVEL_AT = 24,
    CAPD_DATA_TYPE_AT = 26,
    CAPD_DATA_FLAGS_AT = 27,
    CAPD_DATA_LP_KEY_BYTES_AT = 28,
    CAPD_DATA_KEY_BYTES_AT = 30,
    CAPD_DATA_KEY_OFFSET_AT = 32,
    CAPD_DATA_KNOWN_BYTES = 34,
};

enum data_type { DATA_SEGMENT, DATA_BEFORE, DATA_CASCADE, DATA_PATH, DATA_NEXT_TWIN };

/* The names of DL/I functions in EBCDIC, as big-endian fullwords. */
#define FUNCTION_ISRT 0xC9E2D9E3U
#define FUNCTION_REPL 0xD9C5D7D3U
#define FUNCTION_DLET 0xC4D3C5E3U
#define FUNCTION_CASC 0xC3C1E2C3U
#define FUNCTION_FLD 0xC6D3C440U
#define FUNCTION_SSPU 0xE2E2D7E4U
#define FUNCTION_DLPP 0xC4D3D7D7U
#define FUNCTION_DLLP 0xC4D3D3D7U
#define FUNCTION_REIN 0xD9C5C9D5U
#define FUNCTION_GET_INITIAL 0xC7U /* The first letter of every get call. */

/* Run-length data: an optional mark, then control bytes. With RUN_REPEAT the next byte stands for
 * `count` of itself; without, `count` bytes follow as they are. */
enum { RUN_MARK = 0x80, RUN_REPEAT = 0x80, RUN_COUNT_MAX = 0x7F };

/* ---- HD unloads ---- */

enum {
    UNLOAD_CODE_AT = 4, /* Of the segment; 0 in a header, a trailer or a checkpoint. */
    UNLOAD_FLAGS_AT = 5,
    UNLOAD_PREFIX_BYTES_AT = 6, /* Counted from UNLOAD_CODE_AT. */
    UNLOAD_DATA_BYTES_AT = 8,
    UNLOAD_SEGMENT_AT = 10,
    UNLOAD_KNOWN_BYTES = 18,

    UNLOAD_HEADER = 0x80,
    UNLOAD_TRAILER = 0x98,
    UNLOAD_TABLE_BYTES_AT = 6,
    UNLOAD_TABLE_AT = 8,
    UNLOAD_ENTRY_BYTES = 40, /* One a segment type, starting with its name. */
    UNLOAD_ENTRY_COUNT_AT = 32,
    UNLOAD_ENTRY_CODE_AT = 36,
    UNLOAD_ENTRY_LEVEL_AT = 37,
};

/* ---- Unconfirmed ----
 *
 * No real log has vouched for these. The reader tries them first, checks what it finds there, and
 * searches when that fails; a writer of test logs should vary them.
 */
enum {
    ASSUMED_DATA_OFFSET_AT = 34, /* In an X'9904': a halfword that says where elements start. */
    ASSUMED_ALGORITHM_AT = 36,   /* 0 for no compression, 1 for run lengths. */
    ASSUMED_USER_AT = 44,
    ASSUMED_CALL_HEADER_BYTES = 52,
    ASSUMED_INQUIRY_BYTES = 24, /* PSB, transaction and user, after the header of a first call. */
    ASSUMED_ELEMENTS_AT_MAX = 512,

    ASSUMED_PHYSICAL_FUNCTION_AT = 44, /* In a CAPD; else a later fullword. */
    ASSUMED_CAPD_BYTES = 48,
    ASSUMED_SEGMENT_BYTES_AT = 34, /* In a CAPD_DATA. */
    ASSUMED_CAPD_DATA_BYTES = 36,

    ASSUMED_OUTCOME_TOKEN_AT = 16, /* In X'37', X'38', X'41', X'4C' and X'59'. */
    ASSUMED_PHASE_TOKEN_AT = 44,   /* In X'56'. */

    ASSUMED_TRAILER_FLAGS = 0x90, /* The bits that every unload's trailer has. */
};

/* inputs.h - the flags and operands that say what a one-shot command reads. */
#pragma once

#include "conf/engine.h"
#include "pipeline/capture/capture.h"
#include "server/cli/option.h"

/* How the files of a source are read. */
struct source_flags {
    bool batch;
    bool filtered;
    bool skip_partial;
    bool accept_late;
};

struct capture_flags {
    enum framing framing;
    uint64_t memory_bytes;
};

struct input_flags {
    word_list sources; /* NAME=PATH */
    struct source_flags reading;
    struct capture_flags capture;
    const char *from;
    const char *until;
};

extern const struct option source_options[];  /* Fills a struct source_flags. */
extern const struct option capture_options[]; /* Fills a struct capture_flags. */
extern const struct option input_options[];   /* Fills the rest of a struct input_flags. */

#define INPUT_OPTION_GROUPS(at)                                                                    \
    OPTION_GROUP(input_options, at),                                                               \
        OPTION_GROUP(source_options, (at) + offsetof(struct input_flags, reading)),                \
        OPTION_GROUP(capture_options, (at) + offsetof(struct input_flags, capture))

/* Without its name and paths. */
struct source_conf inputs_source_conf(const struct source_flags *reading);
/* Splits NAME=PATH. */
MUST_USE bool inputs_parse_source(const char *text, struct member_name *name, const char **path,
                                  struct error *err);
/* A recovery token, in hex. */
MUST_USE bool inputs_parse_token(const char *text, uint8_t token[static TOKEN_BYTES]);
/* Reads the value of --from or --until: the last position that it takes in. */
MUST_USE bool inputs_parse_moment(const char *flag, const char *text, int64_t clock_ahead_micros,
                                  struct position *position, struct error *err);
/* Fills in a capture that reads the inputs once. `bare` are the paths given without --source.
 * What it points to lives in `arena`. */
MUST_USE bool inputs_capture_conf(const struct input_flags *flags, const word_list *bare,
                                  const struct engine_conf *engine, struct arena *arena,
                                  struct capture_conf *conf, struct error *err);

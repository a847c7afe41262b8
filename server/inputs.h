/* inputs.h - the flags and operands that say what a one-shot command reads. */
#pragma once

#include "pipeline/capture/capture.h"
#include "server/option.h"

/* How the files of a source are read. */
struct source_flags {
    bool batch;
    bool filtered;
    bool skip_partial;
};

struct input_flags {
    word_list sources; /* NAME=PATH */
    struct source_flags reading;
    enum framing framing;
    const char *from;
    const char *until;
    uint64_t memory_bytes;
};

extern const struct option source_options[]; /* Fills a struct source_flags. */
extern const struct option input_options[];  /* Fills a struct input_flags, but for `reading`. */

#define INPUT_OPTION_GROUPS(offset)                                                                \
    {input_options, (offset)},                                                                     \
    {                                                                                              \
        source_options, (offset) + offsetof(struct input_flags, reading)                           \
    }

/* Splits NAME=PATH. */
MUST_USE bool inputs_parse_source(const char *text, struct member_name *name, const char **path,
                                  struct error *err);
/* Reads the value of --from or --until: the last position that it takes in. */
MUST_USE bool inputs_parse_moment(const char *flag, const char *text, int64_t clock_ahead_micros,
                                  struct position *position, struct error *err);
/* Fills in a capture that reads the inputs once. `bare` are the paths given without --source.
 * What it points to lives in `arena`. */
MUST_USE bool inputs_capture_conf(const struct input_flags *flags, const word_list *bare,
                                  const struct engine_conf *engine, struct arena *arena,
                                  struct capture_conf *conf, struct error *err);

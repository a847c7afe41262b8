/* describe.h - the flags that describe an engine, which several commands share.
 *
 * Both tables fill a struct shorthand.
 */
#pragma once

#include "conf/script/shorthand.h"
#include "server/cli/option.h"

extern const struct option description_options[]; /* What the data is. */
extern const struct option output_options[];      /* How it is written, and where. */

/* Moves a script's NAME=value operands into the flags, and appends the others to `inputs`. */
void describe_split_operands(struct shorthand *flags, const word_list *operands, word_list *inputs);

/* Says by how much a copybook is shorter than its segment. NULL if it is not. */
const char *describe_shortfall(const struct description *d, struct arena *arena);
/* Warns of each such copybook whose segment is delivered. */
void describe_warn_of_shortfalls(const struct engine_conf *engine, struct arena *arena);

#include "pipeline/target/target.h"

#include "pipeline/target/text_files.h"

struct target *target_open(const struct target_conf *conf, struct error *err)
{
    switch (conf->store->kind) {
    case TARGET_FILE:
        return text_file_open(conf, err);
    case TARGET_CHAIN:
        return text_chain_open(conf, err);
    case TARGET_KAFKA:
        break;
    }
    error_fill(err, ERROR_INPUT, NOWHERE, "Name a file or a folder.",
               "this build cannot deliver to Kafka");
    return NULL;
}

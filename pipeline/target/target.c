#include "pipeline/target/target.h"

#include "pipeline/target/kafka.h"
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
    return kafka_open(conf, err);
}

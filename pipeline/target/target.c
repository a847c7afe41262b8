#include "pipeline/target/target.h"

#include "pipeline/target/avro_files.h"
#include "pipeline/target/kafka.h"
#include "pipeline/target/text_files.h"

struct target *target_open(const struct target_conf *conf, struct error *err)
{
    const bool is_avro = conf->store->format == FORMAT_AVRO;

    switch (conf->store->kind) {
    case TARGET_FILE:
        return is_avro ? avro_file_open(conf, err) : text_file_open(conf, err);
    case TARGET_CHAIN:
        return is_avro ? avro_chains_open(conf, err) : text_chain_open(conf, err);
    case TARGET_KAFKA:
        break;
    }
    return kafka_open(conf, err);
}

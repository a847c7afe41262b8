/* kafka_mock - librdkafka's mock cluster as a process of its own, on loopback.
 *
 * Prints its brokers' addresses, then obeys a command a line until its input ends, and answers
 * each with "ok" or the fault. Brokers count from 1, and -1 is all of them.
 *
 *     id mockTEXT                  take this as the cluster's id, which at first is "mock"
 *     topic NAME PARTITIONS        create it
 *     topic-error NAME CODE        answer requests for its metadata with this, or 0
 *     down BROKER, up BROKER
 *     error API CODE               fail the next request of that kind; -195 cuts the connection
 *     delay BROKER API MS          carry out the next such request, but hold back the reply
 *     rtt BROKER MS                hold back every reply
 */
#include "base/text.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define WORDS_MAX 4

/* The mock draws producer ids with this, from only 900,000. If one came up twice, it would take the
 * new producer's first messages for repeats, and acknowledge them without storing them. A real
 * cluster counts, and so does this. */
__attribute__((visibility("default"))) int rand_r(unsigned *seed UNUSED)
{
    static atomic_int count;

    return count++;
}

static int number(const char *word)
{
    return word != NULL ? (int)strtol(word, NULL, 10) : 0;
}

/* The mock makes its id of its address, and has no call to set it. It is the first member. */
static void set_id(rd_kafka_mock_cluster_t *cluster, const char *id)
{
    ASSERT(text_starts_with((char *)cluster, "mock"));
    snprintf((char *)cluster, sizeof "mockCluster", "%s", id);
}

static rd_kafka_resp_err_t obey(rd_kafka_mock_cluster_t *cluster, char *const *words)
{
    const char *const verb = words[1] != NULL ? words[0] : "";
    const int first = number(words[1]);
    const int second = number(words[2]);

    if (strcmp(verb, "topic") == 0)
        return rd_kafka_mock_topic_create(cluster, words[1], second, 1);
    if (strcmp(verb, "down") == 0)
        return rd_kafka_mock_broker_set_down(cluster, first);
    if (strcmp(verb, "up") == 0)
        return rd_kafka_mock_broker_set_up(cluster, first);
    if (strcmp(verb, "rtt") == 0)
        return rd_kafka_mock_broker_set_rtt(cluster, first, second);
    if (strcmp(verb, "delay") == 0)
        return rd_kafka_mock_broker_push_request_error_rtts(
            cluster, first, (int16_t)second, 1, RD_KAFKA_RESP_ERR_NO_ERROR, number(words[3]));
    if (strcmp(verb, "id") == 0)
        set_id(cluster, words[1]);
    else if (strcmp(verb, "topic-error") == 0)
        rd_kafka_mock_topic_set_error(cluster, words[1], second);
    else if (strcmp(verb, "error") == 0)
        rd_kafka_mock_push_request_errors(cluster, (int16_t)first, 1, second);
    else
        return RD_KAFKA_RESP_ERR__INVALID_ARG;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void serve(rd_kafka_mock_cluster_t *cluster)
{
    char line[512];

    puts(rd_kafka_mock_cluster_bootstraps(cluster));
    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin) != NULL) {
        char *words[WORDS_MAX];
        char *rest;

        for (size_t i = 0; i < WORDS_MAX; i++)
            words[i] = strtok_r(i == 0 ? line : NULL, " \n", &rest);

        const rd_kafka_resp_err_t code = obey(cluster, words);
        puts(code == RD_KAFKA_RESP_ERR_NO_ERROR ? "ok" : rd_kafka_err2str(code));
    }
}

/* A real broker turns Nagle's algorithm off. With it, a second reply waits 40 ms for the client's
 * delayed acknowledgement of the first. Connections take the setting from their listener, which
 * the mock does not show. */
static void reply_without_delay(void)
{
    const int on = 1;

    for (int fd = 0; fd < FD_SETSIZE; fd++)
        (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

int main(int argc, char **argv)
{
    rd_kafka_conf_t *const conf = rd_kafka_conf_new();

    ASSERT(rd_kafka_conf_set(conf, "log_level", "3", NULL, 0) == RD_KAFKA_CONF_OK);

    rd_kafka_t *const host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    ASSERT(host != NULL);

    rd_kafka_mock_cluster_t *const cluster =
        rd_kafka_mock_cluster_new(host, argc > 1 ? number(argv[1]) : 1);
    ASSERT(cluster != NULL);
    set_id(cluster, "mock");
    reply_without_delay();
    serve(cluster);
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    return 0;
}

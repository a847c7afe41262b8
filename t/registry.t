#!/usr/bin/python3
"""Avro on Kafka, with Confluent's schema registry."""

import io
import os
import sys

import avro.io
import avro.schema

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
import model
from kafka import Cluster
from registry import CUT, HANG, INCOMPATIBLE, Registry, make_certificate
from simulation import BANK, simulate
from weirtest import EXAMPLES, equal, main, test, weir, write

SECRET = "s3cret:Tr0ub4dor@/"
SEGMENTS = ["CUSTOMER", "ACCOUNT", "CARD", "POSTING"]


def make_log(changes=20):
    simulate("--to=bank.log", f"--changes={changes}")
    return model.expected({"IMS1": "bank.log"})


def convert(registry_url, topic="*", edit=lambda script: script, status=0, env=None):
    script = weir("convert", *BANK, f"--to=kafka:///{topic}", "--format=avro", "--print-script")
    text = script.out.decode().replace("OPTIONS", f"OPTIONS CONFLUENT REPOSITORY '{registry_url}',")
    return weir("convert", "--script", write("engine.sqd", edit(text)), "--source=IMS1=bank.log",
                status=status, env=env)


def decode(messages, registry):
    """As a consumer does: by the schema whose id follows the zero at the start of each."""
    readers = {}
    for message in sorted(messages, key=lambda m: m.position):
        equal(message.value[0], 0)
        number = int.from_bytes(message.value[1:5], "big")
        if number not in readers:
            schema = registry.get("schemas", "ids", number)["schema"]
            readers[number] = avro.io.DatumReader(avro.schema.parse(schema))
        datum = io.BytesIO(message.value[5:])
        yield readers[number].read(avro.io.BinaryDecoder(datum))
        equal(datum.read(), b"")


def essence(change):
    image = change.get("after_image") or change["before_image"]
    return [change["position"], change["object_name"], change["change_op"],
            *(image.get(name) for name in ("cust_id", "acct_balance", "card_number", "post_amount"))]


@test
def decodes_by_id():
    """messages decode by the id in their header, whether segments share a topic or not"""
    expected = [essence(change) for change in make_log(changes=300)]
    with Cluster() as cluster, Registry() as registry:
        stem = cluster.name("bank")
        convert(registry.url, f"{stem}.*")
        messages = [m for segment in SEGMENTS for m in cluster.read(f"{stem}.{segment}")]
        equal([essence(change) for change in decode(messages, registry)], expected)
        equal(registry.get("subjects", f"{stem}.CARD-value", "versions"), [1])

        convert(registry.url + "/", stem, lambda s: s.replace("OPTIONS", "OPTIONS NAMESPACE 'a.b',"))
        equal([essence(change) for change in decode(cluster.read(stem), registry)], expected)
        equal(registry.get("subjects", f"{stem}-a.b.card", "versions"), [1])


@test
def versions():
    """a known schema is only looked up, a changed layout is a new version, and an incompatible
    one stops the run with the registry's reason"""
    def renamed(name):
        copybook = (EXAMPLES / "card.cpy").read_text().replace("CARD-STATUS", name)
        return lambda s: s.replace(str(EXAMPLES / "card.cpy"), str(write("card.cpy", copybook)))

    make_log()
    with Cluster() as cluster, Registry(local=True) as registry:
        topic = cluster.name("bank")
        convert(registry.url, f"{topic}.*")
        registry.requests.clear()
        convert(registry.url, f"{topic}.*")
        equal(registry.requests, [f"POST /subjects/{topic}.{name}-value" for name in SEGMENTS])
        convert(registry.url, f"{topic}.*", renamed("CARD-STATE"))
        equal(registry.get("subjects", f"{topic}.CARD-value", "versions"), [1, 2])

        count = len(cluster.read(f"{topic}.CUSTOMER"))
        registry.frozen.add(f"{topic}.CARD-value")
        convert(registry.url, f"{topic}.*", renamed("CARD-CODE"), status=1).says(
            f"subject {topic}.CARD-value", INCOMPATIBLE)
        equal(len(cluster.read(f"{topic}.CUSTOMER")), count)


@test
def only_looking_up():
    """with auto.register.schemas=false nothing is registered"""
    make_log()
    with Cluster(faults=True) as cluster, Registry(local=True) as registry:
        cluster.configure("auto.register.schemas=false")
        convert(registry.url, status=1).says("Subject 'CUSTOMER-value' not found", "weir schema")
        equal(registry.subjects, {})


@test
def subjects_stay_text():
    """a SUBJECT reaches the registry as it was written"""
    make_log()
    subject = "../a b/c?d#é%41"
    with Cluster(faults=True), Registry(local=True) as registry:
        convert(registry.url,
                edit=lambda s: s.replace("FOR SEGMENT CARD", f"SUBJECT '{subject}' FOR SEGMENT CARD"))
        assert subject in registry.subjects, registry.requests


@test
def tombstones():
    """a tombstone is a key with a null value, and has no header of Confluent's"""
    expected = make_log(changes=300)
    with Cluster() as cluster, Registry() as registry:
        topic = cluster.topic()
        convert(registry.url, topic,
                lambda s: s.replace("OF AVRO", "OF AVRO FORMAT CONFLUENT TOMBSTONE"))
        deletes = [c["position"] for c in expected if c["change_op"] == "D"]
        assert deletes
        equal(sorted(m.position for m in cluster.read(topic) if m.key and m.value is None), deletes)


@test
def retries():
    """errors of the server, timeouts and cut connections are tried again; redirects are not taken"""
    make_log()
    with Cluster(faults=True) as cluster, Registry(local=True) as registry:
        registry.faults = [307]
        convert(registry.url, status=1).says("HTTP 307", "Redirects are not followed")
        equal(len(registry.requests), 1)
        cluster.configure("schema.registry.request.timeout.ms=300")
        registry.faults = [500, HANG, None, 503, CUT, 429]
        convert(registry.url)
        equal(len(registry.subjects), len(SEGMENTS))


@test
def size_of_a_reply():
    """a reply may have 64 MiB, and no more"""
    make_log()
    with Cluster(faults=True), Registry(local=True) as registry:
        registry.reply_sizes = [(64 << 20) + 1]
        convert(registry.url, status=1).says("the reply is over the limit of 64")
        registry.reply_sizes = [64 << 20]
        convert(registry.url)
        equal(len(registry.subjects), len(SEGMENTS))


@test
def credentials():
    """credentials come from the file of settings, never from the URL, and are not repeated"""
    make_log()
    with Cluster(faults=True) as cluster, Registry(user_info=f"me:{SECRET}") as registry:
        convert(registry.url, status=1).says("Unauthorized", "basic.auth.user.info")
        cluster.configure(f"basic.auth.user.info=you:{SECRET}")
        assert SECRET not in convert(registry.url, status=1).says("HTTP 401").err
        cluster.configure("basic.auth.credentials.source=USER_INFO",
                          f"schema.registry.basic.auth.user.info=me:{SECRET}")
        convert(registry.url)
        result = convert(f"http://me:{SECRET}@{registry.address}", status=1)
        assert SECRET not in result.says("engine.sqd:1", "cannot hold credentials").err
        convert(registry.address, status=1).says("neither http:// nor https://")


@test
def proxies():
    """the password goes to a proxy that the settings name, and to none that the environment does"""
    make_log()
    login = f"basic.auth.user.info=me:{SECRET}"
    with Cluster(faults=True) as cluster, Registry(user_info=f"me:{SECRET}") as registry, \
            Registry(local=True) as proxy:
        cluster.configure(login)
        convert(registry.url, env={"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})
        equal(proxy.requests, [])
        host, port = proxy.address.split(":")
        cluster.configure(login, f"schema.registry.proxy.host={host}",
                          f"schema.registry.proxy.port={port}")
        proxy.faults = [403]
        convert(registry.url, status=1, env={"no_proxy": "*"}).says("HTTP 403")
        equal(proxy.requests, [f"POST {registry.url}/subjects/CUSTOMER-value"])


@test
def tls():
    """the registry's certificate and its name are verified, and ours is shown if it asks"""
    make_log()
    ours = [f"schema.registry.ssl.certificate.location={make_certificate('client')}.pem",
            "schema.registry.ssl.key.location=client.key"]
    with Cluster(faults=True) as cluster:
        with Registry(certificate=make_certificate("good"), client_certificate="client") as registry:
            cluster.configure(*ours)
            convert(registry.url, status=1).says("certificate", "schema.registry.ssl.ca.location")
            equal(registry.requests, [])
            cluster.configure(*ours, "schema.registry.ssl.ca.location=good.pem")
            convert(registry.url)
        with Registry(certificate=make_certificate("misnamed", "127.0.0.2")) as registry:
            cluster.configure("schema.registry.ssl.ca.location=misnamed.pem")
            convert(registry.url, status=1).says("subject name")
            cluster.configure("schema.registry.enable.ssl.certificate.verification=false")
            convert(registry.url)


main()

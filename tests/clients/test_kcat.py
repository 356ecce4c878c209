"""kcat, which is always Debian's."""

import json
import subprocess

import pytest

from client_set import NAME
from kafka_servers import CODECS, address_of, codecs_stored, secure_server
from serving import TIMEOUT_SECONDS

pytestmark = pytest.mark.skipif(NAME != "debian", reason="`make test` runs it")


def kcat(server, *args, stdin=""):
    command = ["kcat", "-q", "-b", address_of(server), *map(str, args)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_records_with_each_codec(server):
    long = "naïve " * 500
    for codec in CODECS:
        kcat(server, "-Pt", "notes", "-z", codec, "-K:", "-Z", "-H", "trace=a1", stdin=f"k:{long}\ngone:\n")
    found = [json.loads(line) for line in kcat(server, "-Ct", "notes", "-Jc", 10)]
    expected = [("k", long, ["trace", "a1"]), ("gone", None, ["trace", "a1"])] * len(CODECS)
    assert [(record["key"], record["payload"], record["headers"]) for record in found] == expected
    assert codecs_stored(server, "notes") == set(CODECS)

    last = found[-1]["ts"]
    first_then = next(record["offset"] for record in found if record["ts"] >= last)
    assert kcat(server, "-Qt", f"notes:0:{last}") == [f"notes [0] offset {first_then}"]
    assert [topic["topic"] for topic in json.loads(kcat(server, "-LJt", "notes")[0])["topics"]] == ["notes"]


def test_a_transaction_feeds_a_view_that_a_group_reads(server):
    server.sql(
        "CREATE TABLE orders (amount INT); CREATE MATERIALIZED VIEW big AS SELECT * FROM orders WHERE amount > 9"
    )
    kcat(server, "-Pt", "orders", "-X", "transactional.id=till", stdin='{"amount":10}\n{"amount":1}\n{"amount":21}\n')
    in_group = ["-X", "auto.offset.reset=earliest", "-c", 1, "-G", "readers", "big"]
    assert kcat(server, *in_group) == ['{"amount":10}']
    assert kcat(server, *in_group) == ['{"amount":21}']


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_login_over_tls(weir, tmp_path, mechanism):
    with secure_server(weir, tmp_path) as server:
        settings = ["security.protocol=SASL_SSL", "ssl.ca.location={ca}", "sasl.username={user}"]
        settings += ["sasl.password={password}", f"sasl.mechanism={mechanism}"]
        login = [f"-X{setting.format(**server.login)}" for setting in settings]
        kcat(server, *login, "-Pt", "secrets", stdin="hush\n")
        assert kcat(server, *login, "-Ct", "secrets", "-c", 1) == ["hush"]

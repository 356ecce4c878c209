"""What the http sink sends, and what it makes of the answers."""

import base64
import contextlib
import itertools
import json
import re
import ssl
import threading
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path
from urllib.parse import unquote

import pytest

from certificates import EC_KEY, make_certificate
from http_receiver import Receiver, http_table
from resuming import live, table, wait_until

pytestmark = pytest.mark.usefixtures("scratch")

KEYED = "k STRING PRIMARY KEY NOT ENFORCED, n INT"
COPY = "INSERT INTO hook SELECT * FROM source"
ONE_AT_A_TIME = {"sink.requests.max-inflight": 1}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def numbered(numbers):
    return [{"n": n} for n in numbers]


def send(weir, sink, rows, *flags, columns="n INT", query=COPY, code=0, **how):
    Path("in.jsonl").write_text(lines(rows))
    result = weir("run", "-e", table("source", columns, "in.jsonl") + sink + query, *flags, **how)
    assert result.code == code, result.err
    return result


def rejected():
    return [json.loads(line) for line in Path("rejected").read_text().splitlines()]


def in_turn(*answers):
    """Gives these, and then 200."""
    rest = itertools.chain(answers, itertools.repeat(200))
    return lambda request: next(rest)


@pytest.mark.threads
def test_each_row_is_posted_with_its_own_key_over_a_few_connections(weir, receiver):
    options = {"http.sink.header.X-Team": "red fox", "http.sink.header.X-None": "", "sink.requests.max-inflight": 4}
    sink = http_table(receiver.up().url + "/in?a=1", options=options)
    result = send(weir, sink, numbered(range(200)), "--threads", 3, "--step-rows", 16)
    assert "200 rows read, 0 late, 0 rejected, 200 written" in result.err
    requests = receiver.requests
    assert sorted(request.body for request in requests) == sorted(f'{{"n":{n}}}' for n in range(200))
    heads = {(r.method, r.path, r.headers["Content-Type"], r.headers["X-Team"], r.headers["X-None"]) for r in requests}
    assert heads == {("POST", "/in?a=1", "application/json", "red fox", "")}
    assert all(re.fullmatch(r'"[0-9a-f]{16}-\d+-\d+-[0-9a-f]{8}"', request.key) for request in requests)
    assert len({request.key.rsplit("-", 1)[0] for request in requests}) == 200
    assert len({request.peer for request in requests}) <= 4


def test_runs_without_state_share_no_key_and_take_the_options_of_json(weir, receiver):
    options = {"format": "json", "json.encode.ignore-null-fields": "true", "http.sink.header.content-type": "a/b"}
    sql = http_table(receiver.up().url, "n INT, m INT", options)
    for _ in range(2):
        assert weir("run", "-e", sql + "INSERT INTO hook VALUES (1, NULL)").code == 0
    first, second = receiver.requests
    assert (first.body, second.body, first.headers.get_all("Content-Type")) == ('{"n":1}', '{"n":1}', ["a/b"])
    assert first.key != second.key


def test_a_key_in_the_url_gives_put_and_delete(weir, receiver):
    receiver.up().answer = lambda request: 404 if request.method == "DELETE" else 201
    rows = [{"k": "a", "n": 1}, {"k": "a", "n": 2}, {"k": "a", "_op": "-D"}, {"k": "a", "n": 3}]
    result = send(weir, http_table(receiver.url + "/docs/{K}", KEYED), rows, "--step-rows", 1, columns=KEYED)
    assert [(r.method, r.path, r.row) for r in receiver.requests] == [
        ("PUT", "/docs/a", rows[0]),
        ("PUT", "/docs/a", rows[1]),
        ("DELETE", "/docs/a", None),
        ("PUT", "/docs/a", rows[3]),
    ]
    assert "0 rejected" in result.err


def test_a_value_never_changes_the_structure_of_a_request(weir, receiver):
    good = ["a/b", "../x", "a?b=c&d#e", "%2F", "a\r\nX-Evil: 1", "é +;@:\\", "\0", "...", "{k}"]
    bad = ["", ".", "..", "x" * 2049]
    sink = http_table(receiver.up().url + "/d/{k}/x?id={k}&z=1", KEYED)
    rows = [{"k": k, "n": 1} for k in good + bad]
    send(weir, sink, rows, "--rejected", "rejected", columns="k STRING, n INT")
    assert sorted(request.row["k"] for request in receiver.requests) == sorted(good)
    for request in receiver.requests:
        value = re.fullmatch(r"/d/([-\w.~%]+)/x\?id=\1&z=1", request.path, re.ASCII)[1]
        assert (unquote(value), request.headers["X-Evil"]) == (request.row["k"], None)
    assert [json.loads(entry["record"])["k"] for entry in rejected()] == bad
    assert all("cannot stand in a URL" in entry["error"] for entry in rejected())


def test_keys_of_other_types_are_written_as_in_json_and_null_is_never_sent(weir, receiver):
    columns = "n INT, t TIMESTAMP(0), b BOOLEAN, PRIMARY KEY (n, t, b) NOT ENFORCED"
    sink = http_table(receiver.up().url + "/{b}/{t}/{n}", columns)
    rows = [{"n": n, "t": "2026-03-02 08:00:00", "b": True} for n in (-5, None)]
    result = send(weir, sink, rows, "--step-rows", 1, columns="n INT, t TIMESTAMP(0), b BOOLEAN", code=1)
    assert [request.path for request in receiver.requests] == ["/true/2026-03-02T08%3A00%3A00/-5"]
    assert "NULL" in result.err


def test_a_held_key_holds_up_only_its_own_rows_even_of_later_steps(weir, receiver):
    receiver.up().answer = lambda request: receiver.hang(request) if request.row["n"] == 0 else 200
    with live(weir, table("source", "k STRING, n INT", "-") + http_table(receiver.url, KEYED) + COPY) as job:
        job.feed(lines([{"k": "held", "n": 0}]))
        wait_until(lambda: receiver.requests)
        job.feed(lines({"k": "held" if n % 2 else "free", "n": n} for n in range(1, 41)))
        wait_until(lambda: len(receiver.requests) >= 21)
        assert [request.row["n"] for request in receiver.requests] == list(range(0, 41, 2))
        receiver.released.set()
        wait_until(lambda: len(receiver.requests) == 41)
        assert [request.row["n"] for request in receiver.requests[21:]] == list(range(1, 41, 2))
        job.stop()


def test_as_many_requests_are_under_way_as_the_option_says(weir, receiver):
    together, under_way, most = threading.Barrier(3, timeout=60), set(), []

    def answer(request):
        under_way.add(request.key)
        most.append(len(under_way))
        together.wait()
        under_way.remove(request.key)
        return 200

    receiver.up().answer = answer
    send(weir, http_table(receiver.url, options={"sink.requests.max-inflight": 3}), numbered(range(12)))
    assert (max(most), len(most)) == (3, 12)


def test_changes_without_a_key_go_in_order_through_a_retry(weir, receiver):
    receiver.up().answer = in_turn(200, 503)
    sink = http_table(receiver.url, "n BIGINT", {"changelog": "retract"})
    send(weir, sink, numbered(range(3)), "--step-rows", 1, query="INSERT INTO hook SELECT SUM(n + 1) FROM source")
    changes = [(request.row["_op"], request.row["n"]) for request in receiver.requests]
    assert changes == [("+I", 1), ("-U", 1), ("-U", 1), ("+U", 3), ("-U", 3), ("+U", 6)]


def test_what_is_not_the_fault_of_a_row_is_tried_again_with_the_same_key(weir, receiver):
    statuses = [401, 403, 408, 425, 429, 500, 503, 599, 0]
    answers = {status: in_turn(status or None, status or None) for status in statuses}
    receiver.up().answer = lambda request: answers[request.row["n"]](request)
    result = send(weir, http_table(receiver.url), numbered(statuses))
    assert Counter(request.row["n"] for request in receiver.requests) == dict.fromkeys(statuses, 3)
    assert len({(request.key, request.body) for request in receiver.requests}) == len(statuses)
    first, second, third = (request.at for request in receiver.requests if request.row["n"] == 500)
    assert (second - first >= 0.045, third - second >= 0.095) == (True, True)
    assert "0 rejected, 9 written" in result.err


def test_a_request_that_gets_no_answer_in_time_is_sent_again(weir, receiver):
    receiver.up().answer = lambda request: receiver.hang(request) if request is receiver.requests[0] else 200
    send(weir, http_table(receiver.url, options={"http.sink.request.timeout": "300 ms"}), numbered([1]))
    assert len(receiver.requests) >= 2
    assert receiver.numbers() == [1]


def test_retry_after_is_honoured_in_both_forms(weir, receiver):
    with contextlib.closing(Receiver()) as other:
        until = []

        def by_date(request):
            until.append(int(time.time()) + 1)
            return 200 if len(until) > 1 else (503, {"Retry-After": formatdate(until[0], usegmt=True)}, b"")

        receiver.up().answer = in_turn((429, {"Retry-After": 1}, b""))
        other.up().answer = by_date
        sinks = http_table(receiver.url) + http_table(other.url, name="other")
        send(weir, sinks, numbered([1]), query=COPY + "; INSERT INTO other SELECT * FROM source")
        assert receiver.requests[1].at - receiver.requests[0].at >= 0.99
        assert other.requests[1].at >= until[0] - 0.01


def test_retry_after_is_bounded_and_does_not_delay_a_stop(weir, receiver):
    receiver.up().answer = in_turn((429, {"Retry-After": 999_999}, b""))
    with live(weir, table("source", "n INT", "-") + http_table(receiver.url) + COPY) as job:
        job.feed(lines(numbered([1])))
        wait_until(lambda: "status 429, and is left alone for 900 s" in job.said())
        job.feed(lines(numbered([2])))
        job.stop()
    assert receiver.numbers() == [1]


def test_permanent_failures_are_diverted_and_no_redirect_is_followed(weir, receiver):
    statuses = [200, 301, 307, 400, 404, 409, 204, 422]
    receiver.up().answer = lambda r: (r.row["n"], {"Location": "/else"}, b"no\x1b\xff" if r.row["n"] >= 400 else b"")
    result = send(weir, http_table(receiver.url, options=ONE_AT_A_TIME), numbered(statuses), "--rejected", "rejected")
    assert [(request.path, request.row["n"]) for request in receiver.requests] == [("/", n) for n in statuses]
    assert [json.loads(entry["record"])["n"] for entry in rejected()] == [301, 307, 400, 404, 409, 422]
    error = "the receiver answered a POST with status 400: no\\x1b"
    assert rejected()[2] == {"table": "hook", "error": error, "record": '{"n":400}'}
    assert "8 rows read, 0 late, 6 rejected, 2 written" in result.err
    assert "status 301: a redirect, which weir does not follow" in result.err


def test_on_error_fail_stops_at_the_row_and_divert_is_the_way_past_it(weir, receiver):
    receiver.up().answer = lambda request: 400 if request.row["n"] == 2 else 200
    flags = ["--state", "state", "--rejected", "rejected"]
    sink = table("source", "n INT", "in.jsonl") + http_table(receiver.url, options=ONE_AT_A_TIME | {"on-error": "fail"})
    Path("in.jsonl").write_text(lines(numbered([1, 2, 3])))
    result = weir("run", "-e", sink + COPY, *flags)
    assert result.code == 1
    assert 'table "hook": the receiver answered a POST with status 400. The row: {"n":2}' in result.err
    assert receiver.numbers() == [1, 2]
    assert weir("run", "-e", sink.replace("'fail'", "'divert'") + COPY, *flags).code == 0
    assert (receiver.numbers(), [entry["record"] for entry in rejected()]) == ([1, 2, 3], ['{"n":2}'])


def test_an_answer_without_end_is_cut_off(weir, receiver):
    def answer(request):
        head, filler = [(b"\r\n", b"x" * 65536), (b"", b"A: b\r\n" * 10000)][request.row["n"]]
        request.out.write(b"HTTP/1.1 200 OK\r\n" + head)
        for _ in range(2000):
            request.out.write(filler)
        outlasted.append(request)

    outlasted = []
    receiver.up().answer = answer
    assert "2 written" in send(weir, http_table(receiver.url), numbered([0, 1])).err
    assert (len(receiver.requests), outlasted) == (2, [])


def test_certificates_are_verified(weir, receiver, tmp_path):
    _, certificate, _, key = make_certificate(tmp_path / "tls", "-nodes", *EC_KEY)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    trusting = {"http.security.cert.server": certificate}
    source = table("source", "n INT", "-")
    url = receiver.up(context).url
    with contextlib.closing(Receiver("127.0.0.2")) as misnamed:
        for state, sink, cause in [
            ("untrusted", http_table(url), "self-signed certificate"),
            ("misnamed", http_table(misnamed.up(context).url, options=trusting), "'127.0.0.2'"),
        ]:
            with live(weir, source + sink + COPY, state=state) as job:
                job.feed(lines(numbered([1])))
                wait_until(lambda job=job: "cannot be written for now" in job.said())
                assert cause in job.stop().err
    assert receiver.requests + misnamed.requests == []
    assert weir("run", "-e", source + http_table(url, options=trusting) + COPY, "--state", "untrusted").code == 0
    assert receiver.numbers() == [1]
    missing = http_table(url, options={"http.security.cert.server": "none.pem"})
    assert "cannot read the certificates in none.pem" in send(weir, missing, [], code=1).err


def test_the_environment_names_no_proxy(weir, receiver, monkeypatch):
    with contextlib.closing(Receiver()) as proxy:
        for name in ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        proxy.up()
        send(weir, http_table(receiver.up().url), numbered([1]))
        assert (proxy.numbers(), receiver.numbers()) == ([], [1])


def test_secrets_are_sent_and_never_shown(weir, receiver):
    receiver.up().answer = lambda r: (400, {}, f"bad {r.headers['X-Token'].split()[1]}".encode())
    url = receiver.url.replace("//", "//ann:hunter%402@")
    sink = http_table(url, options={"http.sink.header.X-Token": "Bearer sesame"})
    said = send(weir, sink, numbered([1]), "--rejected", "rejected", "--state", "state").err
    assert receiver.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"ann:hunter@2").decode()
    assert "not shown, since it may hold a secret" in rejected()[0]["error"]
    said += send(weir, sink.replace("/ann", "/bob"), [], "--state", "state", code=1).err
    said += send(weir, sink.replace("'url'", "'x' = '1', 'url'"), [], code=2).err
    said += send(weir, sink.replace("'http.sink.h", "'x' = '1', 'http.sink.h"), [], code=2).err
    said += send(weir, sink, [], query="EXPLAIN " + COPY).out
    assert not re.search("hunter|sesame", said), said


REFUSED = {
    "scheme": ("file:///x", {}, "must begin with http:// or https://"),
    "no-host": ("http:///x", {}, "has no host"),
    "host": ("http://{k}/", {}, "only in its path or its query"),
    "port": ("http://127.0.0.1:{k}", {}, "only in its path or its query"),
    "bad-port": ("http://127.0.0.1:99999/", {}, "is no URL"),
    "not-key": ("URL/{n}", {}, "{n}, which is no column of the PRIMARY KEY"),
    "part-of-key": ("URL/{k}", {}, "lacks {j}"),
    "brace": ("URL/{k", {}, "encloses no column"),
    "escape": ("URL/%2{k}", {}, "without two hex digits"),
    "fragment": ("URL/#{k}", {}, "not percent-encoded"),
    "parameter": ("URL/?a=1&{k}=2", {}, "only as a value"),
    "retract": ("URL/{k}/{j}", {"changelog": "retract"}, "cannot take 'changelog' = 'retract'"),
    "exactly-once": ("URL", {"delivery": "exactly-once"}, "a request whose answer is lost must be sent again"),
    "at-most-once": ("URL", {"delivery": "at-most-once"}, "'at-most-once' is not supported"),
    "csv": ("URL", {"format": "csv"}, "the format 'csv' is not supported"),
    "header-name": ("URL", {"http.sink.header.a b": "1"}, "cannot be the name of a header"),
    "header-value": ("URL", {"http.sink.header.a": "1\r\nb: 2"}, "has a line end"),
    "own-header": ("URL", {"http.sink.header.idempotency-key": "1"}, "cannot be set"),
    "timeout": ("URL", {"http.sink.request.timeout": "30"}, "with a unit"),
    "in-flight": ("URL", {"sink.requests.max-inflight": "0"}, "from 1 to 256"),
    "flink": ("URL", {"insert-method": "PUT"}, "'insert-method' is not supported"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_declaration_is_refused_by_name(weir, receiver, case):
    url, options, message = REFUSED[case]
    columns = "k STRING, j INT, n INT, PRIMARY KEY (k, j) NOT ENFORCED"
    result = weir("run", "-e", http_table(url.replace("URL", receiver.url), columns, options))
    assert (result.code, message in result.err) == (2, True), result.err


def test_weir_test_stands_in_for_the_table(weir, receiver):
    Path("job.sql").write_text(table("source", "n INT", "-") + http_table(receiver.up().url) + COPY)
    Path("job.test").write_text(".load job.sql\n.run\n\nINSERT INTO source VALUES (7);\n---- into hook\nn\n7\n")
    result = weir("test", "job.test")
    assert (result.code, receiver.requests) == (0, []), result.out + result.err

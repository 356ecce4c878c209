"""The http sink and its courier in a server: jobs, single statements, and rights."""

import contextlib
import ssl
from pathlib import Path

import psycopg
import pytest

from certificates import EC_KEY, make_certificate
from http_receiver import http_table
from serving import FREE_PORTS, eventually

SOURCE = "CREATE TABLE source (n INT);"
JOB = "CREATE JOB j AS INSERT INTO hook SELECT * FROM source;"


def await_row(server, query, *row):
    eventually(lambda: server.sql(query) == [row], f"{row} from {query}")


def await_state(server, state, has_backlog=True):
    await_row(server, "SELECT state, backlog > 0 FROM weir.connectors", state, has_backlog)


def await_sleep(server):
    """No thread is at work, twenty times in a row, which a server that spins never shows."""

    def sleeps():
        with contextlib.suppress(OSError):
            return all(") S " in task.read_text() for task in Path(f"/proc/{server.pid}/task").glob("*/stat"))

    eventually(lambda: all(sleeps() for _ in range(20)), "the server to sleep")


@pytest.mark.threads
def test_a_backlog_outlasts_a_pause_a_stop_and_a_kill(server, receiver):
    server.sql(SOURCE + http_table(receiver.url) + JOB)
    server.sql("INSERT INTO source VALUES (1), (2)")
    await_state(server, "retrying")
    [(job, name, error, since)] = server.sql("SELECT job, name, error, since FROM weir.connectors")
    assert (job, name, "connect" in error, since is None) == ("j", "hook", True, False)
    server.sql("INSERT INTO source VALUES (3)")
    await_row(server, "SELECT state, rows_read FROM weir.jobs", "running", 3)
    await_sleep(server)
    server.sql("PAUSE j")
    await_state(server, "paused")
    server.sql("RESUME j")
    for end in (server.stop, server.kill):
        await_state(server, "retrying")
        end()
        server.start()
    await_state(server, "retrying")
    receiver.up()
    await_state(server, "running", has_backlog=False)
    assert sorted(request.row["n"] for request in receiver.requests) == [1, 2, 3]


def test_a_receiver_that_hangs_holds_up_no_shutdown(server, receiver):
    receiver.up().answer = receiver.hang
    server.sql(SOURCE + http_table(receiver.url, options={"http.sink.request.timeout": "1 h"}) + JOB)
    server.sql("INSERT INTO source VALUES (1)")
    eventually(lambda: receiver.requests)
    server.stop()
    receiver.released.set()
    server.start()
    eventually(lambda: len(receiver.requests) == 2)
    assert receiver.numbers() == [1]


@pytest.mark.parametrize("paused", [False, True], ids=["running", "paused since the start"])
def test_dropping_a_job_with_a_backlog_is_logged(server, receiver, paused):
    server.sql(SOURCE + http_table(receiver.url) + JOB)
    server.sql("INSERT INTO source VALUES (1)")
    await_state(server, "retrying")
    if paused:
        server.sql("PAUSE j")
        server.stop()
        server.start()
    server.sql("DROP JOB j")
    eventually(lambda: 'job "j" was dropped with rows that table "hook" had not taken' in server.stderr())
    assert server.sql("SELECT * FROM weir.connectors") == []


@pytest.mark.parametrize("query", ["SELECT * FROM file", "SELECT * FROM source LIMIT 2"], ids=["file", "limit"])
def test_a_job_that_ends_finishes_only_when_all_is_delivered(serve, receiver, tmp_path, query):
    (tmp_path / "in.jsonl").write_text('{"n":1}\n{"n":2}\n')
    file = f"CREATE TABLE file (n INT) WITH ('connector'='filesystem', 'path'='{tmp_path}/in.jsonl', 'format'='json');"
    server = serve(init=SOURCE + file + http_table(receiver.url) + f"CREATE JOB j AS INSERT INTO hook {query}")
    server.sql("INSERT INTO source VALUES (1), (2)")
    await_state(server, "retrying")
    server.stop()
    server.start()
    server.sql("INSERT INTO source VALUES (3)")
    await_state(server, "retrying")
    await_sleep(server)
    assert server.sql("SELECT state FROM weir.jobs") == [("running",)]
    receiver.up()
    await_row(server, "SELECT state FROM weir.jobs", "finished")
    assert receiver.numbers() == [1, 2]


def test_a_diverted_row_is_listed_once_and_counted_across_restarts(server, receiver):
    receiver.up().answer = lambda request: (422, {}, b"odd") if request.row["n"] % 2 else 200
    server.sql(SOURCE + http_table(receiver.url) + JOB)
    for n, end in ((1, server.kill), (3, server.stop)):
        server.sql(f"INSERT INTO source VALUES ({n}), ({n + 1})")
        eventually(lambda: receiver.numbers()[-1:] == [n + 1])  # noqa: B023
        end()
        server.start()
    await_row(server, "SELECT backlog, rows_diverted FROM weir.connectors", 0, 2)
    assert server.sql("SELECT rows_read, rows_rejected, rows_written FROM weir.jobs") == [(4, 2, 2)]
    await_row(server, "SELECT COUNT(*) FROM weir.rejected_rows", 2)
    assert sorted(server.sql("SELECT job, source, error, record FROM weir.rejected_rows")) == [
        ("j", "hook", "the receiver answered a POST with status 422: odd", f'{{"n":{n}}}') for n in (1, 3)
    ]


def test_a_failed_job_goes_on_once_its_table_diverts(server, receiver):
    receiver.up().answer = lambda request: 400
    server.sql(SOURCE + http_table(receiver.url, options={"on-error": "fail"}) + JOB)
    server.sql("INSERT INTO source VALUES (1)")
    await_row(server, "SELECT state, error LIKE '%status 400%' FROM weir.connectors", "failed", True)
    server.sql("ALTER TABLE hook SET ('on-error' = 'divert'); RESUME j")
    await_row(server, "SELECT record FROM weir.rejected_rows", '{"n":1}')


def test_a_token_is_never_shown_and_can_be_replaced_under_a_backlog(serve, receiver):
    receiver.up().answer = lambda r: 200 if r.headers["X-Token"] == "sesame-2" else (401, {}, b"sesame-1")
    server = serve(env={"TOKEN": "sesame-2"})
    url = receiver.url.replace("//", "//ann:hunter2@")
    server.sql(SOURCE + http_table(url, options={"http.sink.header.X-Token": "sesame-1"}) + JOB)
    server.sql("INSERT INTO source VALUES (1)")
    await_row(server, "SELECT error FROM weir.connectors", "the receiver answered with status 401")
    server.sql("ALTER TABLE hook SET ('http.sink.header.X-Token' = '${env:TOKEN}')")
    await_state(server, "running", has_backlog=False)
    assert (receiver.numbers(), receiver.requests[-1].headers["X-Token"]) == ([1], "sesame-2")
    queries = [f"SELECT * FROM weir.{name}" for name in ("objects", "schema_versions", "audit", "jobs", "operators")]
    queries += ["SHOW CREATE TABLE hook", "SHOW CREATE JOB j", "EXPLAIN INSERT INTO hook SELECT * FROM source"]
    shown = str([server.sql(query) for query in queries]) + server.stderr()
    assert ("sesame" in shown, "hunter" in shown, "${env:TOKEN}" in shown) == (False, False, True), shown


def test_the_token_of_a_new_address_does_not_go_to_the_old_one(server, receiver):
    server.sql(SOURCE + http_table(receiver.up().url, options={"http.sink.header.X-Token": "old"}) + JOB)
    server.sql(f"ALTER TABLE hook SET ('url' = '{receiver.url}/new', 'http.sink.header.X-Token' = 'new')")
    server.sql("PAUSE j; RESUME j; INSERT INTO source VALUES (1)")
    eventually(lambda: receiver.requests)
    assert [(request.path, request.headers["X-Token"]) for request in receiver.requests] == [("/", "old")]


def test_init_sql_notices_another_place_behind_a_password(weir, serve, receiver):
    sql = http_table(receiver.url.replace("//", "//ann:hunter2@") + "/a")
    server = serve(init=sql)
    server.stop()
    server.args[0].write_text(sql.replace("/a'", "/b'"))
    result = weir("serve", server.args[0], "--data", server.data_dir, *FREE_PORTS)
    assert (result.code, "OR REPLACE" in result.err, "hunter" in result.err) == (2, True, False), result.err


def test_a_single_insert_is_answered_when_its_rows_are_delivered(server, receiver):
    server.sql(SOURCE + http_table(receiver.url))
    with pytest.raises(psycopg.errors.QueryCanceled):
        server.sql("SET 'query.timeout' = '50 ms'; INSERT INTO hook VALUES (0)")
    receiver.up().answer = lambda request: 400 if request.row["n"] == 9 else 200
    server.sql("INSERT INTO hook VALUES (1), (2)")
    server.sql("INSERT INTO hook VALUES (%s)", (3,))
    server.sql("INSERT INTO source VALUES (4)")
    server.sql("SET 'execution.runtime-mode' = 'batch'; INSERT INTO hook SELECT * FROM source")
    assert [n for n in receiver.numbers() if n] == [1, 2, 3, 4]
    with pytest.raises(psycopg.DataError, match='table "hook": the receiver answered a POST with status 400'):
        server.sql("INSERT INTO hook VALUES (9)")
    with pytest.raises(psycopg.Error, match="COPY"), server.connect() as db, db.cursor().copy("COPY hook FROM STDIN"):
        pass
    with pytest.raises(psycopg.Error, match="the http connector only writes"):
        server.sql("SELECT * FROM hook")


def test_only_an_administrator_chooses_where_rows_go(serve, receiver, tmp_path):
    _, certificate, _, key = make_certificate(tmp_path / "files", "-nodes", *EC_KEY)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    url = receiver.up(context).url
    server = serve("--files", tmp_path / "files", env={"WEIR_ADMIN_PASSWORD": "root"})
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="not among the server's files"):
        server.sql(http_table(url, options={"http.security.cert.server": "../cert.pem"}))
    server.sql(SOURCE + http_table(url, options={"http.security.cert.server": "cert.pem"}))
    server.sql("CREATE USER ann PASSWORD 'a'; GRANT READ ON source TO ann; GRANT ADMINISTER ON 'j*' TO ann")
    with server.connect("ann", "a") as ann:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            ann.execute(JOB)
        server.sql("GRANT WRITE ON hook TO ann")
        ann.execute(JOB)
        server.sql("ALTER TABLE hook OWNER TO ann")
        hint = f"/*+ OPTIONS('url' = '{url}/else') */"
        for sql in [
            http_table(url, name="j2"),
            f"CREATE TABLE j2 WITH ('url' = '{url}/else') LIKE hook",
            f"ALTER TABLE hook SET ('url' = '{url}/else')",
            "ALTER TABLE hook SET ('http.sink.header.Host' = 'else')",
            f"INSERT INTO hook {hint} VALUES (1)",
            f"CREATE JOB j2 AS INSERT INTO hook {hint} SELECT * FROM source",
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege, match="reach other hosts"):
                ann.execute(sql)
        ann.execute("INSERT INTO hook VALUES (1)")
    server.sql(f"INSERT INTO hook {hint} VALUES (2)")
    server.sql("INSERT INTO source VALUES (3)")
    eventually(lambda: len(receiver.requests) == 3)
    assert [(request.path, request.row["n"]) for request in receiver.requests] == [("/", 1), ("/else", 2), ("/", 3)]


def test_a_step_that_fails_commits_nothing_with_a_delivery(server, receiver):
    """The first request is answered while the job, which has failed after it wrote `copy`, waits for that."""
    receiver.up().answer = receiver.hang
    server.sql(SOURCE + http_table(receiver.url) + "CREATE TABLE copy (n INT)")
    server.sql("CREATE TABLE total (n INT) WITH ('changelog' = 'retract')")
    inserts = [f"INSERT INTO {sink} FROM source;" for sink in ("hook SELECT *", "copy SELECT *", "total SELECT SUM(n)")]
    server.sql(f"EXECUTE STATEMENT SET BEGIN {''.join(inserts)} END")
    server.sql("INSERT INTO source VALUES (1)")
    eventually(lambda: receiver.requests)
    server.sql(f"INSERT INTO source VALUES ({2**31 - 1})")
    receiver.released.set()
    await_row(server, "SELECT state FROM weir.jobs", "failed")
    assert (server.sql("SELECT n FROM copy"), receiver.numbers()) == ([(1,)], [1])

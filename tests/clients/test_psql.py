"""psql: its backslash commands, and a session as people type it."""

import signal
import subprocess

import pytest

from client_set import PSQL, environment, psql
from serving import TIMEOUT_SECONDS

TOTALS = "SELECT region, sum(rate) AS total FROM rates GROUP BY region"


@pytest.fixture
def shop(server):
    server.sql(f"""
        CREATE TABLE rates (rate DECIMAL(8, 2), code VARCHAR(3), region INT, PRIMARY KEY (region, code) NOT ENFORCED);
        CREATE TABLE "Sale's" (id BIGINT NOT NULL COMMENT 'From the till', at TIMESTAMP_LTZ(3), tags ARRAY<CHAR(2)>,
          place ROW<x INT>, successor AS id + 1);
        COMMENT ON TABLE rates IS 'By region';
        CREATE VIEW dear AS SELECT code FROM rates WHERE rate > 1;
        CREATE MATERIALIZED VIEW totals AS {TOTALS}""")
    return server


def test_lists(shop):
    sales, rates = "public|Sale's|table|weir", "public|rates|table|weir"
    dear, totals = "public|dear|view|weir", "public|totals|materialized view|weir"
    for command, lines in {
        r"\dt": [sales, rates],
        r"\dv": [dear],
        r"\dm": [totals],
        r"\d": [sales, dear, rates, totals],
        r"\di": ["public|rates_pkey|index|weir|rates", "public|totals_pkey|index|weir|totals"],
        r"\dt r*": [rates],
        r"""\dt public."Sale'"? """: [sales],
        r"\dt+ rates": [rates + "|permanent|||By region"],
        r"\dn": ["public|weir", "weir|weir"],
        r"\dn+ p*c": ["public|weir||"],
    }.items():
        assert psql(shop, command, "--tuples-only") == lines, command
    assert "weir|jobs|table" in [line.rpartition("|")[0] for line in psql(shop, r"\dt weir.*")]
    for command in (r"\l", r"\l+"):
        assert [line.split("|")[:3] for line in psql(shop, command, "--tuples-only")] == [["weir", "weir", "UTF8"]]


def test_describes_a_table(shop):
    assert psql(shop, r"\d rates") == [
        'Table "public.rates"',
        "Column|Type|Collation|Nullable|Default",
        "rate|numeric(8,2)|||",
        "code|character varying(3)||not null|",
        "region|integer||not null|",
        "Indexes:",
        '    "rates_pkey" PRIMARY KEY, hash (region, code)',
    ]
    assert psql(shop, r"""\d+ "Sale's" """)[2:] == [
        "id|bigint||not null||plain|||From the till",
        "at|timestamp(3) with time zone||||plain|||",
        "tags|character(2)[]||||plain|||",
        "place|json||||plain|||",
        "successor|bigint|||generated always as (id + 1) stored|plain|||",
    ]


def test_describes_views_and_all_that_a_pattern_finds(shop):
    assert psql(shop, r"\d+ dear")[2:] == [
        "code|character varying(3)||||plain|",
        "View definition:",
        "SELECT code FROM rates WHERE rate > 1",
    ]
    assert psql(shop, r"\d+ totals")[-2:] == ["View definition:", TOTALS]
    lines = psql(shop, r"\d t*")
    assert [line for line in lines if '"public.' in line] == [
        'Materialized view "public.totals"',
        'Index "public.totals_pkey"',
        'primary key, hash, for table "public.totals"',
    ]
    assert psql(shop, r"\d weir.jobs")[0] == 'Table "weir.jobs"'
    assert "Did not find" in psql(shop, r"\d jobs", fails=True)[0]
    assert psql(shop, r"TABLE totals \gdesc", "--tuples-only") == ["region|integer", "total|numeric(38,2)"]


@pytest.mark.parametrize("command", [r"\df", r"\du", r"\dp"])
def test_other_commands_fail_rather_than_list_nothing(server, command):
    assert "ERROR" in psql(server, command, fails=True)[0]


def test_session(server, tmp_path):
    (tmp_path / "in.csv").write_text('account,amount\n"b,1",2\nc,\n')
    script = rf"""
        CREATE TABLE entries (account text, amount int);
        CREATE MATERIALIZED VIEW total AS SELECT count(*) AS entries, sum(amount) AS amount FROM entries;
        INSERT INTO entries VALUES ('a', 1);
        \copy entries FROM '{tmp_path}/in.csv' CSV HEADER
        BEGIN; INSERT INTO entries VALUES ('d', 100); ROLLBACK;
        SELECT * FROM total;
        \copy (SELECT * FROM entries ORDER BY account) TO STDOUT CSV
        \set FETCH_COUNT 2
        SELECT account FROM entries ORDER BY 1;
    """
    assert psql(server, script, "--tuples-only") == [
        *("CREATE TABLE", "CREATE MATERIALIZED VIEW", "INSERT 0 1", "COPY 2", "BEGIN", "INSERT 0 1", "ROLLBACK"),
        *("3|3", "a,1", '"b,1",2', "c,", "a", "b,1", "c"),
    ]
    error = psql(server, "SELECT amont FROM entries", "--set=VERBOSITY=verbose", fails=True)
    assert "42703" in error[0] and error[1:3] == ["LINE 1: SELECT amont FROM entries", "               ^"]


def test_subscribes_until_interrupted(server):
    server.sql("CREATE TABLE t (n int); CREATE MATERIALIZED VIEW v AS SELECT n FROM t; INSERT INTO t VALUES (1)")
    command = ["stdbuf", "-oL", PSQL, "--no-psqlrc", "--command=COPY (SUBSCRIBE v) TO STDOUT"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(server), text=True, **pipes) as listener:
        try:
            assert listener.stdout.readline().split()[1:] == ["+I", "1"]
            server.sql("INSERT INTO t VALUES (2)")
            assert listener.stdout.readline().split()[1:] == ["+I", "2"]
        finally:
            listener.send_signal(signal.SIGINT)
        assert "cancel" in listener.communicate(timeout=TIMEOUT_SECONDS)[1].partition("ERROR")[2]

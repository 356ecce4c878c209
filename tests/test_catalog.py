"""A server's catalog: what it stores, how it is described and altered, and the system tables."""

import shutil

import psycopg
import pytest

from serving import FREE_PORTS, eventually
from viewing import MINUTES, SALES, TOTALS, Client, at


@pytest.fixture
def db(server):
    client = Client(server)
    client(SALES)
    return client


def names(db, show):
    return [row[0] for row in db(show)]


def test_everything_that_is_declared_outlasts_a_kill(server, db):
    db("""CREATE MACRO doubled(n) AS 2 * n;
           CREATE VIEW twice AS SELECT shop, doubled(amount) AS amount FROM sales;
           CREATE MATERIALIZED VIEW Totals COMMENT 'for each shop'
           AS SELECT shop, SUM(amount) AS total FROM twice GROUP BY shop;
           CREATE TABLE archive (name STRING COMMENT 'of a shop');
           CREATE JOB archiving AS INSERT INTO archive SELECT shop FROM sales;
           COMMENT ON COLUMN totals.total IS 'it''s doubled'; COMMENT ON TABLE sales IS 'tills'""")
    db.sell(("a", 2, 0))
    server.kill()
    server.start()
    db = Client(server)
    assert db("SHOW TABLES") == [("archive", "weir", None), ("sales", "weir", "tills")]
    assert db("SHOW VIEWS") == [
        ("Totals", "materialized view", "weir", "for each shop"),
        ("twice", "view", "weir", None),
    ]
    assert names(db, "SHOW MATERIALIZED VIEWS") == names(db, "SHOW JOBS LIKE 'tot%'") == ["Totals"]
    assert names(db, "SHOW MACROS") == ["doubled"]
    assert [row[:3] for row in db("SHOW TOPICS")] == [("Totals", 1, 1), ("archive", 1, 1), ("sales", 1, 1)]
    assert db("DESCRIBE totals") == [
        ("shop", "STRING", True, True, None, None),
        ("total", "INT", True, False, None, "it's doubled"),
    ]
    assert db("DESCRIBE archive") == [("name", "STRING", True, False, None, "of a shop")]
    assert names(db, "DESCRIBE twice") == ["shop", "amount"]
    assert db("DESCRIBE JOB archiving")[0][:3] == ("archiving", "job", "running")
    assert db("SELECT * FROM public.TOTALS") == [("a", 4)]
    made = db.one("SHOW CREATE TABLE sales")
    db("DROP TABLE sales CASCADE")
    assert names(db, "SELECT name FROM weir.objects ORDER BY 1") == ["archive", "doubled"]
    db(made)
    assert db.one("SHOW CREATE TABLE sales") == made
    assert db("SELECT * FROM sales") == []


def test_a_drop_is_refused_while_something_uses_it_and_frees_the_disk_when_not(weir, server, db):
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}; CREATE VIEW named AS SELECT shop FROM totals")
    db.sell(*[(f"shop {i}", 1, i) for i in range(30000)])
    assert db.one("SELECT COUNT(*) FROM named") == 30000
    db.refuses("DROP TABLE sales", 'materialized view "totals" uses it', "CASCADE")
    db.refuses("DROP VIEW totals", "DROP MATERIALIZED VIEW")
    db.refuses("DROP TABLE named", '"named" is a view')
    assert db.refuses("DROP TABLE nothing").sqlstate == "42P01"
    assert db.refuses(SALES).sqlstate == "42P07"
    db("DROP TABLE IF EXISTS nothing; DROP VIEW named; DROP MATERIALIZED VIEW totals; DROP TABLE sales")
    eventually(lambda: not list((server.data_dir / "snapshots").iterdir()))
    server.stop()
    assert sum(file.stat().st_size for file in (server.data_dir / "segments").iterdir()) < 10000
    assert weir("check", server.data_dir).code == 0


def test_a_table_is_altered_under_its_rows_and_its_views(server, db):
    db("CREATE MATERIALIZED VIEW whole AS SELECT * FROM sales")
    db.sell(("a", 1, 0))
    db("ALTER TABLE sales ADD COLUMN note STRING, ALTER COLUMN amount TYPE BIGINT")
    assert db.notices == ['The materialized view "whole" keeps the table\'s columns as they were when it was made.']
    db("INSERT INTO sales VALUES ('b', 2, %s, 'new')", [at(1)])
    server.stop()
    server.start()
    db = Client(server)
    assert db("SELECT * FROM sales") == [("a", 1, at(0), None), ("b", 2, at(1), "new")]
    assert db("SELECT * FROM whole") == [("a", 1, at(0)), ("b", 2, at(1))]
    db.refuses("ALTER TABLE sales DROP COLUMN shop", 'materialized view "whole" reads it')
    db.refuses("ALTER TABLE sales ALTER COLUMN amount TYPE INT", "amount")
    db.refuses("ALTER TABLE sales SET ('partitions' = '2')", "changing the partitions")
    db("ALTER TABLE sales DROP COLUMN note; ALTER TABLE sales SET ('retention' = '7 d')")
    db.refuses("ALTER TABLE sales ADD COLUMN note INT", "stored rows may have it as STRING")
    assert db.one("SELECT retention_ms FROM weir.topics WHERE name = 'sales'") == 7 * 86400000
    history = db("SELECT version, changed_by, definition FROM weir.schema_versions WHERE name = 'sales' ORDER BY 1")
    assert [(version, user, "note" in sql) for version, user, sql in history] == [
        (1, "weir", False),
        (2, "weir", True),
        (3, "weir", False),
        (4, "weir", False),
    ]


def test_replacing_a_table_keeps_its_rows_or_is_refused(db):
    db.sell(("a", 1, 0))
    db("CREATE OR REPLACE TABLE sales (shop STRING, amount BIGINT, note STRING)")
    assert db("SELECT * FROM sales") == [("a", 1, None)]
    db.refuses("CREATE OR REPLACE TABLE sales (shop INT)", "stored rows may have it as STRING")
    db.refuses("CREATE OR REPLACE TABLE sales (shop STRING PRIMARY KEY NOT ENFORCED)", "PRIMARY KEY cannot be changed")


def test_a_job_keeps_the_view_the_macro_and_the_settings_that_it_was_made_with(server, db):
    db("""SET 'table.local-time-zone' = 'Asia/Tokyo'; CREATE MACRO f(n) AS n + 1;
          CREATE VIEW v AS SELECT f(amount) AS n FROM sales;
          CREATE MATERIALIZED VIEW m AS SELECT n, CAST(TO_TIMESTAMP_LTZ(n, 0) AS STRING) AS shown FROM v;
          CREATE OR REPLACE MACRO f(n) AS n + 100; CREATE OR REPLACE VIEW v AS SELECT -f(amount) AS n FROM sales""")
    server.kill()
    server.start()
    db = Client(server)
    db.sell(("a", 1, 0))
    assert db("SELECT * FROM m") == [(2, "1970-01-01 09:00:02.000")]
    assert db("SELECT * FROM v") == [(-101,)]
    db.refuses("DROP MACRO f", "uses it")
    db.refuses("CREATE OR REPLACE VIEW v AS SELECT * FROM v", "would use itself")


@pytest.mark.parametrize(
    ("sql", "phrase"),
    [
        ("CREATE TABLE `job/7` (n INT)", "cannot hold /"),
        ("CREATE TABLE `weir.audit` (n INT)", "the server's own"),
        ("CREATE TABLE weir.mine (n INT)", 'schema "weir"'),
        ("CREATE TABLE SALES (n INT)", "already exists"),
        ("CREATE TEMPORARY TABLE t (n INT)", "TEMPORARY in a server is not supported"),
        ("CREATE TABLE t (n INT) WITH ('partitions' = '0')", "from 1 to"),
        ("CREATE TABLE t (n INT) WITH ('retension' = '1 d')", "retention"),
        ("CREATE TABLE t (n INT) WITH ('format' = 'csv')", "not supported in a topic"),
        ("CREATE MATERIALIZED VIEW v WITH ('restate' = 'x') AS TABLE sales", "has no option"),
        ("CREATE MATERIALIZED VIEW v AS TABLE weir.jobs", "not supported in a materialized view"),
        ("CREATE MATERIALIZED VIEW v AS TABLE sale", 'Did you mean "sales"'),
        ("INSERT INTO weir.audit (action) VALUES ('x')", "can only be read"),
        ("SELECT * FROM weir.job", 'Did you mean "jobs"'),
        ("PAUSE sales", 'job "sales" does not exist'),
        ("SUBSCRIBE sales", "Make a materialized view"),
    ],
)
def test_what_is_refused(db, sql, phrase):
    db.refuses(sql, phrase)


def test_the_audit_trail_says_who_changed_what_and_no_more(server, db):
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}; PAUSE totals; CREATE TABLE IF NOT EXISTS sales (n INT)")
    db.refuses("DROP TABLE sales")
    db.sell(("a", 1, 0))
    other = Client(server, user="ana")
    other("DROP TABLE sales CASCADE")
    trail = db("SELECT user_name, action, object, statement, address FROM weir.audit")
    assert [row[:3] for row in trail] == [
        ("weir", "CREATE TABLE", "sales"),
        ("weir", "CREATE MATERIALIZED VIEW", "totals"),
        ("weir", "PAUSE", "totals"),
        ("ana", "DROP BY CASCADE", "totals"),
        ("ana", "DROP TABLE", "sales"),
    ]
    assert trail[0][3] == SALES
    assert trail[0][4].startswith("127.0.0.1:")


def test_system_tables_say_what_holds_a_window_open_and_who_holds_the_state(server):
    db = Client(server)
    db(f"{SALES} WITH ('partitions' = '2', 'idle-timeout' = '0'); CREATE MATERIALIZED VIEW minutes AS {MINUTES}")
    db.sell(("a", 1, 200), ("a", 1, 30), ("a", 1, 10))
    assert db("SELECT source_partition, next_offset, watermark, holds_back FROM weir.watermarks ORDER BY 1") == [
        (0, 2, at(195), False),
        (1, 1, at(25), True),
    ]
    since = db.one("SELECT since FROM weir.watermarks WHERE holds_back")
    db.sell(("a", 1, 20))
    assert db("SELECT since FROM weir.watermarks WHERE holds_back") == [(since,)]
    [(operator, closes)] = db("SELECT operator, next_window_closes FROM weir.operators WHERE state_bytes > 0")
    assert (operator.split()[0], closes) == ("Aggregate", at(59.999))
    assert db("SELECT rows_read, rows_late, rows_written, lag, watermark FROM weir.jobs") == [(4, 1, 0, 0, at(25))]
    assert db("SELECT source_partition, source_offset, missed_by_ms FROM weir.late_rows") == [(0, 1, 135002)]
    for (name,) in db("SELECT DISTINCT relation FROM weir.columns WHERE relation LIKE 'weir.%'"):
        described = names(db, f"DESCRIBE {name}")
        unquoted = db.connection.execute(f"SELECT {', '.join(described)} FROM {name}")
        assert [column.name for column in unquoted.description] == described


def test_a_prepared_statement_follows_the_catalog(db):
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    db.sell(("a", 1, 0))

    def look_up():
        return db.connection.execute("SELECT total FROM totals WHERE shop = %s", ["a"], prepare=True).fetchall()

    assert look_up() == [(1,)]
    with db.connection.cursor() as other:
        other.execute(f"CREATE OR REPLACE MATERIALIZED VIEW totals AS {TOTALS.replace('SUM(amount)', 'SUM(-amount)')}")
        assert look_up() == [(-1,)]
        other.execute(f"CREATE OR REPLACE MATERIALIZED VIEW totals AS {TOTALS.replace('SUM(amount)', 'MAX(shop)')}")
    with pytest.raises(psycopg.Error, match="no longer gives the columns"):
        look_up()


def test_a_script_and_a_server_refuse_each_others_folders(weir, server, tmp_path):
    server.stop()
    job = ("run", "-e", "SELECT 1", "--state")
    assert "is a server's data folder" in weir(*job, server.data_dir).err
    shutil.rmtree(server.data_dir)
    assert weir(*job, server.data_dir).code == 0
    assert "is a state folder" in weir("serve", "--data", server.data_dir, *FREE_PORTS).err


def test_a_drop_of_nothing_leaves_no_error_for_a_later_statement(db):
    db("DROP TABLE IF EXISTS nothing")
    db("DROP USER IF EXISTS nobody")
    db.sell(("a", 2, 0))
    assert db.one("SELECT COUNT(*) FROM sales") == 1

"""What an application does with psycopg 3. The PG* variables say where the server is."""

import datetime as dt
import threading
from contextlib import closing, contextmanager
from decimal import Decimal

import psycopg
from psycopg.types import TypeInfo

LOOPS = 8  # psycopg prepares a statement once it has run five times


def same(found, wanted):
    assert found == wanted, f"found {found!r}, wanted {wanted!r}"


@contextmanager
def fails_with(sqlstate):
    try:
        yield
    except psycopg.Error as error:
        same(error.sqlstate, sqlstate)
    else:
        raise AssertionError(f"no error {sqlstate}")


def total(db, account):
    return db.execute("SELECT entries, total FROM totals WHERE account = %s", [account]).fetchone()


def stored(db, account):
    return db.execute("SELECT count(*) FROM entries WHERE account = %s", [account]).fetchone()[0]


def create(db):
    db.execute("CREATE TABLE entries (account text NOT NULL, amount bigint)")
    db.execute(
        "CREATE MATERIALIZED VIEW totals AS "
        "SELECT account, count(*) AS entries, sum(amount) AS total FROM entries GROUP BY account"
    )
    db.execute(
        "CREATE TABLE things (id int, flag boolean, small smallint, big bigint, price numeric(12, 3), ratio real, "
        "measure double precision, label text, raw bytea, day date, moment time(6), wall timestamp(6), "
        "instant timestamptz, sizes int[], words text[])"
    )


def every_type(db):
    wall = dt.datetime(2026, 3, 2, 8, 0, 1, 234567)
    values = [True, -32768, 2**63 - 1, Decimal("-123456789.012"), 1.5, 1e-300, 'it\'s \\ "é"\n😀', b"\0\xff\\"]
    values += [dt.date(1969, 12, 31), wall.time(), wall, wall.replace(tzinfo=dt.timezone(dt.timedelta(hours=-5)))]
    values += [[1, None, 3], ["a,b", "", 'q"', "NULL"]]
    rows = [(n, *(values if n % 2 else [None] * len(values))) for n in range(2 * LOOPS)]
    for row in rows:
        db.execute(f"INSERT INTO things VALUES ({', '.join(['%s' if row[0] < LOOPS else '%b'] * len(row))})", row)
    for row in rows:
        same(db.execute("SELECT * FROM things WHERE id = %s", row[:1], binary=row[0] % 4 < 2).fetchall(), [row])
    same(db.execute("SELECT %s + %s", [wall, dt.timedelta(days=1)]).fetchone(), (wall + dt.timedelta(days=1),))


def reads_its_own_writes(db):
    for n in range(1, LOOPS + 1):
        same(db.execute("INSERT INTO entries VALUES (%s, %s)", ["own", n]).rowcount, 1)
        same(total(db, "own"), (n, n * (n + 1) // 2))


def batch(db):
    cursor = db.cursor()
    cursor.executemany("INSERT INTO entries VALUES (%s, %s)", [("batch", n) for n in range(1000)])
    same(cursor.rowcount, 1000)
    same(total(db, "batch"), (1000, 499500))


def transactions(db):
    with psycopg.connect(autocommit=True) as other:
        db.execute("INSERT INTO entries VALUES ('kept', 1)")
        same(stored(other, "kept"), 0)
        db.commit()
        same(stored(other, "kept"), 1)
    db.execute("INSERT INTO entries VALUES ('dropped', 1)")
    db.rollback()
    same(total(db, "dropped"), None)


def cursor(db):
    with db.cursor("walk") as walk:
        walk.itersize = 64
        walk.execute("SELECT amount FROM entries WHERE account = %s ORDER BY amount", ["batch"])
        same(walk.fetchmany(2), [(0,), (1,)])
        same([amount for (amount,) in walk], list(range(2, 1000)))


def copy(db):
    rows = [("copy\t1", 1), ("copy\\2\n", None)]
    with db.cursor().copy("COPY entries (account, amount) FROM STDIN") as sink:
        for row in rows:
            sink.write_row(row)
    query = "SELECT * FROM entries WHERE account LIKE 'copy%' ORDER BY account"
    for form in ("text", "binary"):
        with db.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT {form})") as source:
            source.set_types(["text", "int8"])
            same(list(source.rows()), rows)


def errors(db):
    for sql, sqlstate in [("SELEC 1", "42601"), ("SELECT * FROM nowhere", "42P01"), ("SELECT x FROM totals", "42703")]:
        db.execute("INSERT INTO entries VALUES ('failed', 1)")
        with fails_with(sqlstate):
            db.execute(sql)
        with fails_with("25P02"):
            db.execute("SELECT 1")
        db.rollback()
    same(total(db, "failed"), None)


def metadata(db):
    column = db.execute("SELECT price FROM things").description[0]
    same((column.name, column.type_code, column.precision, column.scale), ("price", 1700, 12, 3))
    db.commit()  # within a transaction, TypeInfo.fetch would set a savepoint
    for name in ("int8", "bigint"):
        found = TypeInfo.fetch(db, name)
        same((found.oid, found.array_oid, found.regtype), (20, 1016, "bigint"))
    same(TypeInfo.fetch(db, "hstore"), None)
    same(db.execute("SELECT current_user, pg_backend_pid()").fetchone(), (db.info.user, db.info.backend_pid))


def wrong_password(db):
    try:
        psycopg.connect(password="wrong")
    except psycopg.OperationalError as error:
        assert "password" in str(error), error
    else:
        raise AssertionError("a wrong password was accepted")


def subscribe_and_cancel(db):
    db.execute("CREATE MATERIALIZED VIEW news AS SELECT amount FROM entries WHERE account = 'news'")
    db.execute("INSERT INTO entries VALUES ('news', 1)")
    db.commit()
    with closing(psycopg.connect(autocommit=True)) as listener:
        changes = listener.cursor().stream("SUBSCRIBE news")
        same(next(changes)[1:], ("+I", 1))
        db.execute("INSERT INTO entries VALUES ('news', 2)")
        db.commit()
        same(next(changes)[1:], ("+I", 2))
        threading.Thread(target=listener.cancel).start()
        with fails_with("57014"):
            next(changes)
        same(listener.execute("SELECT 1").fetchone(), (1,))


STEPS = [create, every_type, reads_its_own_writes, batch, transactions, cursor, copy, errors, metadata]
with psycopg.connect() as connection:
    for step in [*STEPS, wrong_password, subscribe_and_cancel]:
        step(connection)
        connection.commit()
print("done")

"""PostgreSQL's catalog tables and functions, as weir answers them. tests/clients has what drivers ask of them."""

import psycopg
import pytest


def test_functions_of_the_connection_have_postgresql_s_names(server):
    with server.connect("o'brien", dbname="shop") as db:
        db.execute("SET TimeZone = 'Asia/Tokyo'")
        cursor = db.execute(
            "SELECT pg_catalog.version(), current_user, session_user, current_schema, current_database(), "
            "pg_backend_pid()::bigint, current_setting('timezone')"
        )
        found = {column.name: value for column, value in zip(cursor.description, cursor.fetchone(), strict=True)}
        assert found.pop("version").startswith("PostgreSQL 15.0 (weir ")
        assert found == {
            "current_user": "o'brien",
            "session_user": "o'brien",
            "current_schema": "public",
            "current_database": "shop",
            "pg_backend_pid": db.info.backend_pid,
            "current_setting": "Asia/Tokyo",
        }


def test_a_prepared_query_follows_the_catalog_and_the_settings(server):
    sql = "SELECT count(*), current_setting('application_name') FROM pg_tables WHERE schemaname = %s"
    with server.connect() as db:
        for n in range(3):
            db.execute(f"SET application_name = 'step {n}'")
            assert db.execute(sql, ["public"], prepare=True).fetchall() == [(n, f"step {n}")]
            server.sql(f"CREATE TABLE t{n} (a INT)")


def test_descriptions_follow_each_kind_of_change(server):
    sql = """SELECT pg_get_userbyid(relowner), obj_description(oid), relnatts FROM pg_class
        WHERE relname = 'jobs' AND pg_table_is_visible(oid)"""
    for change, rows in [
        ("CREATE TABLE jobs (a INT)", [("weir", None, 1)]),
        ("COMMENT ON TABLE jobs IS 'Mine'", [("weir", "Mine", 1)]),
        ("ALTER TABLE jobs ADD COLUMN b INT", [("weir", "Mine", 2)]),
        ("DROP TABLE jobs", []),
    ]:
        assert server.sql(f"{change}; {sql}") == rows


def test_users_names_and_text_are_left_alone(server):
    server.sql("""CREATE TABLE t (`user` STRING, version INT, "current_user" STRING, pg_rating STRING)""")
    server.sql("INSERT INTO t VALUES ('a', 1, 'b', 'COLLATE default')")
    sql = """SELECT user, version, "current_user", pg_rating FROM t WHERE pg_rating = 'COLLATE default'"""
    assert server.sql(sql) == [("a", 1, "b", "COLLATE default")]


def test_tables_describe_each_kind_of_relation(server):
    server.sql("""
        CREATE TABLE t (a DECIMAL(9, 2) NOT NULL, b VARCHAR(5), c TIMESTAMP(3), d ARRAY<INT>, e AS a + 1,
          PRIMARY KEY (b, a) NOT ENFORCED);
        CREATE VIEW v AS SELECT a FROM t;
        CREATE MATERIALIZED VIEW m AS SELECT b FROM t""")

    def select(columns, table, order=1):
        return server.sql(f"SELECT {columns} FROM information_schema.{table} ORDER BY {order}")

    assert select("table_name, table_type", "tables WHERE table_schema = 'public'") == [
        ("m", "MATERIALIZED VIEW"),
        ("t", "BASE TABLE"),
        ("v", "VIEW"),
    ]
    facts = "udt_name, character_maximum_length, numeric_precision, numeric_scale, datetime_precision, is_generated"
    assert select(facts, "columns WHERE table_name = 't'", "ordinal_position") == [
        ("numeric", None, 9, 2, None, "NEVER"),
        ("varchar", 5, None, None, None, "NEVER"),
        ("timestamp", None, None, None, 3, "NEVER"),
        ("_int4", None, None, None, None, "NEVER"),
        ("numeric", None, 13, 2, None, "ALWAYS"),
    ]
    keys = (
        "key_column_usage JOIN information_schema.table_constraints c USING (constraint_name) WHERE c.table_name = 't'"
    )
    assert select("ordinal_position, column_name", keys) == [(1, "b"), (2, "a")]
    assert server.sql("SELECT viewname, definition FROM pg_views") == [("v", "SELECT a FROM t")]
    assert server.sql("SELECT matviewname, definition FROM pg_matviews") == [("m", "SELECT b FROM t")]
    assert server.sql("SELECT setting FROM pg_settings WHERE name = 'server_encoding'") == [("UTF8",)]
    assert server.sql("SELECT attname FROM pg_attribute WHERE attrelid = 'public.V'::regclass") == [("a",)]
    assert server.sql("SELECT to_regclass('nothing'), pg_get_constraintdef('t'::regclass + 1)") == [
        (None, "PRIMARY KEY (b, a)")
    ]


def test_a_user_sees_only_what_is_granted(server):
    server.sql("CREATE TABLE open (a INT); CREATE TABLE closed (secret INT)")
    server.stop()
    server.env["WEIR_ADMIN_PASSWORD"] = "a"
    server.start()
    with server.connect("admin", "a") as db:
        db.execute("CREATE USER guest PASSWORD 'g'; GRANT READ ON open TO guest")
    with server.connect("guest", "g") as db:
        sql = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'"
        assert db.execute(sql).fetchall() == [("open", "a")]


def test_functions_take_parameters(server):
    sql = "SELECT quote_ident(%s), format_type(to_regtype(%s), %s), pg_get_expr(%s, 0), quote_ident(quote_ident(%s))"
    assert server.sql(sql, ['a"b', "VARCHAR[]", 9, "x", "from"]) == [
        ('"a""b"', "character varying(5)[]", "x", '"""from"""')
    ]


def test_what_is_not_understood_is_an_error(server):
    for sql, sqlstate, words in [
        ("SELECT * FROM pg_catalog.pg_proc", "42P01", "pg_proc"),
        ("SELECT relfrozenxid FROM pg_class", "42703", "relfrozenxid"),
        ("SELECT 1 FROM pg_class WHERE oid = 'nothing'::regclass", "42P01", "nothing"),
        ("SELECT current_setting('nothing')", "42704", "nothing"),
        ("SELECT current_setting(name) FROM pg_settings", "0A000", "only a string literal"),
        ("SELECT version() FILTER (WHERE FALSE)", "42883", "version"),
        ("SELECT 'pg_class'::regclass, ARRAY(SELECT 1)", "0A000", "catalog is not supported"),
        ("SELECT " + "quote_ident(" * 100 + "'a'" + ")" * 100, "54000", "nested"),
    ]:
        with pytest.raises(psycopg.Error, match=words) as caught:
            server.sql(sql)
        assert caught.value.sqlstate == sqlstate, sql

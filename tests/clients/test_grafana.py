"""The queries that Grafana's PostgreSQL data source sends: those of its editor, and what its macros expand to."""

import datetime as dt

import pytest

SEARCH_PATH = "string_to_array(current_setting('search_path'),',')"
ON_PATH = f"""quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM generate_series(array_lower({SEARCH_PATH},1), array_upper({SEARCH_PATH},1)) as i, {SEARCH_PATH} s)"""
HIDDEN = "('information_schema', 'pg_catalog', '_timescaledb_cache', 'timescaledb_information')"
START = 1772438400  # 2026-03-02T08:00:00Z


@pytest.fixture
def charted(server):
    rows = [(0, "a", 1), (30, "a", 3), (61, "b", 5), (7200, "a", 100)]
    server.sql("""
        CREATE TABLE readings (ts TIMESTAMP(3), instant TIMESTAMP_LTZ(3), epoch BIGINT, host STRING, "value" DOUBLE);
        CREATE MATERIALIZED VIEW "By Host" AS SELECT host AS "from", count(*) AS n FROM readings GROUP BY host""")
    for second, host, value in rows:
        instant = dt.datetime.fromtimestamp(START + second, dt.UTC)
        row = [instant.replace(tzinfo=None), instant, START + second, host, value]
        server.sql("INSERT INTO readings VALUES (%s, %s, %s, %s, %s)", row)
    return server


def columns(server, table):
    return server.sql(f"""SELECT quote_ident(column_name) AS "column", data_type AS "type"
        FROM information_schema.columns
        WHERE CASE WHEN array_length(parse_ident('{table}'),1) = 2
          THEN quote_ident(table_schema) = (parse_ident('{table}'))[1]
            AND quote_ident(table_name) = (parse_ident('{table}'))[2]
          ELSE quote_ident(table_name) = '{table}' AND {ON_PATH} END""")


def test_version_and_timescale(server):
    assert server.sql("SELECT current_setting('server_version_num')::int/100 as version") == [(1500,)]
    assert server.sql("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'") == []


def test_schemas_tables_and_columns(charted):
    schemas = f'SELECT schema_name AS "name" FROM information_schema.schemata WHERE schema_name NOT IN {HIDDEN}'
    assert charted.sql(schemas + " ORDER BY schema_name") == [("public",), ("weir",)]
    own = [('"By Host"',), ("readings",)]
    in_public = """SELECT quote_ident(table_name) AS "table" FROM information_schema.tables
        WHERE quote_ident(table_schema) = 'public' ORDER BY 1"""
    assert charted.sql(in_public) == own
    tables = charted.sql(f"""SELECT CASE WHEN {ON_PATH} THEN quote_ident(table_name)
          ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
        FROM information_schema.tables WHERE quote_ident(table_schema) NOT IN {HIDDEN}
        ORDER BY CASE WHEN {ON_PATH} THEN 0 ELSE 1 END, 1""")
    assert tables[:2] == own and ("weir.jobs",) in tables[2:]

    assert sorted(columns(charted, '"By Host"')) == [('"from"', "text"), ("n", "bigint")]
    assert dict(columns(charted, "public.readings")) == {
        "ts": "timestamp without time zone",
        "instant": "timestamp with time zone",
        "epoch": "bigint",
        "host": "text",
        "value": "double precision",
    }
    assert columns(charted, "weir.jobs") and not columns(charted, "jobs")


def test_macros(charted):
    def series(time, condition):
        sql = f'SELECT {time} AS "time", host AS metric, avg("value") FROM readings WHERE {condition} GROUP BY 1, 2'
        return [(time - START, *rest) for time, *rest in charted.sql(sql + " ORDER BY 1 LIMIT 50")]

    by_minute, each = [(0, "a", 2), (60, "b", 5)], [(0, "a", 1), (30, "a", 3), (61, "b", 5)]
    for column in ("ts", "instant"):
        time_filter = f"{column} BETWEEN '2026-03-02T07:59:59.123456789Z' AND '2026-03-02T09:00:00Z'"
        assert series(f"extract(epoch from {column})", time_filter) == each
        assert series(f"floor(extract(epoch from {column})/60)*60", time_filter) == by_minute
        assert series(f"floor(extract(epoch from {column})/0.2)*0.2", time_filter) == each
        month = series(f"floor(extract(epoch from {column})/2.592e+06)*2.592e+06", time_filter)
        assert month == [(-(START % 2592000), "a", 2), (-(START % 2592000), "b", 5)]
        times = charted.sql(f"""SELECT {column} AS "time" FROM readings WHERE {column} > '2026-03-02T09:00:00Z'""")
        assert [time.replace(tzinfo=None) for (time,) in times] == [dt.datetime(2026, 3, 2, 10)]
    assert series("floor((epoch)/60)*60", f"epoch >= {START} AND epoch <= {START + 3600}") == by_minute
    assert series("epoch", f"epoch * 1000000000 <= {(START + 3600) * 10**9}") == each

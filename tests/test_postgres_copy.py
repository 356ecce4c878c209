"""COPY FROM on files as people save them, on data that is cut anywhere, and on what COPY TO gave."""

import itertools
import random

import pytest

from wire import COPY_DONE, data, query

CLEAN = b'a,b\n1,"x\ny"\n2,\xc3\xa9\n'
ROWS = [("1", "x\ny"), ("2", "é")]


@pytest.fixture
def load(client, table):
    client.sql(f"CREATE TABLE {table} (a INT NOT NULL, b STRING)")

    def copy(pieces, options="CSV HEADER"):
        assert client.ask(query(f"COPY {table} FROM STDIN {options}"), "G")[-1][0] == "G", client.error
        return client.ask(b"".join(map(data, pieces)) + COPY_DONE)[0]

    return copy


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN[:-1],
        b"\xef\xbb\xbf" + CLEAN,
        b'\xef\xbb\xbf"A","B"\r\n1,"x\ny"\r\n2,\xc3\xa9\r\n',
        b'a,b\r1,"x\ny"\r2,\xc3\xa9\r',
        b'\na,b\r\n 1 ,"x\ny"\n \t\n2,\xc3\xa9\r\n\r\n',
        CLEAN + b"\\.\n\n",
    ],
)
def test_a_saved_file_gives_the_clean_rows_however_it_is_cut(client, table, load, content):
    assert load([content]) == load([bytes([byte]) for byte in content]) == ("C", "COPY 2")
    assert client.sql(f"SELECT * FROM {table} ORDER BY a") == sorted(ROWS * 2)


@pytest.mark.parametrize(
    ("content", "options", "context", "cause"),
    [
        (CLEAN + b"three,z\n", "CSV HEADER", "line 5, column a", 'type integer: "three"'),
        (CLEAN + b"3,\xe9\n", "CSV HEADER", "line 5, column b", "0xe9"),
        (CLEAN + b'3,"z\n4,z\n', "CSV HEADER", "line 5", "unterminated"),
        (CLEAN + b"\\.\n3,z\n", "CSV HEADER", "line 6", "after \\."),
        (CLEAN + b",z\n", "CSV HEADER", "line 5, column a", "NULL"),
        (CLEAN, "CSV", "line 1, column a", "add the option HEADER"),
        (b"Sales,\n" + CLEAN, "CSV HEADER", "line 2, column a", "remove the lines above it"),
        (CLEAN, "", "line 1", "add the option FORMAT csv"),
        (b"a;b\n1;x\n", "CSV HEADER", "line 2", "DELIMITER ';'"),
        (b"b,a\n1,2\n", "CSV HEADER", "line 1", "the file's order"),
        (CLEAN.decode().encode("utf-16"), "CSV HEADER", "line 1", "UTF-16"),
        (b"PGCOPY\n\xff\r\n\0" + bytes(8) + b"\0\2\0\0\0\4\0", "BINARY", "line 1", "unexpected EOF"),
    ],
)
def test_a_bad_file_names_the_place_and_loads_nothing(client, table, load, content, options, context, cause):
    assert load([content], options)[0] == "E"
    assert client.error["W"] == f"COPY {table}, {context}"
    assert cause in client.error["M"] + client.error.get("H", "")
    assert client.sql(f"SELECT * FROM {table}") == []


def test_a_copy_can_be_cancelled(client, table, load):
    client.ask(query(f"COPY {table} FROM STDIN") + data("1\tx\n"), "G")
    client.cancel()
    assert client.read_until() == [("E", "57014"), ("Z", "I")]
    assert client.sql(f"SELECT * FROM {table}") == []


@pytest.mark.parametrize("options", ["", "CSV", "(FORMAT csv, ESCAPE '\\', DELIMITER '|', NULL 'n')", "BINARY"])
def test_what_postgresql_writes_is_read_and_written_back(client, oracle, table, load, options):
    rng = random.Random(options)
    texts = ["".join(rng.choices('n\\."|,\t\r\né N', k=rng.randrange(6))) or None for _ in range(2500)]
    values = ", ".join(f"({i}, {'NULL' if text is None else f'$${text}$$'})" for i, text in enumerate(texts))
    oracle.sql(f"CREATE TABLE {table} (a INT, b TEXT); INSERT INTO {table} VALUES {values}")
    copy_out = query(f"COPY (SELECT * FROM {table} ORDER BY a) TO STDOUT {options}")
    expected = oracle.ask(copy_out)
    content = b"".join(reply[1] for reply in expected if reply[0] == "d")
    cuts = [0, *sorted(rng.sample(range(len(content)), 3000)), len(content)]
    assert load([content[start:end] for start, end in itertools.pairwise(cuts)], options) == ("C", "COPY 2500")
    assert client.ask(copy_out) == expected

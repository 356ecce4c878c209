"""What a client may do once it is in: grants, owners, and the server's files."""

import contextlib

import psycopg
import pytest

from serving import FREE_PORTS, eventually

ADMIN = {"WEIR_ADMIN_PASSWORD": "open-sesame"}
SHOP = """CREATE TABLE sales (shop STRING, amount INT);
CREATE TABLE wages (name STRING, amount INT);
CREATE MATERIALIZED VIEW sales_by_shop AS SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop;
CREATE MATERIALIZED VIEW wages_by_name AS SELECT name, SUM(amount) AS total FROM wages GROUP BY name;
INSERT INTO sales VALUES ('a', 1);
INSERT INTO wages VALUES ('boss', 987654);
CREATE USER ann PASSWORD 'pw';
"""


def allowed(connection, *statements):
    """Those that are not refused for want of a right. Any other error is raised."""
    passed = []
    for statement in statements:
        try:
            if statement.startswith("COPY"):
                with connection.cursor().copy(statement) as copy:
                    if "STDOUT" in statement:
                        list(copy)
            else:
                connection.execute(statement)
            passed.append(statement)
        except psycopg.errors.InsufficientPrivilege:
            pass
    return passed


def reads(name):
    return [
        f"SELECT * FROM {name}",
        f"SELECT 1 WHERE EXISTS (SELECT 1 FROM {name})",
        f"WITH w AS (SELECT * FROM {name}) SELECT COUNT(*) FROM w",
        f"EXPLAIN SELECT * FROM {name}",
        f"COPY {name} TO STDOUT",
    ]


def writes(name):
    return [f"INSERT INTO {name} VALUES ('z', 0)", f"COPY {name} FROM STDIN"]


def administers(name):
    return [
        f"COMMENT ON TABLE {name} IS 'x'",
        f"ALTER TABLE {name} ADD note STRING",
        f"ALTER TABLE {name} OWNER TO admin",
        f"CREATE TABLE {name}_2 (n INT)",
        f"DROP TABLE {name} CASCADE",
    ]


ONLY_ADMINISTRATORS = [
    "CREATE USER eve PASSWORD 'pw'",
    "ALTER USER admin PASSWORD 'mine'",
    "DROP USER admin",
    "GRANT ADMINISTER ON '*' TO ann",
    "REVOKE ADMINISTER ON '*' FROM admin",
    "SELECT * FROM weir.audit",
    "CREATE TABLE sales_3 (n INT) WITH ('connector' = 'print')",
    "CREATE TABLE sales_4 (n INT) WITH ('retention' = '${env:WEIR_ADMIN_PASSWORD}')",
    "ALTER USER ann PASSWORD '${env:WEIR_ADMIN_PASSWORD}'",
]


@pytest.fixture
def shop(serve):
    return serve(env=ADMIN, init=SHOP)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("READ", reads("sales")),
        ("WRITE", writes("sales")),
        ("ADMINISTER", reads("sales") + writes("sales") + administers("sales")),
    ],
)
def test_a_grant_allows_its_right_on_its_pattern_and_no_more(shop, right, expected):
    tried = [sql for name in ("wages", "sales") for sql in reads(name) + writes(name) + administers(name)]
    with shop.connect("ann", "pw") as ann:
        assert allowed(ann, *tried) == []
        shop.sql(f"GRANT {right} ON 'SAL*' TO ann")
        assert allowed(ann, *ONLY_ADMINISTRATORS, *tried) == expected


def test_nothing_of_ones_own_leads_to_what_one_may_not_read(shop):
    shop.sql("GRANT ADMINISTER ON 'ann_*' TO ann; CREATE TABLE ann_copy (name STRING, amount INT)")
    with shop.connect("ann", "pw") as ann:
        assert not allowed(
            ann,
            "SELECT total FROM wages_by_name WHERE name = 'boss'",
            "SUBSCRIBE wages_by_name",
            "CREATE VIEW ann_v AS SELECT * FROM wages",
            "CREATE MATERIALIZED VIEW ann_m AS SELECT * FROM wages",
            "CREATE TABLE ann_l LIKE wages",
            "INSERT INTO ann_copy SELECT * FROM wages",
            "CREATE JOB ann_j AS INSERT INTO wages SELECT * FROM ann_copy",
            "CREATE OR REPLACE MATERIALIZED VIEW wages_by_name AS SELECT * FROM ann_copy",
            "PAUSE MATERIALIZED VIEW wages_by_name",
            "DESCRIBE wages",
            "SHOW CREATE TABLE wages",
        )
        for sql in ("SHOW TABLES", "SHOW JOBS", "SHOW TOPICS", "SELECT relname FROM pg_class"):
            assert "wages" not in str(ann.execute(sql).fetchall())
        assert "admin'" not in str(ann.execute("SHOW USERS").fetchall())


def test_a_view_shows_its_rows_to_those_who_may_not_read_its_tables(shop):
    shop.sql("CREATE VIEW staff AS SELECT name FROM wages; GRANT READ ON staff TO ann")
    with shop.connect("ann", "pw") as ann:
        assert ann.execute("SELECT * FROM staff").fetchall() == [("boss",)]
        assert not allowed(ann, "SELECT * FROM staff, wages", "SELECT * FROM wages, staff")


def test_an_owner_keeps_every_right_until_it_is_given_away(shop):
    shop.sql("GRANT ADMINISTER ON 'mine' TO ann")
    with shop.connect("ann", "pw") as ann:
        ann.execute("CREATE TABLE mine (name STRING, amount INT)")
        shop.sql("REVOKE ADMINISTER ON 'mine' FROM ann")
        own = reads("mine") + writes("mine")
        assert allowed(ann, *own) == own
        with pytest.raises(psycopg.Error, match="owns"):
            shop.sql("DROP USER ann")
        ann.execute("ALTER TABLE mine OWNER TO admin")
        assert not allowed(ann, *own)


@pytest.mark.parametrize(
    "change",
    [
        "REVOKE READ ON '*' FROM ann",
        "DROP USER ann",
        "DROP USER ann; CREATE USER ann PASSWORD 'of another ann'; GRANT READ ON '*' TO ann",
    ],
)
def test_a_right_that_is_taken_away_is_gone_at_once(shop, change):
    shop.sql("GRANT READ ON '*' TO ann")
    queries = ["SELECT total FROM sales_by_shop WHERE shop = 'a'", "SELECT COUNT(*) FROM sales"]
    with shop.connect("ann", "pw", prepare_threshold=0) as ann, shop.connect("ann", "pw") as subscriber:
        assert allowed(ann, *queries) == queries
        changes = subscriber.cursor().stream("SUBSCRIBE sales_by_shop")
        assert "a" in next(changes)
        shop.sql(change)
        shop.sql("INSERT INTO sales VALUES ('b', 2)")
        with contextlib.closing(changes), pytest.raises(psycopg.errors.InsufficientPrivilege):
            next(changes)
        assert not allowed(ann, *queries)


def test_users_change_their_own_password_and_the_last_administrator_stays(shop):
    with shop.connect("ann", "pw") as ann:
        ann.execute("ALTER USER ann PASSWORD 'new'")
    with pytest.raises(psycopg.Error, match="without an administrator"):
        shop.sql("REVOKE ADMINISTER ON '*' FROM admin")
    shop.kill()
    shop.start()
    shop.connect("ann", "new").close()
    with pytest.raises(psycopg.OperationalError):
        shop.connect("ann", "pw")


def test_a_session_from_before_the_first_user_loses_its_rights(server):
    with server.connect() as earlier:
        earlier.execute("CREATE TABLE t (name STRING, amount INT)")
        server.sql("CREATE USER ann PASSWORD 'pw'")
        assert not allowed(earlier, *reads("t"), *writes("t"), "GRANT ADMINISTER ON '*' TO ann")


def test_an_anonymous_client_reads_and_writes_and_administers_nothing(serve):
    shop = serve("--allow-anonymous", env=ADMIN, init=SHOP)
    with shop.connect("anonymous") as anonymous:
        uses = reads("sales") + writes("sales")
        assert allowed(anonymous, *uses, *administers("sales"), *ONLY_ADMINISTRATORS) == uses
    with pytest.raises(psycopg.OperationalError, match="no password supplied"):
        shop.connect("ann")


def file_table(name, path):
    return f"CREATE TABLE {name} (word STRING) WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv')"


@pytest.fixture
def files(tmp_path):
    """A folder for --files, with links in it to a secret beside it."""
    for folder, word in [("files", "open"), ("files/linked", "open"), ("files-not", "secret")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "words.csv").write_text(f"word\n{word}\n")
    files = tmp_path / "files"
    (files / "inner.csv").symlink_to("words.csv")
    (files / "door").symlink_to("../files-not")
    (files / "linked" / "outer.csv").symlink_to("../../files-not/words.csv")
    (files / "dangling.csv").symlink_to("../files-not/new.csv")
    return files


def test_clients_read_and_write_under_the_files_folder(serve, files):
    server = serve("--files", files)
    for path in ["words.csv", "inner.csv", files / "words.csv", "w*.*", "words.{csv,tsv}", "./linked/w?rds.csv"]:
        assert server.sql(f"SELECT * FROM '{path}'") == [("open",)]
    server.sql(f"{file_table('sink', 'new/out')}; CREATE TABLE t (word STRING); INSERT INTO sink SELECT * FROM t")
    server.sql("INSERT INTO t VALUES ('written')")
    assert eventually(lambda: [part.read_text() for part in files.glob("new/out/part*")]) == ["written\n"]


def test_no_path_leads_out_of_the_files_folder(serve, files):
    outside = files.parent / "files-not"
    folders = [outside, f"file://{outside}", f"{files}/../files-not", "../files-not", "door", "do?r", "{door,x}"]
    folders += [f"{dots}/files-not" for dots in (".*", ".?", ".[.]", r".\.", "{.,x}.", "{.*,x}", "{,}.?", ".{.,x}")]
    paths = [*folders, *(f"{folder}/word?.csv" for folder in folders), outside / "words.csv", "door/words.csv"]
    paths += ["linked/outer.csv", "linked/o*", "linked", "linked/**/*.csv", "dangling.csv", "door/new/out"]
    server = serve("--files", files)
    with server.connect() as connection:
        connection.execute(file_table("inside", "words.csv"))
        for path in paths:
            assert not allowed(
                connection,
                f"SELECT * FROM '{path}'",
                file_table("t", path),
                f"SELECT * FROM inside /*+ OPTIONS('path' = '{path}') */",
                f"INSERT INTO inside /*+ OPTIONS('path' = '{path}') */ VALUES ('x')",
                f"CREATE TABLE t WITH ('path' = '{path}') LIKE inside",
                f"CREATE USER u PASSWORD '${{file:{path}}}'",
            )
    assert [path.name for path in outside.iterdir()] == ["words.csv"]


def test_without_a_files_folder_only_the_start_up_script_names_files(serve, files):
    server = serve(init=file_table("given", files / "words.csv"))
    assert server.sql("SELECT * FROM given WHERE word <> 'word'") == [("open",)]
    with server.connect() as connection:
        assert not allowed(
            connection,
            f"SELECT * FROM '{files}/words.csv'",
            "SELECT * FROM 'words.csv'",
            file_table("t", files / "words.csv"),
            f"SELECT * FROM given /*+ OPTIONS('path' = '{files}/inner.csv') */",
            "CREATE TABLE t LIKE given",
        )


def test_the_files_folder_cannot_hold_the_data(weir, tmp_path):
    result = weir("serve", "--files", ".", *FREE_PORTS, cwd=tmp_path)
    assert (result.code, result.err.split("\n")[0]) == (2, "ERROR:  --files . and the data folder weir-data overlap")


def test_no_client_loads_a_library(serve, files):
    with serve("--files", files).connect() as connection:
        assert not allowed(
            connection, f"CREATE FUNCTION f(INT) RETURNS INT AS 'f' LANGUAGE C USING LIBRARY '{files}/f.so'"
        )

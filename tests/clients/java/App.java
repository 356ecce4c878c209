import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.sql.Array;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyManager;

/** What an application does with JDBC. The PG* variables say where the server is. */
public final class App {
    /** The driver prepares a statement, and asks for binary results, once it has run five times. */
    private static final int LOOPS = 8;

    private final Connection db;

    private App(Connection db) {
        this.db = db;
    }

    private interface Action {
        void run() throws Exception;
    }

    private static Connection connect(String password) throws SQLException {
        String place = System.getenv("PGHOST") + ":" + System.getenv("PGPORT") + "/" + System.getenv("PGDATABASE");
        return DriverManager.getConnection("jdbc:postgresql://" + place, System.getenv("PGUSER"), password);
    }

    private static Connection connect() throws SQLException {
        return connect(System.getenv("PGPASSWORD"));
    }

    private static void same(Object found, Object wanted) {
        if (!Objects.deepEquals(found, wanted)) throw new AssertionError("found " + found + ", wanted " + wanted);
    }

    private static void failsWith(String sqlstate, Action action) throws Exception {
        try {
            action.run();
        } catch (SQLException error) {
            if (sqlstate.equals(error.getSQLState())) return;
            throw error;
        }
        throw new AssertionError("no error " + sqlstate);
    }

    /** Each row's named columns, apart by spaces. */
    private static List<String> read(ResultSet rows, String... columns) throws SQLException {
        List<String> lines = new ArrayList<>();
        while (rows.next()) {
            StringJoiner line = new StringJoiner(" ");
            for (String column : columns) line.add(rows.getString(column));
            lines.add(line.toString());
        }
        rows.close();
        return lines;
    }

    private int execute(String sql) throws SQLException {
        try (Statement statement = db.createStatement()) {
            statement.execute(sql);
            return statement.getUpdateCount();
        }
    }

    private List<String> total(String account) throws SQLException {
        try (PreparedStatement select = db.prepareStatement("SELECT * FROM totals WHERE account = ?")) {
            select.setString(1, account);
            return read(select.executeQuery(), "entries", "total");
        }
    }

    private List<String> stored(String account) throws SQLException {
        try (PreparedStatement select = db.prepareStatement("SELECT amount FROM entries WHERE account = ?")) {
            select.setString(1, account);
            return read(select.executeQuery(), "amount");
        }
    }

    private void create() throws SQLException {
        execute("CREATE TABLE entries (account text NOT NULL, amount bigint)");
        execute("CREATE MATERIALIZED VIEW totals AS "
                + "SELECT account, count(*) AS entries, sum(amount) AS total FROM entries GROUP BY account");
        execute("CREATE VIEW debts AS SELECT * FROM totals WHERE total < 0");
        execute("CREATE TABLE rates (rate numeric(8, 2), code varchar(3), region int, "
                + "PRIMARY KEY (region, code) NOT ENFORCED)");
        execute("COMMENT ON TABLE rates IS 'By region'");
        execute("CREATE TABLE things (id int, flag boolean, small smallint, big bigint, price numeric(12, 3), "
                + "ratio real, measure double precision, label text, raw bytea, day date, moment time(6), "
                + "wall timestamp(6), instant timestamptz, legacy timestamp(6), sizes int[])");
    }

    private void everyType() throws SQLException {
        LocalDateTime wall = LocalDateTime.parse("2026-03-02T08:00:01.234567");
        Object[] values = {true, Short.MIN_VALUE, Long.MAX_VALUE, new BigDecimal("-123456789.012"), 1.5f, 1e-300,
            "it's \\ \"\u00e9\"\n", new byte[] {0, -1, '\\'}, LocalDate.of(1969, 12, 31), wall.toLocalTime(), wall,
            OffsetDateTime.parse("2026-03-02T08:00:01.234567Z"), Timestamp.valueOf(wall)};
        Integer[] sizes = {1, null, 3};
        int last = values.length + 2;
        String sql = "INSERT INTO things VALUES (?" + ", ?".repeat(last - 1) + ")";
        try (PreparedStatement insert = db.prepareStatement(sql);
                PreparedStatement select = db.prepareStatement("SELECT * FROM things WHERE id = ?")) {
            for (int id = 0; id < 2 * LOOPS; id++) {
                boolean full = id < LOOPS || id % 2 == 0;
                insert.setInt(1, id);
                for (int i = 0; i < values.length; i++) insert.setObject(i + 2, full ? values[i] : null);
                insert.setArray(last, full ? db.createArrayOf("integer", sizes) : null);
                same(insert.executeUpdate(), 1);
                select.setInt(1, id);
                ResultSet row = select.executeQuery();
                same(row.next(), true);
                for (int i = 0; i < values.length; i++) {
                    Class<?> type = values[i].getClass();
                    same(type == byte[].class ? row.getBytes(i + 2) : row.getObject(i + 2, type), full ? values[i] : null);
                }
                Array array = row.getArray(last);
                same(array == null ? null : array.getArray(), full ? sizes : null);
                same(row.next(), false);
            }
        }
    }

    private void readsItsOwnWrites() throws SQLException {
        for (int n = 1; n <= LOOPS; n++) {
            same(execute("INSERT INTO entries VALUES ('own', 2)"), 1);
            same(total("own"), List.of(n + " " + 2 * n));
        }
    }

    private void batch() throws SQLException {
        try (PreparedStatement insert = db.prepareStatement("INSERT INTO entries VALUES (?, ?)")) {
            for (int n = 0; n < 1000; n++) {
                insert.setString(1, "batch");
                insert.setLong(2, n);
                insert.addBatch();
            }
            same(Arrays.stream(insert.executeBatch()).sum(), 1000);
        }
        same(total("batch"), List.of("1000 499500"));
    }

    private void transactions() throws SQLException {
        try (Connection connection = connect()) {
            App writer = new App(connection);
            connection.setAutoCommit(false);
            writer.execute("INSERT INTO entries VALUES ('kept', 1)");
            same(stored("kept"), List.of());
            connection.commit();
            same(stored("kept"), List.of("1"));
            writer.execute("INSERT INTO entries VALUES ('dropped', 1)");
            connection.rollback();
            same(writer.total("dropped"), List.of());
        }
    }

    private void fetchSize() throws SQLException {
        db.setAutoCommit(false);
        try (Statement select = db.createStatement()) {
            select.setFetchSize(64);
            ResultSet rows = select.executeQuery("SELECT amount FROM entries WHERE account = 'batch' ORDER BY 1");
            long count = 0;
            while (rows.next()) same(rows.getLong(1), count++);
            same(count, 1000L);
        }
        db.setAutoCommit(true);
    }

    private void copy() throws Exception {
        CopyManager copy = db.unwrap(PGConnection.class).getCopyAPI();
        String text = "\"copy,1\",1\ncopy2,\n";
        same(copy.copyIn("COPY entries FROM STDIN (FORMAT csv)", new StringReader(text)), 2L);
        StringWriter out = new StringWriter();
        copy.copyOut("COPY (SELECT * FROM entries WHERE account LIKE 'copy%' ORDER BY 1) TO STDOUT CSV", out);
        same(out.toString(), text);
    }

    private void errors() throws Exception {
        failsWith("42601", () -> execute("SELEC 1"));
        failsWith("42P01", () -> execute("SELECT * FROM nowhere"));
        failsWith("42703", () -> execute("SELECT x FROM totals"));
        failsWith("28P01", () -> connect("wrong").close());
        same(db.isValid(0), true);
    }

    private void databaseMetadata() throws SQLException {
        DatabaseMetaData meta = db.getMetaData();
        same(read(meta.getCatalogs(), "TABLE_CAT"), List.of(db.getCatalog()));
        same(read(meta.getSchemas(), "TABLE_SCHEM"), List.of("information_schema", "pg_catalog", "public", "weir"));
        same(db.getSchema(), "public");
        String[] kinds = {"TABLE", "VIEW", "MATERIALIZED VIEW"};
        same(read(meta.getTables(null, "public", "%t%s", kinds), "TABLE_NAME", "TABLE_TYPE", "REMARKS"),
                List.of("totals MATERIALIZED VIEW null", "entries TABLE null", "rates TABLE By region",
                        "things TABLE null", "debts VIEW null"));
        same(read(meta.getColumns(null, "public", "rates", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE",
                        "DECIMAL_DIGITS", "ORDINAL_POSITION"),
                List.of("rate numeric 8 2 1", "code varchar 3 0 2", "region int4 10 0 3"));
        same(read(meta.getColumns(null, null, "entries", null), "IS_NULLABLE"), List.of("NO", "YES"));
        same(read(meta.getPrimaryKeys(null, "public", "rates"), "COLUMN_NAME", "KEY_SEQ"),
                List.of("region 1", "code 2"));
        same(read(meta.getPrimaryKeys(null, "public", "entries"), "COLUMN_NAME"), List.of());
        List<String> types = read(meta.getTypeInfo(), "TYPE_NAME", "DATA_TYPE");
        same(types.containsAll(List.of("int8 " + Types.BIGINT, "_interval " + Types.ARRAY)), true);
        same(meta.getMaxColumnNameLength(), 63);
    }

    private void resultMetadata() throws SQLException {
        String sql = "SELECT price, sizes, INTERVAL '90' SECOND AS span FROM things WHERE id = ?";
        try (PreparedStatement select = db.prepareStatement(sql)) {
            same(select.getParameterMetaData().getParameterTypeName(1), "int4");
            ResultSetMetaData meta = select.getMetaData();
            same(List.of(meta.getColumnName(1), meta.getColumnType(1), meta.getPrecision(1), meta.getScale(1)),
                    List.of("price", Types.NUMERIC, 12, 3));
            same(List.of(meta.getColumnTypeName(2), meta.getColumnTypeName(3)), List.of("_int4", "interval"));
            same(meta.isAutoIncrement(1), false);
            select.setInt(1, 0);
            ResultSet row = select.executeQuery();
            row.next();
            same(row.getObject(3), new org.postgresql.util.PGInterval(0, 0, 0, 0, 1, 30));
        }
        same(db.createArrayOf("interval", new Object[0]).getBaseTypeName(), "interval");
    }

    private void subscribe() throws SQLException {
        execute("CREATE MATERIALIZED VIEW news AS SELECT amount FROM entries WHERE account = 'news'");
        execute("INSERT INTO entries VALUES ('news', 1)");
        try (Connection listener = connect(); Statement statement = listener.createStatement()) {
            listener.setAutoCommit(false);
            statement.setFetchSize(1);
            ResultSet changes = statement.executeQuery("SUBSCRIBE news");
            for (long amount = 1; amount <= 3; amount++) {
                same(changes.next(), true);
                same(List.of(changes.getString("_op"), changes.getLong("amount")), List.of("+I", amount));
                execute("INSERT INTO entries VALUES ('news', " + (amount + 1) + ")");
            }
        }
    }

    /** The driver sends one request to cancel, which is lost if it overtakes the statement, so this asks again. */
    private void cancel() throws Exception {
        ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
        try (Connection listener = connect()) {
            timer.scheduleWithFixedDelay(() -> {
                try {
                    listener.unwrap(PGConnection.class).cancelQuery();
                } catch (SQLException error) {
                    throw new IllegalStateException(error);
                }
            }, 50, 50, TimeUnit.MILLISECONDS);
            failsWith("57014", () -> listener.createStatement().execute("SUBSCRIBE news"));
        } finally {
            timer.shutdownNow();
        }
    }

    public static void main(String[] arguments) throws Exception {
        try (Connection db = connect()) {
            App app = new App(db);
            app.create();
            app.everyType();
            app.readsItsOwnWrites();
            app.batch();
            app.transactions();
            app.fetchSize();
            app.copy();
            app.errors();
            app.databaseMetadata();
            app.resultMetadata();
            app.subscribe();
            app.cancel();
        }
        System.out.println("done");
    }
}

// What an application does with pgx. The PG* variables say where the server is.
// Debian has version 4, which the build tag "debian" selects.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func same(found, wanted any) {
	if !reflect.DeepEqual(found, wanted) {
		panic(fmt.Sprintf("found %#v, wanted %#v", found, wanted))
	}
}

func failsWith(sqlstate string, err error) {
	var refusal *PgError
	if !errors.As(err, &refusal) || refusal.Code != sqlstate {
		panic(fmt.Sprintf("found %v, wanted the error %s", err, sqlstate))
	}
}

func total(db *Conn, account string) (found [2]int64) {
	rows := must(db.Query(ctx, "SELECT entries, total FROM totals WHERE account = $1", account))
	for rows.Next() {
		check(rows.Scan(&found[0], &found[1]))
	}
	check(rows.Err())
	return found
}

func stored(db *Conn, account string) (count int) {
	check(db.QueryRow(ctx, "SELECT count(*) FROM entries WHERE account = $1", account).Scan(&count))
	return count
}

func create(db *Conn) {
	check(db.Ping(ctx))
	must(db.Exec(ctx, `
		CREATE TABLE entries (account text NOT NULL, amount int);
		CREATE MATERIALIZED VIEW totals AS
		  SELECT account, count(*) AS entries, sum(amount) AS total FROM entries GROUP BY account;
		CREATE TABLE things (id int, flag boolean, small smallint, big bigint, price numeric(12, 3), ratio real,
		  measure double precision, label text, raw bytea, day date, moment time(6), wall timestamp(6),
		  instant timestamptz, sizes int[], words text[])`))
}

func everyType(db *Conn) {
	wall := time.Date(2026, 3, 2, 8, 0, 1, 234567000, time.UTC)
	values := []any{int32(0), true, int16(math.MinInt16), int64(math.MaxInt64), -123456789.012, float32(1.5), 1e-300,
		"it's \\ \"é\"\n😀", []byte{0, 255, '\\'}, time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC),
		time.Date(2000, 1, 1, 8, 0, 1, 234567000, time.UTC), wall, wall.Local(), []int32{1, 2}, []string{"a,b", ""}}
	insert := "INSERT INTO things VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)"
	same(must(db.Exec(ctx, insert, values...)).RowsAffected(), int64(1))
	places := make([]any, len(values))
	for i, value := range values {
		places[i] = reflect.New(reflect.TypeOf(value)).Interface()
	}
	check(db.QueryRow(ctx, "SELECT * FROM things WHERE id = $1", 0).Scan(places...))
	for i, value := range values {
		same(reflect.ValueOf(places[i]).Elem().Interface(), value)
	}

	nulls := make([]any, len(values))
	nulls[0] = int32(1)
	must(db.Exec(ctx, insert, nulls...))
	rows := must(db.Query(ctx, "SELECT * FROM things WHERE id = $1", 1))
	defer rows.Close()
	same(rows.Next(), true)
	same(must(rows.Values()), nulls)
}

func readsItsOwnWrites(db *Conn) {
	for n := int64(1); n <= 8; n++ {
		must(db.Exec(ctx, "INSERT INTO entries VALUES ($1, $2)", "own", 2))
		same(total(db, "own"), [2]int64{n, 2 * n})
	}
}

func batch(db *Conn) {
	inserts := &Batch{}
	for n := 0; n < 1000; n++ {
		inserts.Queue("INSERT INTO entries (account, amount) VALUES ($1, $2)", "batch", n)
	}
	check(db.SendBatch(ctx, inserts).Close())
	same(total(db, "batch"), [2]int64{1000, 499500})
	var page []int32
	rows := must(db.Query(ctx, "SELECT amount FROM entries WHERE amount > $1 ORDER BY 1 LIMIT $2", 500, 2))
	for rows.Next() {
		page = append(page, must(rows.Values())[0].(int32))
	}
	same(page, []int32{501, 502})
}

func transactions(db *Conn) {
	other := must(connect(ctx, ""))
	defer other.Close(ctx)
	tx := must(db.Begin(ctx))
	must(tx.Exec(ctx, "INSERT INTO entries VALUES ($1, 1)", "kept"))
	same(stored(other, "kept"), 0)
	check(tx.Commit(ctx))
	same(stored(other, "kept"), 1)
	tx = must(db.Begin(ctx))
	must(tx.Exec(ctx, "INSERT INTO entries VALUES ($1, 1)", "dropped"))
	check(tx.Rollback(ctx))
	same(total(db, "dropped"), [2]int64{})
}

func copyInAndOut(db *Conn) {
	rows := copyFromRows([][]any{{1, "copy\t1"}, {nil, "copy2"}})
	same(must(db.CopyFrom(ctx, Identifier{"public", "entries"}, []string{"amount", "account"}, rows)), int64(2))
	var out strings.Builder
	must(db.PgConn().CopyTo(ctx, &out, "COPY (SELECT * FROM entries WHERE account LIKE 'copy%' ORDER BY 1) TO STDOUT"))
	same(out.String(), "copy\\t1\t1\ncopy2\t\\N\n")
}

func refusals(db *Conn) {
	for sql, sqlstate := range map[string]string{"SELEC 1": "42601", "TABLE nowhere": "42P01", "SELECT x": "42703"} {
		failsWith(sqlstate, db.QueryRow(ctx, sql).Scan())
	}
	_, err := connect(ctx, "password=wrong")
	failsWith("28P01", err)
}

func metadata(db *Conn) {
	statement := must(db.Prepare(ctx, "described", "SELECT price FROM things WHERE day > $1 AND label = $2"))
	same(statement.ParamOIDs, []uint32{1082, 25})
	same(statement.Fields[0].DataTypeOID, uint32(1700))
	check(db.Deallocate(ctx, "described"))
	var oid uint32
	check(db.QueryRow(ctx, "select $1::text::regtype::oid;", "timestamptz").Scan(&oid)) // as LoadType asks
	same(oid, uint32(1184))
}

func subscribeAndCancel(db *Conn) {
	must(db.Exec(ctx, "CREATE MATERIALIZED VIEW news AS SELECT amount FROM entries WHERE account = 'news'"))
	must(db.Exec(ctx, "INSERT INTO entries VALUES ('news', 1)"))
	listener := must(connect(ctx, ""))
	defer listener.Close(ctx)
	changes := must(listener.Query(ctx, "SUBSCRIBE news"))
	same(changes.Next(), true)
	same(must(changes.Values())[1:], []any{"+I", int32(1)})
	must(db.Exec(ctx, "INSERT INTO entries VALUES ('news', 2)"))
	same(changes.Next(), true)
	same(must(changes.Values())[1:], []any{"+I", int32(2)})
	check(listener.PgConn().CancelRequest(ctx))
	same(changes.Next(), false)
	failsWith("57014", changes.Err())
	check(listener.Ping(ctx))
}

func main() {
	db := must(connect(ctx, ""))
	for _, step := range []func(*Conn){create, everyType, readsItsOwnWrites, batch, transactions, copyInAndOut,
		refusals, metadata, subscribeAndCancel} {
		step(db)
	}
	check(db.Close(ctx))
	fmt.Println("done")
}

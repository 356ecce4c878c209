//go:build debian

package main

import (
	"github.com/jackc/pgconn"
	"github.com/jackc/pgx/v4"
)

type (
	Conn       = pgx.Conn
	Batch      = pgx.Batch
	Identifier = pgx.Identifier
	PgError    = pgconn.PgError
)

var (
	connect      = pgx.Connect
	copyFromRows = pgx.CopyFromRows
)

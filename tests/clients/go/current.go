//go:build !debian

package main

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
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

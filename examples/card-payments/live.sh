#!/bin/sh
# Serves live.sql from a temporary folder, and makes a payment every second until it is stopped.
# Its arguments go to `weir serve`, as in: ./live.sh --kafka-port 19092. $WEIR names the program.
set -eu
weir=${WEIR:-weir}
scratch=$(mktemp -d)
: >"$scratch/log"
"$weir" serve "$(dirname "$0")/live.sql" --data "$scratch/data" "$@" 2>>"$scratch/log" &
server=$!
trap 'kill $server 2>/dev/null && wait $server; cat "$scratch/log" >&2; rm -r "$scratch"' EXIT
trap 'exit 0' INT TERM

port_for() { sed -n "s/^weir: listening for $1 clients on .*://p" "$scratch/log"; }
until pg=$(port_for PostgreSQL) && [ -n "$pg" ]; do kill -0 $server 2>/dev/null && sleep 0.02 || exit; done
kafka=127.0.0.1:$(port_for Kafka)

cat <<TEXT
weir is scoring card payments, of which this script makes one a second. Ctrl-C stops it and deletes its data.

Pay:
  echo '{"id":0,"card":"blue","account":"household","amount":120}' | kcat -P -b $kafka -t payments
  $weir sql --port $pg -e "INSERT INTO payments VALUES (0, 'blue', 'household', 95.50)"

Query:
  psql -h 127.0.0.1 -p $pg -d weir -c "SELECT * FROM verdicts WHERE card = 'blue'"
  $weir sql --port $pg -e 'SELECT * FROM tally'

Watch:
  kcat -C -q -b $kafka -t verdicts
  $weir sql --port $pg -e 'SUBSCRIBE tally'
TEXT

id=1
while :; do
    account=$([ $((id % 3)) = 0 ] && echo household || echo cafe)
    "$weir" sql --port "$pg" -e "INSERT INTO payments VALUES ($id, 'card-$((id * id % 499))', '$account', $((id * 37 % 260 + 1)))" >/dev/null
    id=$((id + 1))
    sleep 1
done

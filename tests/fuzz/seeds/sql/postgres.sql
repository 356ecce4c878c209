SELECT pg_catalog.lower($t$a$$b$t$ || $$c$$)::pg_catalog.uuid[], a::numeric, a::float(53), '\x4142'::bytea;
SELECT a ~ 'x' AND a !~* b, a = ANY(ARRAY[1, 2]), a <> ALL($1), date_bin('5 minutes', ts);

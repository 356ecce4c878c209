CREATE TABLE sales (shop STRING, amount INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) COMMENT 'Tills';
CREATE TABLE shops (shop STRING PRIMARY KEY NOT ENFORCED, town STRING) WITH ('partitions' = '2');
CREATE TABLE large (shop STRING, amount BIGINT);
CREATE MACRO doubled(n) AS 2 * n;
CREATE VIEW paid AS SELECT shop, amount FROM sales WHERE amount > 0;
CREATE MATERIALIZED VIEW totals AS SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop;
CREATE MATERIALIZED VIEW towns AS
  SELECT town, SUM(total) AS total FROM totals JOIN shops ON totals.shop = shops.shop GROUP BY town;
CREATE MATERIALIZED VIEW minutes AS
  SELECT window_start, SUM(amount) AS total FROM tumble(sales, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end;
CREATE MATERIALIZED VIEW counted AS SELECT COUNT(*) AS n FROM sales;
CREATE JOB copier AS INSERT INTO large SELECT shop, doubled(amount) FROM paid WHERE amount >= 10;
INSERT INTO shops VALUES ('a', 'Ayr'), ('b', 'Bath'), ('c', 'Bath');
INSERT INTO sales VALUES ('a', 1, '2026-03-02 08:00:10'), ('b', 10, '2026-03-02 08:00:20'), ('b', -3, '2026-03-02 08:01:10');
SELECT * FROM towns, minutes, counted, large;
PAUSE counted;
CREATE USER ann PASSWORD 'second secret';
GRANT READ ON 'to*' TO ann;
GRANT WRITE ON shops TO ann;

-- job.sql for a server: its tables are topics, and so is the view of verdicts. `make live` runs it.

CREATE TABLE payments (
  id INT,
  card STRING,
  account STRING,
  amount DECIMAL(10, 2),
  ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,  -- the time that the till's Kafka client gave the record
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('max-lag' = '100000');  -- tills wait rather than let the verdicts fall further behind

CREATE TABLE limits (
  account STRING PRIMARY KEY NOT ENFORCED,
  allowed DECIMAL(10, 2),
  since TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  WATERMARK FOR since AS since
);

INSERT INTO limits VALUES ('household', 200.00), ('cafe', 1000.00);

CREATE VIEW recent AS
SELECT *, COUNT(*) OVER ten_minutes AS tries, SUM(amount) OVER ten_minutes AS total
FROM payments
WINDOW ten_minutes AS (PARTITION BY card ORDER BY ts RANGE INTERVAL '10' MINUTE PRECEDING);

CREATE MATERIALIZED VIEW verdicts AS
SELECT id, card, amount, total, allowed,
       CASE WHEN allowed IS NULL THEN 'decline: unknown account'
            WHEN total > allowed THEN 'decline: over the limit'
            WHEN tries > 3 THEN 'decline: too many tries'
            ELSE 'approve' END AS verdict
FROM recent
LEFT JOIN limits FOR SYSTEM_TIME AS OF recent.ts ON limits.account = recent.account
EMIT ON ARRIVAL;

CREATE MATERIALIZED VIEW tally AS
SELECT verdict, COUNT(*) AS payments, SUM(amount) AS amount FROM verdicts GROUP BY verdict;

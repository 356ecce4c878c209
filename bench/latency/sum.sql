-- A running sum for each card, with one result for each payment.
CREATE TABLE payments (
  id INT,
  card STRING,
  amount BIGINT,
  ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  WATERMARK FOR ts AS ts
);

CREATE MATERIALIZED VIEW sums AS
SELECT id, SUM(amount) OVER (PARTITION BY card ORDER BY ts ROWS UNBOUNDED PRECEDING) AS total
FROM payments
EMIT ON ARRIVAL;

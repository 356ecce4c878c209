ALTER TABLE sales ADD COLUMN coupon STRING, ALTER COLUMN amount TYPE BIGINT;
CREATE OR REPLACE MATERIALIZED VIEW totals AS
  SELECT shop, CAST(SUM(amount) AS INT) AS total FROM sales WHERE amount > 0 GROUP BY shop;
INSERT INTO sales VALUES ('c', 20, '2026-03-02 08:01:20', 'spring'), ('a', 4, '2026-03-02 08:00:30', NULL);
INSERT INTO shops VALUES ('c', 'Cork');
SELECT * FROM towns, minutes, large;

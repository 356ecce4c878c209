-- Sensors publish over MQTT, SQL windows their readings, a worker takes each alert from a queue over AMQP, and Kafka
-- consumers read the history of both. Start it with `weir serve live.sql`.

CREATE TABLE readings (
  degrees DOUBLE,                                   -- a bare payload, such as 31.5
  room STRING METADATA FROM 'subject.2',
  ts TIMESTAMP_LTZ(3) METADATA FROM 'arrival',      -- so a minute ends by the clock, even if no reading follows
  WATERMARK FOR ts AS ts
) WITH ('subjects' = 'sensors/+/temp');

CREATE MATERIALIZED VIEW averages AS
SELECT room, window_start, COUNT(*) AS readings, AVG(degrees) AS degrees
FROM tumble(readings, ts, INTERVAL '1' MINUTE)
GROUP BY room, window_start, window_end;

-- Alerts wait here, on disk, until a worker has dealt with them.
CREATE QUEUE too_warm;
BIND QUEUE too_warm TO SUBJECTS 'alerts/+';

CREATE MATERIALIZED VIEW alerts WITH ('publish' = 'alerts/{room}') AS
SELECT room, window_start, degrees FROM averages WHERE degrees > 30;

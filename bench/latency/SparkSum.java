import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;

/** The running sum in Spark's real-time mode, which is at least once. Its arguments are an address and a folder. */
public final class SparkSum {
    private static final String QUERY = """
        SELECT to_json(struct(MAX(id) AS id, SUM(amount) AS total)) AS value
        FROM (SELECT inline(array(from_json(string(value), 'id INT, card STRING, amount BIGINT'))) FROM payments)
        GROUP BY card""";

    public static void main(String[] args) throws Exception {
        SparkSession spark = SparkSession.builder()
            .master("local[2]") // a slot for each of the two stages, which run at once
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.ui.enabled", false)
            .config("spark.log.level", "WARN")
            .config("spark.local.dir", args[1])
            .config("spark.sql.warehouse.dir", Path.of(args[1], "warehouse").toString())
            .config("spark.sql.shuffle.partitions", 1)
            .config("spark.shuffle.streaming.networkBufferMaxWaitTimeMs", 1)
            .getOrCreate();
        spark.readStream().format("kafka")
            .option("kafka.bootstrap.servers", args[0])
            .option("subscribe", "payments")
            .option("startingOffsets", "earliest")
            .load()
            .createTempView("payments");
        spark.sql(QUERY).writeStream().format("kafka")
            .option("kafka.bootstrap.servers", args[0])
            .option("kafka.linger.ms", 0)
            .option("topic", "sums")
            .option("checkpointLocation", Path.of(args[1], "checkpoint").toString())
            .outputMode("update")
            .trigger(Trigger.RealTime("5 minutes"))
            .start()
            .awaitTermination();
    }
}

import java.nio.file.Path;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.Stores;

/** The running sum in Kafka Streams, exactly once. Its arguments are an address, a folder and the commit interval. */
public final class StreamsSum {
    private static final Pattern PAYMENT = Pattern.compile("\"id\":(\\d+).*\"amount\":(\\d+)");

    /** A card's state is its last result. */
    private static String add(String card, String payment, String result) {
        Matcher fields = PAYMENT.matcher(payment);
        fields.find();
        long before = Long.parseLong(result, result.lastIndexOf(':') + 1, result.length() - 1, 10);
        return "{\"id\":" + fields.group(1) + ",\"total\":" + (before + Long.parseLong(fields.group(2))) + "}";
    }

    public static void main(String[] args) {
        StreamsBuilder builder = new StreamsBuilder();
        builder.stream("payments", Consumed.with(Serdes.String(), Serdes.String()))
            .groupByKey()
            .aggregate(() -> "{\"total\":0}", StreamsSum::add,
                Materialized.<String, String>as(Stores.inMemoryKeyValueStore("totals"))
                    .withValueSerde(Serdes.String())
                    .withCachingDisabled())
            .toStream()
            .to("sums");
        new KafkaStreams(builder.build(), new StreamsConfig(Map.of(
            "application.id", "sum",
            "bootstrap.servers", args[0],
            "state.dir", Path.of(args[1], "state").toString(),
            "processing.guarantee", "exactly_once_v2",
            "commit.interval.ms", args[2],
            "producer.linger.ms", "0"))).start();
    }
}

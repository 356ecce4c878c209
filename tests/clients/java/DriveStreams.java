import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.TimeWindows;

/** A Kafka Streams application that counts the clicks on each page, in all and by the minute. */
public final class DriveStreams extends Driver {
  private KafkaStreams streams;

  private static Topology topology() {
    StreamsBuilder builder = new StreamsBuilder();
    var byPage = builder.<String, String>stream("clicks").groupBy((user, page) -> page);
    byPage.count().toStream().mapValues(count -> count.toString()).to("totals");
    byPage.windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), Duration.ofHours(1)))
        .count()
        .toStream((window, count) -> window.key() + "@" + window.window().start())
        .mapValues(count -> count.toString())
        .to("minutes");
    return builder.build();
  }

  /** Its state is in `folder`. It has no cache, so that each click gives one result in each topic. */
  public void start(Request r) {
    streams = new KafkaStreams(topology(), new StreamsConfig(settings(Map.of(
        "application.id", "counter",
        "processing.guarantee", "exactly_once_v2",
        "state.dir", r.folder(),
        "statestore.cache.max.bytes", 0,
        "default.key.serde", Serdes.StringSerde.class,
        "default.value.serde", Serdes.StringSerde.class))));
    streams.setUncaughtExceptionHandler(failure -> {
      fail(failure);
      return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
    });
    streams.start();
  }

  public String state(Request r) {
    return streams.state().name();
  }

  /** Unless it leaves its group, the next start waits until its session has timed out. */
  public void stop(Request r) {
    streams.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP));
  }

  public static void main(String[] args) throws Exception {
    new DriveStreams().serve();
  }
}

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.GroupListing;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The driver of the Java client. */
public final class DriveClient extends Driver {
  private static final String RETENTION = "retention.ms";
  private final Map<String, Member> joined = new HashMap<>();
  private Admin admin;

  private static final class Member extends Thread {
    final Consumer<String, String> consumer;
    final List<Message> records = new CopyOnWriteArrayList<>();
    volatile List<Integer> partitions = List.of();
    volatile boolean leaving;

    Member(Consumer<String, String> consumer) {
      this.consumer = consumer;
    }

    @Override
    public void run() {
      while (!leaving) {
        records.addAll(nextRecords(consumer));
        partitions = consumer.assignment().stream().map(TopicPartition::partition).toList();
      }
      consumer.close();
    }
  }

  private static List<Message> nextRecords(Consumer<String, String> consumer) {
    List<Message> messages = new ArrayList<>();
    for (var r : consumer.poll(Duration.ofMillis(50))) {
      Map<String, String> headers = new HashMap<>();
      r.headers().forEach(header -> headers.put(header.key(), new String(header.value(), StandardCharsets.UTF_8)));
      messages.add(new Message(r.partition(), r.offset(), r.key(), r.value(), headers, r.timestamp()));
    }
    return messages;
  }

  private static void send(Producer<String, String> producer, Request r) throws Exception {
    List<Future<?>> outcomes = new ArrayList<>();
    for (Message m : r.records()) {
      var record = new ProducerRecord<>(r.topic(), m.partition(), m.time(), m.key(), m.value());
      m.headers().forEach((name, value) -> record.headers().add(name, value.getBytes(StandardCharsets.UTF_8)));
      outcomes.add(producer.send(record));
    }
    for (Future<?> outcome : outcomes) {
      outcome.get();
    }
  }

  private static ConfigResource resource(Request r) {
    return new ConfigResource(ConfigResource.Type.TOPIC, r.topic());
  }

  private Producer<String, String> producer(String setting, String value) {
    return new KafkaProducer<>(settings(Map.of(setting, value)), new StringSerializer(), new StringSerializer());
  }

  private Consumer<String, String> subscriber(String group, String topic, boolean commits) {
    var settings = settings(Map.of(
        "group.id", group,
        "auto.offset.reset", "earliest",
        "isolation.level", "read_committed",
        "enable.auto.commit", commits));
    var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    consumer.subscribe(List.of(topic));
    return consumer;
  }

  @Override
  public void connect(Request r) {
    super.connect(r);
    if (admin != null) {
      admin.close();
    }
    admin = Admin.create(settings(Map.of()));
  }

  public void produce(Request r) throws Exception {
    try (var producer = producer("compression.type", r.codec())) {
      send(producer, r);
    }
  }

  public void join(Request r) {
    joined.put(r.member(), new Member(subscriber(r.group(), r.topic(), true)));
    joined.get(r.member()).start();
  }

  public Object poll(Request r) {
    return Map.of("partitions", joined.get(r.member()).partitions, "records", joined.get(r.member()).records);
  }

  public void leave(Request r) throws Exception {
    joined.get(r.member()).leaving = true;
    joined.remove(r.member()).join();
  }

  public String transact(Request r) throws Exception {
    try (var consumer = subscriber(r.group(), r.source(), false);
        var producer = producer("transactional.id", r.group())) {
      producer.initTransactions();
      List<Message> messages = List.of();
      while (messages.isEmpty()) {
        messages = nextRecords(consumer);
      }
      Message read = messages.get(0);
      producer.beginTransaction();
      send(producer, r);
      var offsets = Map.of(new TopicPartition(r.source(), read.partition()), new OffsetAndMetadata(read.offset() + 1));
      producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
      if (r.commit()) {
        producer.commitTransaction();
      } else {
        producer.abortTransaction();
      }
      return read.value();
    }
  }

  public void create(Request r) throws Exception {
    var topic = new NewTopic(r.topic(), r.partitions(), (short) 1).configs(Map.of(RETENTION, r.retention()));
    admin.createTopics(List.of(topic)).all().get();
  }

  public void grow(Request r) throws Exception {
    admin.createPartitions(Map.of(r.topic(), NewPartitions.increaseTo(r.partitions()))).all().get();
  }

  public void alter(Request r) throws Exception {
    var change = new AlterConfigOp(new ConfigEntry(RETENTION, r.retention()), AlterConfigOp.OpType.SET);
    admin.incrementalAlterConfigs(Map.of(resource(r), List.of(change))).all().get();
  }

  public void drop(Request r) throws Exception {
    admin.deleteTopics(List.of(r.topic())).all().get();
  }

  public Collection<String> topics(Request r) throws Exception {
    return admin.listTopics().names().get();
  }

  public List<Object> describe(Request r) throws Exception {
    var topic = admin.describeTopics(List.of(r.topic())).allTopicNames().get().get(r.topic());
    var configs = admin.describeConfigs(List.of(resource(r))).all().get().get(resource(r));
    return List.of(topic.partitions().size(), configs.get(RETENTION).value());
  }

  public void trim(Request r) throws Exception {
    admin.deleteRecords(Map.of(new TopicPartition(r.topic(), 0), RecordsToDelete.beforeOffset(r.offset()))).all().get();
  }

  public List<String> groups(Request r) throws Exception {
    return admin.listGroups().all().get().stream().map(GroupListing::groupId).toList();
  }

  public int members(Request r) throws Exception {
    return admin.describeConsumerGroups(List.of(r.group())).all().get().get(r.group()).members().size();
  }

  public void forget(Request r) throws Exception {
    admin.deleteConsumerGroups(List.of(r.group())).all().get();
  }

  public long stored(Request r) throws Exception {
    var offsets = admin.listConsumerGroupOffsets(r.group()).partitionsToOffsetAndMetadata().get();
    return offsets.get(new TopicPartition(r.topic(), 0)).offset();
  }

  public static void main(String[] args) throws Exception {
    new DriveClient().serve();
  }
}

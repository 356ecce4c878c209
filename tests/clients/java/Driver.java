import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What the Java drivers share. Each operation of kafka_drivers.py is a public method that takes a Request. */
abstract class Driver {
  /** The arguments of every operation. */
  record Request(
      String op, String address, String mechanism, String user, String password, String ca,
      String topic, String source, String group, String member, String codec, String retention,
      int partitions, long offset, boolean commit, List<Message> records,
      String folder, String tool, List<String> args, String input) {}

  record Message(int partition, long offset, String key, String value, Map<String, String> headers, long time) {}

  private Map<String, Object> settings;

  public void connect(Request r) {
    settings = new HashMap<>(Map.of("bootstrap.servers", r.address()));
    if (r.mechanism() == null) {
      return;
    }
    String module = r.mechanism().equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
    String login = "org.apache.kafka.common.security.%s required username=\"%s\" password=\"%s\";";
    settings.putAll(Map.of(
        "security.protocol", "SASL_SSL",
        "ssl.truststore.type", "PEM",
        "ssl.truststore.location", r.ca(),
        "sasl.mechanism", r.mechanism(),
        "sasl.jaas.config", login.formatted(module, r.user(), r.password())));
  }

  Map<String, Object> settings(Map<String, Object> more) {
    Map<String, Object> all = new HashMap<>(settings);
    all.putAll(more);
    return all;
  }

  static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  void serve() throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> fail(failure));
    ObjectMapper json = new ObjectMapper();
    PrintStream answers = System.out;
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; ) {
      Request request = json.readValue(line, Request.class);
      answers.println(json.writeValueAsString(getClass().getMethod(request.op(), Request.class).invoke(this, request)));
    }
  }
}

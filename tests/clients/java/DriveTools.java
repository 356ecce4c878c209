import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.utils.internals.Exit;

/** Runs Kafka's command-line tools, one after another in one JVM. */
public final class DriveTools extends Driver {
  /** Runs the main class `tool` on `input`, and gives the status with which it meant to exit and what it printed. */
  public List<Object> run(Request r) throws Exception {
    int[] status = {0};
    List<Runnable> hooks = new ArrayList<>();
    ByteArrayOutputStream output = new ByteArrayOutputStream();
    Exit.setExitProcedure((code, message) -> status[0] = Math.max(status[0], code));
    Exit.setShutdownHookAdder((name, hook) -> hooks.add(hook));
    System.setIn(new ByteArrayInputStream(r.input().getBytes()));
    System.setOut(new PrintStream(output, true));
    Class.forName(r.tool()).getMethod("main", String[].class).invoke(null, (Object) r.args().toArray(String[]::new));
    hooks.forEach(Runnable::run);
    return List.of(status[0], output.toString());
  }

  public static void main(String[] args) throws Exception {
    new DriveTools().serve();
  }
}

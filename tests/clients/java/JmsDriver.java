// Runs checks of Qpid JMS for test_jms.py. Each line of input is "Class.method URL", and is answered with a line that
// is "ok" or says what failed.

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.qpid.jms.JmsConnectionFactory;

public class JmsDriver {
    static final long TIMEOUT_MILLIS = 60_000;

    interface Attempt {
        void run() throws Exception;
    }

    private static final List<Connection> connections = new ArrayList<>();
    private static String url;

    static JmsConnectionFactory factory() {
        return new JmsConnectionFactory(url);
    }

    // It is closed when the check ends.
    static Connection connect(JmsConnectionFactory factory, String clientId) throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        if (clientId != null) connection.setClientID(clientId);
        connection.start();
        return connection;
    }

    static Connection connect(String clientId) throws JMSException {
        return connect(factory(), clientId);
    }

    static Session session() throws JMSException {
        return connect(null).createSession();
    }

    // Each has its text as the property "word".
    static void send(Session session, Destination destination, String... texts) throws JMSException {
        try (MessageProducer producer = session.createProducer(destination)) {
            for (String text : texts) {
                Message message = session.createTextMessage(text);
                message.setStringProperty("word", text);
                producer.send(message);
            }
        }
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        return Objects.requireNonNull(consumer.receive(TIMEOUT_MILLIS), "no message came");
    }

    // All that there is just now: the client asks the server before it gives null. A redelivery has its count.
    static List<String> texts(MessageConsumer consumer) throws JMSException {
        List<String> texts = new ArrayList<>();
        for (Message message; (message = consumer.receiveNoWait()) != null; ) {
            String count = message.getJMSRedelivered() ? "#" + message.getIntProperty("JMSXDeliveryCount") : "";
            texts.add(message.getBody(String.class) + count);
        }
        return texts;
    }

    static void expect(Object found, Object wanted) {
        if (!Objects.deepEquals(found, wanted))
            throw new AssertionError("found and wanted: " + Arrays.deepToString(new Object[] {found, wanted}));
    }

    static void expectTexts(MessageConsumer consumer, String... wanted) throws JMSException {
        expect(texts(consumer), List.of(wanted));
    }

    static void expectFailure(Class<? extends Exception> kind, String words, Attempt attempt) {
        try {
            attempt.run();
        } catch (Exception failure) {
            if (kind.isInstance(failure) && failure.getMessage().contains(words)) return;
            throw new AssertionError("wanted " + kind + " with: " + words, failure);
        }
        throw new AssertionError("it did not fail with: " + words);
    }

    private static String run(String check) throws Exception {
        String[] names = check.split("\\.");
        try {
            Class.forName(names[0]).getDeclaredMethod(names[1]).invoke(null);
            return "ok";
        } catch (InvocationTargetException thrown) {
            thrown.getCause().printStackTrace();
            return thrown.getCause().toString().replace('\n', ' ');
        } finally {
            for (Connection connection : connections) connection.close();
            connections.clear();
        }
    }

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            url = words[1];
            System.out.println(run(words[0]));
        }
    }
}

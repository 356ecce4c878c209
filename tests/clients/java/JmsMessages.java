// Checks of what a message carries, among JMS clients and to and from the other protocols.

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.qpid.jms.JmsConnectionFactory;

class JmsMessages extends JmsDriver {
    static void fiveTypes() throws JMSException {
        Session session = session();
        Queue queue = session.createQueue("types");
        byte[] large = new byte[3 << 20];
        new Random(1).nextBytes(large);
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(large);
        MapMessage map = session.createMapMessage();
        map.setChar("c", '\u00e9');
        map.setShort("s", (short) -1);
        StreamMessage stream = session.createStreamMessage();
        stream.writeFloat(1.5f);
        stream.writeString(null);
        Message object = session.createObjectMessage(new ArrayList<>(List.of(1, "two")));
        MessageProducer producer = session.createProducer(queue);
        for (Message each : List.of(session.createTextMessage("gr\u00fcn"), bytes, map, stream, object))
            producer.send(each);
        producer.send(session.createMessage());

        MessageConsumer consumer = session.createConsumer(queue);
        expect(((TextMessage) next(consumer)).getText(), "gr\u00fcn");
        expect(((BytesMessage) next(consumer)).getBody(byte[].class), large);
        expect(((MapMessage) next(consumer)).getBody(Map.class), Map.of("c", '\u00e9', "s", (short) -1));
        stream = (StreamMessage) next(consumer);
        expect(new Object[] {stream.readObject(), stream.readObject()}, new Object[] {1.5f, null});
        expect(((ObjectMessage) next(consumer)).getObject(), List.of(1, "two"));
        expect(next(consumer).getBody(Object.class), null);
    }

    static void headersAndSelectors() throws JMSException {
        JmsConnectionFactory factory = factory();
        factory.setPopulateJMSXUserID(true);
        factory.setUsername("ann");
        factory.setPassword("any");
        Session session = connect(factory, null).createSession();
        Queue queue = session.createQueue("headers");
        Map<String, Object> properties = Map.of("z", true, "b", (byte) -1, "s", (short) 2, "i", 3, "l", 4L, "f", 0.5f,
                "d", 6.5, "t", "text", "JMSXGroupID", "g", "JMSXGroupSeq", 2);
        Message sent = session.createTextMessage("chosen");
        for (var each : properties.entrySet()) sent.setObjectProperty(each.getKey(), each.getValue());
        sent.setJMSType("kind");
        sent.setJMSCorrelationID("request");
        sent.setJMSReplyTo(session.createTopic("replies"));
        send(session, queue, "other");
        session.createProducer(queue).send(sent, DeliveryMode.NON_PERSISTENT, 7, 600_000);

        String selector = String.join(" AND ", "z", "b = -1", "s + i + l = 9", "f + d = 7", "t LIKE 't_x%'",
                "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSPriority = 7", "JMSType = 'kind'",
                "JMSCorrelationID = 'request'", "JMSMessageID = '" + sent.getJMSMessageID() + "'",
                "JMSTimestamp = " + sent.getJMSTimestamp(), "JMSXGroupID = 'g'", "JMSXGroupSeq = 2",
                "JMSXUserID = 'ann'", "JMSXDeliveryCount = 1");
        Message found = next(session.createConsumer(queue, selector));
        for (var each : properties.entrySet()) expect(found.getObjectProperty(each.getKey()), each.getValue());
        expect(headersOf(found), headersOf(sent));
        expectTexts(session.createConsumer(queue, "JMSPriority = 4 AND JMSDeliveryMode = 'PERSISTENT'"), "other");
    }

    private static List<Object> headersOf(Message message) throws JMSException {
        return List.of(message.getJMSMessageID(), message.getJMSTimestamp(), message.getJMSExpiration(),
                message.getJMSPriority(), message.getJMSDeliveryMode(), message.getJMSType(),
                message.getJMSCorrelationID(), message.getJMSDestination(), message.getJMSReplyTo());
    }

    static void deliveryDelay() throws JMSException {
        Session session = session();
        MessageProducer producer = session.createProducer(session.createQueue("later"));
        producer.setDeliveryDelay(1000);
        expectFailure(JMSException.class, "delayed", () -> producer.send(session.createMessage()));
    }

    // The queue "brief" sends its dead letters to "dead".
    static void timeToLive() throws JMSException {
        JmsConnectionFactory factory = factory();
        factory.setValidatePropertyNames(false);
        Session session = connect(factory, null).createSession();
        Message sent = session.createTextMessage("stale");
        session.createProducer(session.createQueue("brief")).send(sent, DeliveryMode.PERSISTENT, 4, 1);
        Message dead = next(session.createConsumer(session.createQueue("dead")));
        expect(dead.getBody(String.class), "stale");
        expect(dead.getJMSMessageID(), sent.getJMSMessageID());
        expect(dead.getJMSExpiration(), 0L);
        expect(dead.getStringProperty("x-first-death-queue"), "brief");
        expect(dead.getStringProperty("x-death").contains("\"reason\":\"expired\""), true);
    }

    static void subscribeToSensors() throws JMSException {
        Session session = connect("bridge").createSession();
        session.createDurableConsumer(session.createTopic("sensors.#"), "all").close();
    }

    static void answerOtherProtocols() throws JMSException {
        Session session = connect("bridge").createSession();
        MessageConsumer consumer = session.createDurableConsumer(session.createTopic("sensors.#"), "all");
        BytesMessage bare = (BytesMessage) next(consumer);
        expect(bare.getBody(byte[].class), "21.5".getBytes());
        expect(((Topic) bare.getJMSDestination()).getTopicName(), "sensors.hall");
        TextMessage mqtt = (TextMessage) next(consumer), amqp = (TextMessage) next(consumer);
        expect(List.of(mqtt.getText(), mqtt.getStringProperty("unit")), List.of("22", "C"));
        expect(List.of(amqp.getText(), amqp.getIntProperty("floor")), List.of("{}", 3));
        expect(((BytesMessage) next(consumer)).getBody(byte[].class), new byte[] {-1});
        for (Message request : List.of(mqtt, amqp)) {
            MapMessage reply = session.createMapMessage();
            reply.setDouble("mean", 21.75);
            reply.setIntProperty("count", 2);
            reply.setJMSCorrelationID(request.getJMSCorrelationID());
            session.createProducer(null).send(request.getJMSReplyTo(), reply);
        }
    }
}

// Checks of topics and the four kinds of subscription.

import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;

class JmsTopics extends JmsDriver {
    static void subscribers() throws JMSException {
        Session session = session(), other = session();
        Topic topic = session.createTopic("news.local");
        MessageConsumer all = session.createConsumer(session.createTopic("news.#"));
        MessageConsumer level = session.createConsumer(session.createTopic("*.local"), "word <> 'own'");
        MessageConsumer others = session.createConsumer(topic, null, true);
        send(session, topic, "own");
        send(other, topic, "theirs");
        send(other, session.createTopic("news.far.away"), "far");
        expectTexts(all, "own", "theirs", "far");
        expectTexts(level, "theirs");
        expectTexts(others, "theirs");
    }

    static void shared() throws JMSException {
        Session one = session(), two = session();
        Topic topic = one.createTopic("jobs");
        MessageConsumer first = one.createSharedConsumer(topic, "pool"), second = two.createSharedConsumer(topic, "pool");
        expectTexts(first);
        send(one, topic, "a");
        List<String> found = texts(first);
        found.addAll(texts(second));
        expect(found, List.of("a"));
        expectFailure(JMSException.class, "is in use", () -> session().createSharedConsumer(topic, "pool", "word = 'b'"));
        first.close();
        send(one, topic, "b");
        expectTexts(second, "b");
        second.close();
        send(one, topic, "unheard");
        expectTexts(one.createSharedConsumer(topic, "pool"));
    }

    static void beforeRestart() throws JMSException {
        Session named = connect("keeper").createSession(), nameless = session();
        Topic topic = named.createTopic("orders");
        named.createDurableConsumer(topic, "own", "word <> 'b'", true).close();
        named.createSharedDurableConsumer(topic, "team").close();
        nameless.createSharedDurableConsumer(topic, "team").close();
        send(nameless, topic, "a", "b");
        send(named, topic, "local");
        MessageProducer producer = nameless.createProducer(topic);
        producer.send(nameless.createTextMessage("urgent"), DeliveryMode.PERSISTENT, 9, 0);
    }

    static void afterRestart() throws JMSException {
        Session named = connect("keeper").createSession(), nameless = session(), another = session();
        Topic topic = named.createTopic("orders");
        MessageConsumer own = named.createDurableConsumer(topic, "own", "word <> 'b'", true);
        expectTexts(own, "a");
        own.close();
        send(another, topic, "c");
        own = named.createDurableConsumer(topic, "own"); // a new selector starts afresh
        expectTexts(own);
        own.close();
        named.unsubscribe("own");
        expectFailure(InvalidDestinationException.class, "", () -> named.unsubscribe("own"));

        for (Session session : List.of(named, nameless)) {
            MessageConsumer member = session.createSharedDurableConsumer(topic, "team");
            expectTexts(member, "urgent", "a", "b", "local", "c");
            if (session == nameless) expectFailure(JMSException.class, "is in use", () -> another.unsubscribe("team"));
            member.close();
            session.unsubscribe("team");
        }
    }
}

// Checks of queues, acknowledgements, transactions and connections.

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TransactionRolledBackException;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.policy.JmsDefaultPrefetchPolicy;
import org.apache.qpid.jms.policy.JmsDefaultRedeliveryPolicy;

class JmsQueues extends JmsDriver {
    static void listenerAndContext() throws Exception {
        int count = 2500; // more than either side's credit
        BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
        try (JMSContext context = factory().createContext();
                JMSContext listening = context.createContext(JMSContext.AUTO_ACKNOWLEDGE)) {
            Queue queue = context.createQueue("many");
            listening.createConsumer(queue).setMessageListener(heard::add);
            for (int i = 0; i < count; i++)
                context.createProducer().setDeliveryMode(DeliveryMode.NON_PERSISTENT).send(queue, "" + i);
            for (int i = 0; i < count; i++)
                expect(heard.poll(TIMEOUT_MILLIS, TimeUnit.MILLISECONDS).getBody(String.class), "" + i);
        }
    }

    static void pulling() throws JMSException {
        JmsConnectionFactory factory = factory();
        ((JmsDefaultPrefetchPolicy) factory.getPrefetchPolicy()).setAll(0);
        Session session = connect(factory, null).createSession();
        Queue queue = session.createQueue("pulled");
        MessageConsumer first = session.createConsumer(queue), second = session.createConsumer(queue);
        expect(first.receive(1), null);
        send(session, queue, "a", "b", "c");
        expect(next(second).getBody(String.class), "a");
        expectTexts(first, "b", "c");
    }

    static void acknowledging() throws JMSException {
        Connection connection = connect(null);
        Session session = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
        Queue queue = session.createQueue("acknowledged");
        send(session, queue, "done", "seen", "fetched");
        MessageConsumer consumer = session.createConsumer(queue);
        next(consumer).acknowledge();
        next(consumer);
        connection.close();

        session = connect(null).createSession(Session.CLIENT_ACKNOWLEDGE);
        consumer = session.createConsumer(queue);
        expectTexts(consumer, "seen#2", "fetched");
        session.recover();
        expectTexts(consumer, "seen#3", "fetched#2");
        session.close();
        expectTexts(session().createConsumer(queue), "seen#3", "fetched#2");
    }

    static void redeliveryLimit() throws JMSException {
        JmsConnectionFactory factory = factory();
        ((JmsDefaultRedeliveryPolicy) factory.getRedeliveryPolicy()).setMaxRedeliveries(0);
        Session session = connect(factory, null).createSession(Session.CLIENT_ACKNOWLEDGE);
        Queue queue = session.createQueue("poisoned");
        send(session, queue, "poison");
        next(session.createConsumer(queue));
        Session plain = connect(factory, null).createSession();
        session.close();
        send(plain, queue, "good");
        MessageConsumer picky = plain.createConsumer(queue);
        expectTexts(picky, "good");
        expect(next(session().createConsumer(queue)).getBody(String.class), "poison");
    }

    static void browsing() throws JMSException {
        Session session = session();
        Queue queue = session.createQueue("browsed");
        send(session, queue, "a", "b", "c");
        List<String> seen = new ArrayList<>();
        for (String selector : new String[] {null, "word <> 'b'"})
            for (Enumeration<?> rest = session.createBrowser(queue, selector).getEnumeration(); rest.hasMoreElements(); )
                seen.add(((Message) rest.nextElement()).getBody(String.class));
        expect(seen, List.of("a", "b", "c", "a", "c"));
        expectTexts(session.createConsumer(queue), "a", "b", "c");
    }

    // The queue "ranked" has priorities.
    static void priorities() throws JMSException {
        Session session = session();
        Queue queue = session.createQueue("ranked");
        MessageProducer producer = session.createProducer(queue);
        for (int priority : new int[] {0, 4, 9, 3})
            producer.send(session.createTextMessage("" + priority), DeliveryMode.PERSISTENT, priority, 0);
        expectTexts(session.createConsumer(queue), "9", "4", "3", "0");
    }

    static void transactions() throws JMSException {
        Session plain = session(), transacted = connect(null).createSession(Session.SESSION_TRANSACTED);
        Queue in = plain.createQueue("in"), out = plain.createQueue("out");
        send(plain, in, "a", "b");
        MessageConsumer worker = transacted.createConsumer(in), results = plain.createConsumer(out);
        next(worker);
        send(transacted, out, "undone");
        transacted.rollback();
        expectTexts(worker, "a#2", "b");
        send(transacted, out, "A", "B");
        expectTexts(results);
        transacted.commit();
        expectTexts(results, "A", "B");
        send(plain, in, "c");
        next(worker);
        transacted.close();
        expectTexts(plain.createConsumer(in), "c#2");
    }

    // The queue "small" refuses a second message.
    static void failedCommit() throws JMSException {
        Session session = connect(null).createSession(Session.SESSION_TRANSACTED);
        Queue queue = session.createQueue("small");
        send(session, queue, "a", "b");
        expectFailure(TransactionRolledBackException.class, "is full", session::commit);
        send(session, queue, "c");
        session.commit();
        expectTexts(session.createConsumer(queue), "c");
    }

    static void temporaryDestinations() throws JMSException {
        Session asker = session(), helper = session();
        TemporaryQueue queue = asker.createTemporaryQueue();
        TemporaryTopic topic = asker.createTemporaryTopic();
        Queue requests = asker.createQueue("requests");
        MessageConsumer service = helper.createConsumer(requests);
        MessageProducer relay = helper.createProducer(null);
        for (Destination replies : List.of(queue, topic)) {
            MessageConsumer consumer = asker.createConsumer(replies);
            Message request = asker.createMessage();
            request.setJMSReplyTo(replies);
            asker.createProducer(requests).send(request);
            Destination found = next(service).getJMSReplyTo();
            relay.send(found, helper.createTextMessage("reply"));
            expectTexts(consumer, "reply");
            consumer.close();
            if (replies == queue) queue.delete();
            else topic.delete();
            expectFailure(InvalidDestinationException.class, "there is no", () -> helper.createProducer(found));
        }
    }

    static void clientIds() throws JMSException {
        Connection first = connect("sole");
        expectFailure(InvalidClientIDException.class, "another connection has the id", () -> connect("sole"));
        first.close();
        connect("sole");
    }

    // The URL has TLS, and a user who may use only the queue "mine".
    static void guarded() throws JMSException {
        Session session = session();
        send(session, session.createQueue("mine"), "secret");
        expectTexts(session.createConsumer(session.createQueue("mine")), "secret");
        expectFailure(JMSSecurityException.class, "permission denied", () -> send(session, session.createQueue("x")));
        JmsConnectionFactory wrong = factory();
        wrong.setPassword("wrong");
        expectFailure(JMSSecurityException.class, "authenticate", () -> connect(wrong, null));
    }
}

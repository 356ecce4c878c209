import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;

/** The usual messaging patterns with RabbitMQ's Java client. It prints what each brought about, and
 * test_amqp_clients.py says what is due. */
public final class AmqpPatterns {
    private static final ConnectionFactory FACTORY = new ConnectionFactory();

    private AmqpPatterns() {}

    private interface Pattern {
        String run(Channel channel) throws Exception;
    }

    private static String text(Delivery delivery) {
        return new String(delivery.getBody(), UTF_8);
    }

    private static BlockingQueue<Delivery> consumer(Channel channel, String queue, boolean autoAck) throws IOException {
        var inbox = new LinkedBlockingQueue<Delivery>();
        channel.basicConsume(queue, autoAck, (tag, delivery) -> inbox.add(delivery), tag -> {});
        return inbox;
    }

    private static String hello(Channel channel) throws Exception {
        channel.queueDeclare("greetings", false, false, false, null);
        channel.basicPublish("", "greetings", null, "grüezi".getBytes(UTF_8));
        return text(consumer(channel, "greetings", true).take());
    }

    /** One worker takes a job and leaves with it. The other does the rest, and then that one. */
    private static String work(Channel channel) throws Exception {
        channel.queueDeclare("jobs", true, false, false, null);
        for (String job : "12345".split("")) {
            channel.basicPublish("", "jobs", MessageProperties.PERSISTENT_TEXT_PLAIN, job.getBytes(UTF_8));
        }
        Channel quitter = FACTORY.newConnection().createChannel();
        quitter.basicQos(1);
        consumer(quitter, "jobs", false).take();
        channel.basicQos(1);
        var jobs = consumer(channel, "jobs", false);
        var done = new ArrayList<String>();
        while (done.size() < 5) {
            Delivery job = jobs.take();
            done.add(text(job) + (job.getEnvelope().isRedeliver() ? " again" : ""));
            channel.basicAck(job.getEnvelope().getDeliveryTag(), false);
            if (done.size() == 4) quitter.getConnection().close();
        }
        return String.join(", ", done);
    }

    /** Each subscriber has a queue of its own. Each message holds its key. Keys and patterns are lists of words. */
    private static String broadcast(Channel channel, String kind, String keys, String... subscriptions)
            throws Exception {
        String exchange = "river-" + kind;
        channel.exchangeDeclare(exchange, kind);
        var subscribers = new ArrayList<BlockingQueue<Delivery>>();
        for (String patterns : subscriptions) {
            String queue = channel.queueDeclare().getQueue();
            for (String pattern : (patterns + " end").split(" ")) channel.queueBind(queue, exchange, pattern);
            subscribers.add(consumer(channel, queue, true));
        }
        for (String key : (keys + " end").split(" ")) channel.basicPublish(exchange, key, null, key.getBytes(UTF_8));
        var all = new StringJoiner(" | ");
        for (var subscriber : subscribers) {
            var heard = new StringJoiner(" ");
            for (String text; !(text = text(subscriber.take())).equals("end"); ) heard.add(text);
            all.add(heard.toString());
        }
        return all.toString();
    }

    private static String rpc(Channel channel) throws Exception {
        try (Connection connection = FACTORY.newConnection()) {
            Channel server = connection.createChannel();
            server.queueDeclare("squares", false, false, false, null);
            server.basicConsume("squares", false, (tag, request) -> {
                int number = Integer.parseInt(text(request));
                BasicProperties asked = request.getProperties();
                var answer = new BasicProperties.Builder().correlationId(asked.getCorrelationId()).build();
                server.basicAck(request.getEnvelope().getDeliveryTag(), false);
                server.basicPublish("", asked.getReplyTo(), answer, String.valueOf(number * number).getBytes(UTF_8));
            }, tag -> {});
            String inbox = channel.queueDeclare().getQueue();
            var replies = consumer(channel, inbox, true);
            var answers = new StringJoiner(" ");
            for (var call : List.of(Map.entry("a", "3"), Map.entry("b", "12"), Map.entry("c", "-7"))) {
                var properties = new BasicProperties.Builder().replyTo(inbox).correlationId(call.getKey()).build();
                channel.basicPublish("", "squares", properties, call.getValue().getBytes(UTF_8));
                Delivery reply = replies.take();
                answers.add(reply.getProperties().getCorrelationId() + "=" + text(reply));
            }
            return answers.toString();
        }
    }

    private static int settle(NavigableSet<Long> pending, long number, boolean multiple) {
        Set<Long> settled = pending.subSet(multiple ? 0 : number, true, number, true);
        int count = settled.size();
        settled.clear();
        return count;
    }

    /** Ten wait for their own confirmation, and the rest go out together. */
    private static String confirms(Channel channel) throws Exception {
        channel.queueDeclare("ledger", true, false, false, Map.of("x-max-length", 20, "x-overflow", "reject-publish"));
        channel.confirmSelect();
        var pending = new ConcurrentSkipListSet<Long>();
        AtomicInteger acked = new AtomicInteger(), refused = new AtomicInteger(), returned = new AtomicInteger();
        channel.addReturnListener(message -> returned.incrementAndGet());
        channel.addConfirmListener(
                (number, multiple) -> acked.addAndGet(settle(pending, number, multiple)),
                (number, multiple) -> refused.addAndGet(settle(pending, number, multiple)));
        for (int i = 0; i < 23; i++) {
            pending.add(channel.getNextPublishSeqNo());
            String key = i < 22 ? "ledger" : "nowhere";
            channel.basicPublish("", key, true, MessageProperties.PERSISTENT_BASIC, "entry".getBytes(UTF_8));
            if (i < 10) channel.waitForConfirmsOrDie();
        }
        channel.waitForConfirms();
        return acked.get() - returned.get() + " confirmed, " + refused + " refused, " + returned + " returned";
    }

    private static void show(String name, Pattern pattern) throws Exception {
        try (Connection connection = FACTORY.newConnection()) {
            System.out.println(name + ": " + pattern.run(connection.createChannel()));
        }
    }

    public static void main(String[] args) throws Exception {
        FACTORY.setUri(args[0]);
        show("hello", AmqpPatterns::hello);
        show("work", AmqpPatterns::work);
        show("subscribe", channel -> broadcast(channel, "fanout", "rain thaw", "", ""));
        show("routing", channel -> broadcast(channel, "direct", "low high flood", "flood", "flood high"));
        String keys = "aare.level rhine.level rhine.basel.heat aare.heat";
        show("topics", channel -> broadcast(channel, "topic", keys, "*.level", "rhine.# #.heat"));
        show("rpc", AmqpPatterns::rpc);
        show("confirms", AmqpPatterns::confirms);
    }
}

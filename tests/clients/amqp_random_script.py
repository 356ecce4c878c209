"""A seeded conversation. Each queue has one consuming channel at most, since the protocol leaves open in which order
several queues feed a channel, and who is served next once several have had to wait."""

import random

from pika.spec import Basic, Exchange, Queue, Tx

EXCHANGES = ["direct", "fanout", "topic", "headers"]
KEYS = ["a", "b", "a.b", "b.a.b", ""]
PATTERNS = [*KEYS, "#", "*", "a.*", "#.b"]
HEADERS = [None, {"a": 1}, {"a": 1, "b": 2}, {"b": 2, "x-match": "any"}]
TO_DEAD = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
QUEUES = {
    "plain": {},
    "short": {"x-max-length": 3, **TO_DEAD},
    "strict": {"x-max-length": 4, "x-overflow": "reject-publish"},
    "ranked": {"x-max-priority": 2},
    "dead": {},
}


def converse(talk, seed, steps):
    rng = random.Random(seed)
    pick = rng.choice
    admin, confirmed, transacted = talk.channel(), talk.channel(), talk.channel("second")
    readers = {queue: talk.channel(pick(["first", "second"])) for queue in QUEUES}

    def publish(ch):
        exchange = pick(["", "", *EXCHANGES])
        # Only `short` sends dead letters, so that their order is settled. A transaction meets no limit or priority.
        key = pick(KEYS if exchange else list(QUEUES))
        if ch is transacted:
            exchange, key = "", pick(["plain", "unknown"])
        elif key == "dead":
            key = "short"
        ch.publish(key, exchange, mandatory=pick([True, False]), priority=pick([None, 1, 2]), headers=pick(HEADERS))

    def use_confirms():
        if not confirmed.is_open:
            confirmed.confirm()
        publish(confirmed)

    def use_transaction():
        if not transacted.is_open:
            transacted(Tx.Select())
        publish(transacted) if rng.random() < 0.6 else transacted(pick([Tx.Commit, Tx.Commit, Tx.Rollback])())

    def rewire():
        change = pick([admin.bind, admin.bind, admin.unbind])
        change(pick(list(QUEUES)[:-1]), pick(EXCHANGES), pick(PATTERNS), pick(HEADERS))

    def relink():
        admin.link(pick(EXCHANGES), pick(EXCHANGES), pick(PATTERNS), pick([Exchange.Bind, Exchange.Unbind]))

    def is_mixed(ch):
        """RabbitMQ gives back each consumer's messages apart, in no set order, and serves a consumer in between."""
        return talk.counts[queue][1] and ch.held and ch.held[0] <= before_consumer[queue]

    def get(ch):
        ch.get(queue)
        before_consumer[queue] = max(ch.held, default=0)

    def settle(ch):
        if not ch.is_open or not ch.held:
            return
        tag, multiple = pick(ch.held), rng.random() < 0.3 and not is_mixed(ch)
        ch.held = [each for each in ch.held if each > tag or (each < tag and not multiple)]
        ch.ack(tag, multiple) if rng.random() < 0.4 else ch.nack(tag, multiple, requeue=rng.random() < 0.6)

    def toggle(ch):
        if talk.counts[queue][1]:
            ch.cancel(tags[queue])
        elif queue != "short":  # see messages_given_back_to_a_full_queue
            tags[queue] = f"c{len(talk.steps)}"
            ch.qos(pick([0, 1, 2, 3]))
            before_consumer[queue] = max(ch.held, default=0)
            ch.consume(queue, tags[queue])

    def give_back(ch):
        recovers = rng.random() < 0.5 and not is_mixed(ch)
        ch.held = []
        ch(Basic.Recover(requeue=True)) if recovers else ch.close()

    def start_again():
        if rng.random() < 0.5:
            admin(Queue.Purge(queue=queue))
            return
        readers[queue].close()  # RabbitMQ would apply the tags that it holds to the new queue's messages
        admin.delete(queue)
        admin.queue(queue, QUEUES[queue])

    actions = {
        use_confirms: 25,
        lambda: publish(admin): 10,
        use_transaction: 8,
        rewire: 8,
        relink: 1,
        lambda: get(readers[queue]): 12,
        lambda: settle(readers[queue]): 35,
        lambda: toggle(readers[queue]): 6,
        lambda: give_back(readers[queue]): 3,
        start_again: 1,
    }
    tags, before_consumer = {}, {}
    for kind in EXCHANGES:
        admin.exchange(kind, kind)
    for queue, arguments in QUEUES.items():
        admin.queue(queue, arguments)
    while len(talk.steps) < steps:
        queue = pick(list(QUEUES))
        rng.choices(list(actions), list(actions.values()))[0]()

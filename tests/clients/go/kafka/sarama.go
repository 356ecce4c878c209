package main

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

type Sarama struct {
	Joined
	login Request
	admin sarama.ClusterAdmin
}

// scramLogin is the part of SCRAM that sarama leaves to its user.
type scramLogin struct{ *scram.ClientConversation }

func (s *scramLogin) Begin(user, password, as string) error {
	s.ClientConversation = must(scram.SHA256.NewClient(user, password, as)).NewConversation()
	return nil
}

// handler passes on a session's partitions and messages.
type handler struct {
	topic  string
	member *Member
	handle func(sarama.ConsumerGroupSession, *sarama.ConsumerMessage)
}

func (h handler) Setup(session sarama.ConsumerGroupSession) error {
	h.member.assign(session.Claims()[h.topic])
	return nil
}

func (h handler) Cleanup(session sarama.ConsumerGroupSession) error {
	h.member.revoke(session.Claims()[h.topic])
	return nil
}

func (h handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		h.handle(session, message)
	}
	return nil
}

func toSarama(r Request) (messages []*sarama.ProducerMessage) {
	for _, from := range r.Records {
		to := &sarama.ProducerMessage{Topic: r.Topic, Partition: from.Partition, Timestamp: time.UnixMilli(from.Time)}
		to.Key, to.Value = sarama.ByteEncoder(data(from.Key)), sarama.ByteEncoder(data(from.Value))
		for name, value := range from.Headers {
			to.Headers = append(to.Headers, sarama.RecordHeader{Key: []byte(name), Value: []byte(value)})
		}
		messages = append(messages, to)
	}
	return messages
}

func fromSarama(from *sarama.ConsumerMessage) Record {
	headers := map[string]string{}
	for _, header := range from.Headers {
		headers[string(header.Key)] = string(header.Value)
	}
	return Record{from.Partition, from.Offset, text(from.Key), text(from.Value), headers, from.Timestamp.UnixMilli()}
}

func (s *Sarama) addresses() []string { return []string{s.login.Address} }

func (s *Sarama) config() *sarama.Config {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	if s.login.Mechanism != "" {
		config.Net.TLS.Enable, config.Net.TLS.Config = true, trusting(s.login.Ca)
		sasl := &config.Net.SASL
		sasl.Enable, sasl.Mechanism = true, sarama.SASLMechanism(s.login.Mechanism)
		sasl.User, sasl.Password = s.login.User, s.login.Password
		sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramLogin{} }
	}
	return config
}

func (s *Sarama) Connect(r Request) {
	s.login = r
	s.admin = must(sarama.NewClusterAdmin(s.addresses(), s.config()))
}

func (s *Sarama) Produce(r Request) {
	config := s.config()
	check(config.Producer.Compression.UnmarshalText([]byte(r.Codec)))
	producer := must(sarama.NewSyncProducer(s.addresses(), config))
	check(producer.SendMessages(toSarama(r)))
	check(producer.Close())
}

func (s *Sarama) consume(joining context.Context, group string, h handler) {
	consumer := must(sarama.NewConsumerGroup(s.addresses(), group, s.config()))
	for joining.Err() == nil {
		check(consumer.Consume(joining, []string{h.topic}, h))
	}
	check(consumer.Close())
}

func (s *Sarama) Join(r Request) {
	s.start(r.Member, func(joining context.Context, member *Member) {
		keep := func(session sarama.ConsumerGroupSession, message *sarama.ConsumerMessage) {
			session.MarkMessage(message, "")
			member.add(fromSarama(message))
		}
		s.consume(joining, r.Group, handler{r.Topic, member, keep})
	})
}

func (s *Sarama) Transact(r Request) (read *string) {
	config := s.config()
	config.Producer.Transaction.ID = r.Group
	config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	producer := must(sarama.NewSyncProducer(s.addresses(), config))
	joining, cancel := context.WithCancel(ctx)
	defer cancel()
	once := func(_ sarama.ConsumerGroupSession, message *sarama.ConsumerMessage) {
		if read != nil {
			return
		}
		read = text(message.Value)
		check(producer.BeginTxn())
		check(producer.SendMessages(toSarama(r)))
		check(producer.AddMessageToTxn(message, r.Group, nil))
		if r.Commit {
			check(producer.CommitTxn())
		} else {
			check(producer.AbortTxn())
		}
		cancel()
	}
	s.consume(joining, r.Group, handler{r.Source, &Member{}, once})
	check(producer.Close())
	return read
}

func (s *Sarama) Create(r Request) {
	configs := map[string]*string{"retention.ms": &r.Retention}
	detail := &sarama.TopicDetail{NumPartitions: r.Partitions, ReplicationFactor: 1, ConfigEntries: configs}
	check(s.admin.CreateTopic(r.Topic, detail, false))
}

func (s *Sarama) Grow(r Request) { check(s.admin.CreatePartitions(r.Topic, r.Partitions, nil, false)) }

func (s *Sarama) Alter(r Request) {
	changes := map[string]sarama.IncrementalAlterConfigsEntry{"retention.ms": {Value: &r.Retention}}
	check(s.admin.IncrementalAlterConfig(sarama.TopicResource, r.Topic, changes, false))
}

func (s *Sarama) Drop(r Request) { check(s.admin.DeleteTopic(r.Topic)) }

func (s *Sarama) Topics(Request) []string {
	return slices.Sorted(maps.Keys(must(s.admin.ListTopics())))
}

func (s *Sarama) Describe(r Request) []any {
	detail := must(s.admin.ListTopics())[r.Topic]
	return []any{detail.NumPartitions, detail.ConfigEntries["retention.ms"]}
}

func (s *Sarama) Trim(r Request) { check(s.admin.DeleteRecords(r.Topic, map[int32]int64{0: r.Offset})) }

func (s *Sarama) Groups(Request) []string {
	return slices.AppendSeq([]string{}, maps.Keys(must(s.admin.ListConsumerGroups())))
}

func (s *Sarama) Members(r Request) int {
	return len(must(s.admin.DescribeConsumerGroups([]string{r.Group}))[0].Members)
}

func (s *Sarama) Forget(r Request) { check(s.admin.DeleteConsumerGroup(r.Group)) }

func (s *Sarama) Stored(r Request) int64 {
	return must(s.admin.ListConsumerGroupOffsets(r.Group, nil)).GetBlock(r.Topic, 0).Offset
}

package main

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

type Franz struct {
	Joined
	options []kgo.Opt
	admin   *kadm.Client
}

var franzCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func toFranz(r Request) (records []*kgo.Record) {
	for _, from := range r.Records {
		to := &kgo.Record{Topic: r.Topic, Partition: from.Partition, Timestamp: time.UnixMilli(from.Time)}
		to.Key, to.Value = data(from.Key), data(from.Value)
		for name, value := range from.Headers {
			to.Headers = append(to.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		records = append(records, to)
	}
	return records
}

func fromFranz(from *kgo.Record) Record {
	headers := map[string]string{}
	for _, header := range from.Headers {
		headers[header.Key] = string(header.Value)
	}
	return Record{from.Partition, from.Offset, text(from.Key), text(from.Value), headers, from.Timestamp.UnixMilli()}
}

func (f *Franz) with(more ...kgo.Opt) []kgo.Opt { return slices.Concat(f.options, more) }

func (f *Franz) subscribing(group, topic string, more ...kgo.Opt) []kgo.Opt {
	committed := kgo.FetchIsolationLevel(kgo.ReadCommitted())
	return f.with(append(more, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), committed)...)
}

func (f *Franz) Connect(r Request) {
	f.options = []kgo.Opt{kgo.SeedBrokers(r.Address), kgo.RecordPartitioner(kgo.ManualPartitioner())}
	switch r.Mechanism {
	case "PLAIN":
		login := plain.Auth{User: r.User, Pass: r.Password}
		f.options = f.with(kgo.DialTLSConfig(trusting(r.Ca)), kgo.SASL(login.AsMechanism()))
	case "SCRAM-SHA-256":
		login := scram.Auth{User: r.User, Pass: r.Password}
		f.options = f.with(kgo.DialTLSConfig(trusting(r.Ca)), kgo.SASL(login.AsSha256Mechanism()))
	}
	f.admin = must(kadm.NewOptClient(f.options...))
}

func (f *Franz) Produce(r Request) {
	client := must(kgo.NewClient(f.with(kgo.ProducerBatchCompression(franzCodecs[r.Codec]))...))
	defer client.Close()
	check(client.ProduceSync(ctx, toFranz(r)...).FirstErr())
}

func (f *Franz) Join(r Request) {
	f.start(r.Member, func(joining context.Context, member *Member) {
		assigned := func(_ context.Context, _ *kgo.Client, topics map[string][]int32) { member.assign(topics[r.Topic]) }
		revoked := func(_ context.Context, client *kgo.Client, topics map[string][]int32) {
			check(client.CommitUncommittedOffsets(ctx))
			member.revoke(topics[r.Topic])
		}
		options := f.subscribing(r.Group, r.Topic, kgo.OnPartitionsAssigned(assigned), kgo.OnPartitionsRevoked(revoked))
		client := must(kgo.NewClient(options...))
		defer client.Close()
		for fetches := client.PollFetches(joining); joining.Err() == nil; fetches = client.PollFetches(joining) {
			check(fetches.Err())
			fetches.EachRecord(func(record *kgo.Record) { member.add(fromFranz(record)) })
		}
	})
}

func (f *Franz) Transact(r Request) *string {
	session := must(kgo.NewGroupTransactSession(f.subscribing(r.Group, r.Source, kgo.TransactionalID(r.Group))...))
	defer session.Close()
	fetches := session.PollRecords(ctx, 1)
	check(fetches.Err())
	check(session.Begin())
	check(session.ProduceSync(ctx, toFranz(r)...).FirstErr())
	must(session.End(ctx, kgo.TransactionEndTry(r.Commit)))
	return text(fetches.Records()[0].Value)
}

func (f *Franz) Create(r Request) {
	must(f.admin.CreateTopic(ctx, r.Partitions, -1, map[string]*string{"retention.ms": &r.Retention}, r.Topic))
}

func (f *Franz) Grow(r Request) {
	check(must(f.admin.UpdatePartitions(ctx, int(r.Partitions), r.Topic)).Error())
}

func (f *Franz) Alter(r Request) {
	changes := []kadm.AlterConfig{{Name: "retention.ms", Value: &r.Retention}}
	check(must(f.admin.AlterTopicConfigs(ctx, changes, r.Topic))[0].Err)
}

func (f *Franz) Drop(r Request) { must(f.admin.DeleteTopic(ctx, r.Topic)) }

// listed asks a new client, since each keeps its metadata for five seconds.
func (f *Franz) listed(topics ...string) kadm.TopicDetails {
	admin := must(kadm.NewOptClient(f.options...))
	defer admin.Close()
	return must(admin.ListTopics(ctx, topics...))
}

func (f *Franz) Topics(Request) []string { return f.listed().Names() }

func (f *Franz) Describe(r Request) []any {
	configs := must(f.admin.DescribeTopicConfigs(ctx, r.Topic))[0].Configs
	retention := slices.IndexFunc(configs, func(config kadm.Config) bool { return config.Key == "retention.ms" })
	return []any{len(f.listed(r.Topic)[r.Topic].Partitions), configs[retention].Value}
}

func (f *Franz) Trim(r Request) {
	var offsets kadm.Offsets
	offsets.AddOffset(r.Topic, 0, r.Offset, -1)
	check(must(f.admin.DeleteRecords(ctx, offsets)).Error())
}

func (f *Franz) Groups(Request) []string { return must(f.admin.ListGroups(ctx)).Groups() }

func (f *Franz) Members(r Request) int {
	return len(must(f.admin.DescribeGroups(ctx, r.Group))[r.Group].Members)
}

func (f *Franz) Forget(r Request) { must(f.admin.DeleteGroup(ctx, r.Group)) }

func (f *Franz) Stored(r Request) int64 {
	return must(f.admin.FetchOffsets(ctx, r.Group))[r.Topic][0].At
}

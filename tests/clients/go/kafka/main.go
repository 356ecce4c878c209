// The drivers of franz-go and sarama, of which the argument names one. kafka_drivers.py describes the operations.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Request has the arguments of every operation.
type Request struct {
	Op, Address, Mechanism, User, Password, Ca     string
	Topic, Source, Group, Member, Codec, Retention string
	Partitions                                     int32
	Offset                                         int64
	Commit                                         bool
	Records                                        []Record
}

type Record struct {
	Partition int32             `json:"partition"`
	Offset    int64             `json:"offset"`
	Key       *string           `json:"key"`
	Value     *string           `json:"value"`
	Headers   map[string]string `json:"headers"`
	Time      int64             `json:"time"`
}

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func text(data []byte) *string {
	if data == nil {
		return nil
	}
	return new(string(data))
}

func data(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

func trusting(ca string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(ca)))
	return &tls.Config{RootCAs: roots}
}

// Member is what a consumer in the background has been given.
type Member struct {
	lock       sync.Mutex
	partitions []int32
	records    []Record
	leave      func()
}

func (m *Member) assign(partitions []int32) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.partitions = append(m.partitions, partitions...)
}

func (m *Member) revoke(partitions []int32) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.partitions = slices.DeleteFunc(m.partitions, func(p int32) bool { return slices.Contains(partitions, p) })
}

func (m *Member) add(record Record) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.records = append(m.records, record)
}

// Joined has the operations that the drivers share.
type Joined map[string]*Member

// start runs `consume` in the background, until its context is cancelled.
func (joined Joined) start(name string, consume func(context.Context, *Member)) {
	joining, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	member := &Member{leave: func() { cancel(); running.Wait() }}
	joined[name] = member
	running.Go(func() { consume(joining, member) })
}

func (joined Joined) Poll(r Request) any {
	m := joined[r.Member]
	m.lock.Lock()
	defer m.lock.Unlock()
	return map[string]any{"partitions": append([]int32{}, m.partitions...), "records": append([]Record{}, m.records...)}
}

func (joined Joined) Leave(r Request) { joined[r.Member].leave() }

func main() {
	drivers := map[string]any{"franz-go": &Franz{Joined: Joined{}}, "sarama": &Sarama{Joined: Joined{}}}
	driver := reflect.ValueOf(drivers[os.Args[1]])
	for requests := json.NewDecoder(os.Stdin); requests.More(); {
		var request Request
		var answer any
		check(requests.Decode(&request))
		method := driver.MethodByName(strings.ToUpper(request.Op[:1]) + request.Op[1:])
		for _, result := range method.Call([]reflect.Value{reflect.ValueOf(request)}) {
			answer = result.Interface()
		}
		check(json.NewEncoder(os.Stdout).Encode(answer))
	}
}

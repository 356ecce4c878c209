# Installs the clients and builds their programs, under build/clients: `debian` for those that Debian packages, and
# `current` for pinned releases from each language's registry, which needs go, micromamba, mvn and npm.
# The current Python clients are those in scripts/requirements.txt.
.PHONY: debian current lint
.DELETE_ON_ERROR:

ROOT := $(abspath ../..)
DEBIAN := $(ROOT)/build/clients/debian
CURRENT := $(ROOT)/build/clients/current
KAFKA := $(ROOT)/build/apache-kafka
PYTHON := $(ROOT)/build/venv/bin/python
PSQL_VERSION := 18.6
JDBC_VERSION := 42.7.15
MAVEN_DEPENDENCY := MAVEN_OPTS="$$MAVEN_OPTS -XX:TieredStopAtLevel=1" mvn --quiet --batch-mode \
    -Dmaven.repo.local=$(ROOT)/build/maven org.apache.maven.plugins:maven-dependency-plugin:3.8.1

# Most of a first run is the compiling of Go's own library, which is twice as fast unoptimised.
GO_FLAGS := -gcflags='all=-N -l -dwarf=false'
export CGO_ENABLED := 0
export GOCACHE := $(ROOT)/build/clients/go-cache

debian: $(DEBIAN)/App.class $(DEBIAN)/usr/share/nodejs $(DEBIAN)/pgx
current: $(CURRENT)/pgx $(CURRENT)/App.class $(CURRENT)/node_modules $(CURRENT)/psql/bin/psql
current: $(CURRENT)/drive-go $(CURRENT)/kafka-classes $(CURRENT)/amqp/AmqpPatterns.class $(ROOT)/build/rabbitmq/unpacked

$(DEBIAN)/postgresql.jar:
	mkdir -p $(@D)
	ln -sf /usr/share/java/postgresql.jar $@

$(DEBIAN)/App.class $(CURRENT)/App.class: %/App.class: java/App.java %/postgresql.jar
	javac -Xlint:all,-path -Werror -cp $*/postgresql.jar -d $* $<

# Unpacked, since installing node-pg would replace any Node.js that is not Debian's.
$(DEBIAN)/usr/share/nodejs:
	mkdir -p $(DEBIAN)
	cd $(DEBIAN) && apt-get download -qq -o APT::Sandbox::User=$$(id -un) node-pg node-split2 node-xtend
	cd $(DEBIAN) && for package in *.deb; do dpkg-deb --extract $$package .; done

$(DEBIAN)/pgx: go/app.go go/debian.go
	cd go && GO111MODULE=off GOPATH=/usr/share/gocode /usr/bin/go build $(GO_FLAGS) -tags debian -o $@

$(CURRENT)/pgx $(CURRENT)/drive-go lint: export GOMODCACHE := $(CURRENT)/go
$(CURRENT)/pgx: go/app.go go/current.go go/go.sum
	cd go && go build $(GO_FLAGS) -modcacherw -o $@

# After pgx, or both would compile Go's library.
$(CURRENT)/drive-go: $(wildcard go/kafka/*.go) go/go.sum | $(CURRENT)/pgx
	cd go && go build $(GO_FLAGS) -modcacherw -o $@ ./kafka

$(KAFKA)/apache_kafka.xml: $(ROOT)/bench/apache_kafka.xml
	$(PYTHON) $(ROOT)/bench/apache_kafka.py
	touch $@

$(CURRENT)/kafka-classes: $(wildcard java/Drive*.java) $(KAFKA)/apache_kafka.xml
	javac -Xlint:all,-path,-classfile -Werror -cp '$(KAFKA)/*' -d $@ $(filter %.java,$^)
	touch $@

# This and the next come after Kafka, which fetches the same plugin into the same folder.
$(CURRENT)/postgresql.jar: Makefile | $(KAFKA)/apache_kafka.xml
	$(MAVEN_DEPENDENCY):copy -Dartifact=org.postgresql:postgresql:$(JDBC_VERSION) -DoutputDirectory=$(CURRENT)
	cp $(CURRENT)/postgresql-$(JDBC_VERSION).jar $@

$(CURRENT)/amqp/amqp_client.xml: java/amqp_client.xml | $(KAFKA)/apache_kafka.xml
	rm -rf $(@D)
	$(MAVEN_DEPENDENCY):copy-dependencies --file=$< -DoutputDirectory=$(@D)
	cp $< $@

$(CURRENT)/amqp/AmqpPatterns.class: java/AmqpPatterns.java $(CURRENT)/amqp/amqp_client.xml
	javac -J-XX:TieredStopAtLevel=1 -encoding UTF-8 -Xlint:all,-path -Werror -cp '$(@D)/*' -d $(@D) $<

$(ROOT)/build/rabbitmq/unpacked:
	$(PYTHON) $(ROOT)/bench/rabbitmq.py

$(CURRENT)/node_modules: node/package-lock.json
	mkdir -p $(CURRENT)
	cp node/package.json $< $(CURRENT)
	cd $(CURRENT) && npm ci --silent --no-audit --no-fund --ignore-scripts

$(CURRENT)/psql/bin/psql: Makefile
	micromamba create --quiet --yes --prefix $(CURRENT)/psql --channel conda-forge postgresql=$(PSQL_VERSION)
	touch $@

# javac's warnings are errors above, and ruff covers the Python.
lint: $(CURRENT)/node_modules $(CURRENT)/pgx
	cd node && NODE_PATH=$(CURRENT)/node_modules $(CURRENT)/node_modules/.bin/eslint --max-warnings 0
	cd go && test -z "$$(gofmt -l .)" && go vet $(GO_FLAGS) ./...

include jms.mk

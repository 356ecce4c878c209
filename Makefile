# A short front for CMake. Every build goes under build/.
.PHONY: all demo live test test-units test-program test-threads test-fuzz interop lint lint-clients format docs bench clean
.PHONY: test-tools build-program build-units build-threads build-fuzz
.NOTPARALLEL:

# $(call configure,FOLDER,OPTIONS) and $(call build,FOLDER,OPTIONS[,TARGETS])
configure = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2)
build = $(call configure,$(1),$(2)) && cmake --build $(1) $(if $(3),--target $(3))

JOBS := $(shell nproc)
TOOLS := build/venv/bin
C_FILES = $(shell find include src tests bench examples -name '*.[ch]')
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS)
PYTEST = $(TOOLS)/pytest -q --dist loadfile --numprocesses
SANITIZE = -DWEIR_SANITIZE=address,undefined

all:
	$(call build,build)

demo:
	scripts/install-packages build
	$(MAKE) all
	cd examples/sensors && ../../build/weir run job.sql --format table

# For example: make live LIVE='--kafka-port 19092'
live:
	scripts/install-packages build
	$(MAKE) all
	WEIR=build/weir examples/card-payments/live.sh $(LIVE)

test: test-units test-program test-threads test-fuzz

build-program:
	$(call build,build,,weir auction_events kafka_load messaging_load)
build-units:
	$(call build,build/asan,-DWEIR_TESTS=ON $(SANITIZE))
build-threads:
	$(call build,build/tsan,-DWEIR_SANITIZE=thread)
build-fuzz:
	$(call build,build/fuzz,-DCMAKE_C_COMPILER=clang -DWEIR_FUZZ=ON $(SANITIZE))

test-units: test-tools build-units
	$(CTEST) --test-dir build/asan

test-program: test-tools build-program
	$(MAKE) -j $(JOBS) -C tests/clients debian
	$(PYTEST) $$(($(JOBS) + 1))

test-threads: test-tools build-threads
	WEIR=build/tsan/weir TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0 $(PYTEST) $(JOBS) -m threads

test-fuzz: test-tools build-fuzz
	$(CTEST) --test-dir build/fuzz

# The tests of tests/clients again, with the latest release of each client. It needs go, micromamba, mvn and npm.
interop: test-tools build-program
	$(MAKE) -j -C tests/clients current
	WEIR_CLIENTS=current $(PYTEST) 4 tests/clients

lint-clients:
	$(MAKE) -C tests/clients lint

lint: test-tools
	clang-format --dry-run --Werror $(C_FILES)
	$(TOOLS)/python scripts/check_includes.py
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy
	$(call configure,build/lint,-DCMAKE_C_COMPILER=clang -DWEIR_TESTS=ON -DWEIR_FUZZ=ON)
	find src tests bench examples -name '*.c' | xargs -P $(JOBS) -n 8 clang-tidy --quiet -p build/lint \
	    --extra-arg=-fno-caret-diagnostics

format: test-tools
	clang-format -i $(C_FILES)
	$(TOOLS)/ruff format

# Rewrites the pages that are printed from tables in the source. `make test` fails while one is out of date.
docs: test-tools
	$(call build,build/asan,-DWEIR_TESTS=ON $(SANITIZE),reference_test)
	WEIR_UPDATE_DOCS=1 build/asan/tests/unit/reference_test

# For example: make bench BENCH='--events 1000000 --queries tumble_agg'
bench:
	scripts/install-packages build bench
	$(call build,build,,weir auction_events kafka_load log_appends messaging_load step_times)
	scripts/install-python build/venv scripts/requirements.txt
	$(TOOLS)/python bench/run.py $(BENCH)

test-tools:
	scripts/install-packages build test
	scripts/install-python build/venv scripts/requirements.txt

clean:
	rm -rf build

# Every target does its own set-up. SERVERS=docker or SERVERS=jars says where the servers come from, CASSANDRA=4.1 picks
# a version, and LASTWORD_PORT_OFFSET moves their ports. See `scripts/servers` for the rest.

# The programs that scripts/require has fetched, as this machine lacked them.
export PATH := $(shell scripts/tools stand-ins):$(PATH)

# The demo and the tests take their servers from Docker where it runs.
ifeq ($(SERVERS),)
ifneq ($(filter demo test,$(MAKECMDGOALS)),)
demo test: export SERVERS := $(shell scripts/choose-servers '$(or $(LASTWORD_PORT_OFFSET),0)')
endif
endif

# Where OpenSSL's headers are missing they compile it, which takes Perl.
VENDORED := $(shell scripts/require openssl 2>/dev/null || echo --features vendored-openssl)
OPENSSL = openssl
demo test test-unit: OPENSSL = $(if $(VENDORED),perl,openssl)

.PHONY: help demo dist test test-fresh test-unit test-full test-sstables test-versions test-sources test-airflow test-release book chaos chaos-mutants fuzz bench bench-formats bench-plan compare lint check-library check-chart down prerequisites

help:
	@echo 'make demo       start Cassandra and Kafka, and show a late file losing to a newer change'
	@echo 'make dist       build the release archive and the wheel in target/dist'
	@echo 'make test       run the unit and integration tests'
	@echo 'make test-fresh  run the demo and those tests with an empty cache, and without Java, Maven or pkg-config'
	@echo 'make test-unit  run only the unit tests, which need no server'
	@echo 'make test-full  run the big tests, those on secured servers, and a short run of chaos'
	@echo 'make test-sstables  compare loads by SSTable and by CQL over many random schemas; SEEDS is a list such as 1-5,9'
	@echo 'make test-versions  run a short part of the tests on Cassandra 4.0 and on 4.1'
	@echo 'make test-sources  install four databases and Debezium, and mirror every type of each; ARGS names some'
	@echo 'make test-airflow  install Apache Airflow, and run exported plans and the wheel in it'
	@echo 'make test-release  take over from release 0.1.0, and install from the archive, the wheel and git'
	@echo 'make book       build the manual as a site in target/book'
	@echo 'make chaos      judge every strategy on three nodes under crashes and outages; SEEDS is a list such as 1-5,9'
	@echo 'make chaos-mutants  show that the judge of chaos catches two bugs put into a copy of the code'
	@echo 'make fuzz       fuzz the parsers; ARGS goes to fuzz/run'
	@echo 'make bench      measure the writers beside DSBulk, cqlsh and a bare client; ARGS names some jobs'
	@echo 'make bench-formats  measure the reading of each format, with no server'
	@echo 'make bench-plan  measure lastword plan beside make, with no server'
	@echo 'make compare    measure the strategies against each other; ARGS holds any flags'
	@echo 'make lint       run rustfmt, Clippy, ShellCheck, Ruff, mypy, Biome, tsc and promtool'
	@echo 'make check-library  check that the library compiles without its default features, and so without Kafka and Parquet'
	@echo 'make check-chart  validate the Helm chart and its settings, with no cluster'
	@echo 'make down       stop the servers and delete their data'

prerequisites:
	@scripts/require rust cc $(OPENSSL) $(if $(filter docker,$(SERVERS)),docker,java maven ps)

demo: prerequisites
	cargo build --locked $(VENDORED) --bins
	scripts/servers up
	@addresses=$$(scripts/servers env) && eval "$$addresses" && \
	cargo run --locked $(VENDORED) --quiet --bin lastword -- \
		demo --cassandra "$$LASTWORD_CASSANDRA" --kafka "$$LASTWORD_KAFKA" --cql cql
	@echo 'The servers are still running; `make down` stops them.'

dist:
	@scripts/require rust cc perl
	cargo build --locked --features vendored-openssl --release --bins
	scripts/dist "$${CARGO_TARGET_DIR:-target}/release" "$${CARGO_TARGET_DIR:-target}/dist"
	@scripts/require python
	python3 python/build_wheel.py "$${CARGO_TARGET_DIR:-target}/release" "$${CARGO_TARGET_DIR:-target}/dist"

# The tests mostly wait for the servers, so more of them run at once than a small machine has cores.
test: export RUST_TEST_THREADS ?= 4
test: prerequisites
	@scripts/require git python ps java maven
	cargo test --locked $(VENDORED) --no-run
	scripts/servers with cargo test --locked $(VENDORED) --no-fail-fast

test-fresh:
	scripts/as-fresh sh -c 'make demo test; status=$$?; make down; exit $$status'

test-unit:
	@scripts/require rust cc $(OPENSSL)
	cargo test --locked $(VENDORED) --no-fail-fast --lib

# The outages are mostly waiting, so these others run beside them. LASTWORD_SAMPLE makes the longest runs shorter.
test-full: TOGETHER = outage:: plan_report:: postgres::
test-full: SLOWEST = stuck_consumers compare_report:: nodes:: a_killed_load_is_told a_hundred_tables a_frozen_cassandra \
	two_hundred_million
test-full: LEFT_OUT = $(if $(LASTWORD_SAMPLE),$(SLOWEST))
test-full: CHAOS_SEEDS = 1,26
test-full: prerequisites
	@scripts/require chromium systemd postgresql
	cargo test --locked --test full --test secured --test chaos --no-run
	scripts/servers with sh -c \
		'cargo test --locked --test full -- --test-threads 1 $(addprefix --skip ,$(TOGETHER) $(LEFT_OUT)) && \
		cargo test --locked --test full -- --test-threads 2 $(TOGETHER)'
	cargo test --locked --test secured -- --test-threads 4
	$(MAKE) chaos SEEDS=$(if $(LASTWORD_SAMPLE),1,$(CHAOS_SEEDS))

test-sstables: SEEDS = 1-40
test-sstables: prerequisites
	cargo test --locked --test integration --no-run
	LASTWORD_SEEDS='$(SEEDS)' scripts/servers with cargo test --locked --test integration sstables::twins -- --nocapture

# What differs between Cassandra's versions. `make test CASSANDRA=4.1` runs everything.
test-versions: TESTS = snapshot::non_frozen sstables::files::tombstones_and_row_markers snapshot::unmapped::a_late_delete \
	formats::types::every_type_arrives followers::writing::each_element
test-versions: prerequisites
	cargo test --locked --test integration --no-run
	for version in 4.0 $(if $(LASTWORD_SAMPLE),,4.1); do \
		CASSANDRA=$$version scripts/servers with cargo test --locked --test integration -- --test-threads 4 $(TESTS) || exit; \
	done

test-sources: ARGS ?= $(if $(LASTWORD_SAMPLE),postgresql)
test-sources: prerequisites
	@scripts/require python micromamba
	cargo test --locked --test sources --no-run
	scripts/servers with cargo test --locked --test sources -- --test-threads 1 $(ARGS)

test-airflow: prerequisites
	@scripts/require python
	cargo test --locked --test airflow --no-run
	scripts/servers with cargo test --locked --test airflow

# ARGS=old leaves out the installs, and with them the release builds.
test-release: prerequisites $(if $(filter old,$(ARGS)),,dist)
	@scripts/require git python
	cargo test --locked --test release --no-run
	scripts/servers with cargo test --locked --test release -- $(ARGS)

book:
	"$$(scripts/tools mdbook)" build

# These start servers of their own, and send them signals.
test-full chaos chaos-mutants: override export SERVERS := jars
SEEDS ?= 1-40
chaos: prerequisites
	LASTWORD_SEEDS='$(SEEDS)' cargo test --locked --test chaos -- --skip mutant --test-threads 1 --nocapture --quiet

chaos-mutants: prerequisites
	tests/chaos/mutants

fuzz:
	fuzz/run $(ARGS)

bench: prerequisites
	@scripts/require time python postgresql
	cargo bench --locked --bench throughput --no-run
	scripts/servers with cargo bench --locked --bench throughput -- $(ARGS)

bench-formats:
	@scripts/require rust cc openssl
	cargo bench --locked --bench formats

bench-plan:
	@scripts/require rust cc openssl
	cargo bench --locked --bench plan

compare: prerequisites
	cargo build --locked --release --bins
	scripts/servers with sh -c \
		'printf "cassandra.nodes = [\"%s\"]\nkafka.brokers = [\"%s\"]\n" "$$LASTWORD_CASSANDRA" "$$LASTWORD_KAFKA" | \
		cargo run --locked --release --quiet --bin lastword -- compare --config /dev/stdin "$$@"' compare $(ARGS)

lint:
	@scripts/require rust cc openssl rustfmt clippy shellcheck promtool
	cargo fmt --check --all
	cargo clippy --locked --workspace --no-default-features --features lastword/default --all-targets --test full --test secured --test chaos --test airflow --test sources --test release -- -D warnings
	shellcheck --external-sources .ci/run scripts/check-library scripts/dist scripts/require scripts/servers scripts/tools scripts/lib/*.sh \
		scripts/as-fresh scripts/choose-servers tests/chaos/mutants fuzz/run examples/nightly/*.sh
	cd examples/warehouse && shellcheck --external-sources --shell sh */*.sh
	linters=$$(scripts/tools linters) && \
	"$$linters/ruff" check --no-cache && "$$linters/ruff" format --no-cache --check tests crates python && \
	"$$linters/mypy" --strict --ignore-missing-imports --allow-subclassing-any --cache-dir /dev/null python tests/python && \
	"$$linters/mypy" --strict --ignore-missing-imports --allow-subclassing-any --cache-dir /dev/null crates/plan/src/airflow
	linters=$$(scripts/tools web-linters) && for script in crates/plan/src/report/page.js src/commands/serve/page/page.js; do \
		"$$linters/biome" lint --error-on-warnings "$$script" && \
		"$$linters/tsc" --noEmit --allowJs --checkJs --strict --target es2024 --module es2022 "$$script" || exit; \
	done
	"$$(scripts/tools web-linters)/dockerfile-utils" lint Dockerfile
	promtool check rules prometheus/alerts.yml
	promtool test rules prometheus/alerts.test.yml

check-library:
	@scripts/require rust cc openssl
	scripts/check-library

# The programs are built as for the tests, so that no crate is compiled twice.
check-chart: prerequisites
	@scripts/require python micromamba
	cargo test --locked --test airflow --no-run
	helm=$$(scripts/tools helm) && validate=$$(scripts/tools kubernetes-validate) && \
	"$${validate%/*}/python" tests/python/check_chart.py "$$helm" "$${CARGO_TARGET_DIR:-target}/debug"

# An interrupted test may have left its private servers at the next offsets.
down:
	@for slot in 0 10 20 30; do \
		LASTWORD_PORT_OFFSET=$$(($${LASTWORD_PORT_OFFSET:-0} + slot)) scripts/servers down || exit; \
	done

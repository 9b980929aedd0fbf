VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null)
# Guests to boot, as a pattern of their whole names in test/guest/boot_test.go.
KERNELS ?= .*
# Scripts of test/guest/testdata to run, with commas between them. With none, each guest runs all of its own.
SCRIPTS ?=

export CGO_ENABLED = 0
# A program that is built with the race detector would otherwise sleep for a second as it exits.
export GORACE = atexit_sleep_ms=0
# Tests load BPF programs, so they are built as you and run as root.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,-exec 'sudo -H env "PATH=$(PATH)" CI=$(CI) CGO_ENABLED=0 GORACE=$(GORACE)')
MODULES := $(dir $(shell find . -name go.mod -not -path './.*' | sort))
# End-to-end tests that keep many goroutines busy, and do not depend on how fast kprof is.
RACE_TESTS := Mutex|HungProcess|TwoAtOnceEndedBySignals|OverlappingPullsAndGoToolPprof|SIGTERMFlushesTheLastWindow
# The packages whose own tests run goroutines that share memory.
RACE_PACKAGES := cmd/... $(addprefix internal/,base/... formats/perfdata objfile/debugfile objfile/elffile process/... recorder resolve runtimes/... sampler/... serve/... view/top)
LINTER := $(CURDIR)/.tools/golangci-lint

.PHONY: kprof test test-units test-modules test-docs test-packages test-race test-kernels test-stress test-service lint vet bpf check-bpf index fuzz bench dist

kprof:
	go build -trimpath -ldflags '-X main.version=$(VERSION) -X main.commit=$(COMMIT)' -o $@ ./cmd/kprof

# Recordings come last and alone, since some of them need a quiet machine. The other tests run side by side.
# Each recording spends a while waiting, so three at a time keep two CPUs busy.
test:
	scripts/install-packages test
	mkdir -p .tools
	$(MAKE) --no-print-directory --jobs --output-sync=line test-units test-modules
	go test $(AS_ROOT) -parallel 3 -count 1 ./test/record

test-units:
	go test $(AS_ROOT) -parallel 3 -count 1 $$(go list ./test/... | grep -Ev '/(docs|packages|record)$$') ./cmd/... ./internal/...

test-modules:
	for module in $(filter-out ./,$(MODULES)); do (cd $$module && go test $(AS_ROOT) -count 1 ./...) || exit; done

test-docs:
	scripts/install-packages test
	go test $(AS_ROOT) -parallel 3 -count 1 ./test/docs

test-packages:
	scripts/install-packages test
	mkdir -p .tools
	go test $(AS_ROOT) -count 1 ./test/packages

# The race detector needs cgo. Tests that are built with it run a kprof that is built with it too.
test-race: export CGO_ENABLED = 1
test-race:
	scripts/install-packages test
	go test $(AS_ROOT) -race -count 1 $(addprefix ./,$(RACE_PACKAGES))
	go test $(AS_ROOT) -race -p 1 -count 1 -run '^Test($(RACE_TESTS))$$' ./test/record ./test/serve

test-kernels:
	scripts/install-packages guest
	go test -tags guest -count 1 -timeout 60m -run 'TestKernels/^($(KERNELS))$$' ./test/guest -scripts '$(SCRIPTS)'

test-stress:
	scripts/install-packages guest
	go test -tags guest -count 1 -timeout 40m -run 'TestKernels/^($(KERNELS))$$' ./test/guest -scripts stress -patience 15m

test-service:
	scripts/install-packages guest
	go test -tags guest -count 1 -timeout 15m -run Unit ./test/packages

lint: $(LINTER)
	for module in $(MODULES); do (cd $$module && $(LINTER) run --config $(CURDIR)/.golangci.yml ./...) || exit; done

$(LINTER):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

vet:
	for module in $(MODULES); do (cd $$module && go vet -tags guest ./...) || exit; done
	GOARCH=arm64 go vet ./cmd/... ./internal/...

bpf:
	scripts/install-packages bpf
	go generate ./internal/sampler

check-bpf: bpf
	git diff --exit-code --stat -- 'internal/sampler/bpf_*'

index:
	scripts/build-index

fuzz:
	scripts/fuzz

bench:
	scripts/install-packages bench
	go test $(AS_ROOT) -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 2h ./test/bench

dist:
	scripts/build-dist

export CGO_ENABLED := 0
export PATH := $(CURDIR)/bin:$(CURDIR)/.tools/bin:$(PATH)
export TILT_DISABLE_ANALYTICS := 1
# A cache that checkouts share has the paths of the others, and then misses that a file is generated.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

# Property tests draw the same cases in every run. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1
# auto, conda or releases
TOOLS_SOURCE ?= auto
# simulated, or real for a demo whose pods run containers
PODS ?= simulated
# Most tests wait on a cluster, so two cores carry more than two at a time.
TEST_FLAGS ?= -vet=off -p 2 -parallel 4 -timeout 25m
SHORT_TEST_FLAGS ?= -vet=off -timeout 5m
# e2e takes longest, so it starts first.
PACKAGES ?= ./e2e ./...
# Empty means Linux and macOS, on amd64 and arm64.
PLATFORMS ?=
DIST_FLAGS ?= -dir dist

FREE_PORT = go run ./hack/freeport
CHECKSUMS = find . \( -path ./.git -o -path ./.tools -o -name bin -o -path ./dist \) -prune -o -type f -exec cksum {} + | sort
# A pattern for -run, which matches the tests in some files.
TESTS_IN = "^($$(sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(1) | paste -sd '|' -))$$"
LONG_FILES = $(shell grep -rl --include='*_test.go' --exclude-dir=.tools '^//go:build long' .)

DEMO_TOOLS = $(if $(filter real,$(PODS)),tools-real,tools)
SANDBOX = bin/crdlink-sandbox run --pods=$(PODS) $(if $(filter real,$(PODS)),--offline)

.PHONY: help tools tools-real build dist demo up test test-short test-long test-oldest bench score lint generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-11s%s\n", $$1, $$2 }' Makefile

tools: ## Install the pinned Tilt, control plane and other tools into .tools/bin
	@go run ./hack/install -dir .tools/bin -source $(TOOLS_SOURCE)

tools-real: ## Also install what real pods need: the node's programs, and ko
	@go run ./hack/install -dir .tools/bin -source $(TOOLS_SOURCE) -real-pods

build: ## Build the programs into bin/
	go build -buildvcs=false -o bin/ ./cmd/...

dist: ## Build archives and their checksums into dist/ (PLATFORMS=linux/amd64 picks some)
	go run ./hack/dist $(DIST_FLAGS) $(PLATFORMS)

demo: $(DEMO_TOOLS) build ## Run the demo under `tilt ci`, in a sandbox (PARTS=kafka picks some; PODS=real runs containers)
	CRDLINK_BIN="$(CURDIR)/bin/crdlink" exec $(SANDBOX) -- tilt ci --port "$${TILT_PORT:-$$($(FREE_PORT))}" -- $(PARTS)

up: $(DEMO_TOOLS) build ## Run the demo under `tilt up`, in a sandbox
	CRDLINK_BIN="$(CURDIR)/bin/crdlink" exec $(SANDBOX) -- tilt up --port "$${TILT_PORT:-$$($(FREE_PORT) -prefer 10350)}" -- $(PARTS)

# The tests start about 90 API servers, which spend less time collecting garbage with this.
test: export GOGC ?= 300
# Go's test cache does not see the programs and tools that tests run, hence -count=1.
test: tools build ## Run the tests (PACKAGES=./internal/... picks some)
	go test -count=1 $(TEST_FLAGS) $(PACKAGES)

# Linking takes longer than these tests do, so Go's test cache skips the packages that an edit cannot affect.
test-short: build ## Run the quick tests, which need no cluster and no Tilt
	go test -short $(SHORT_TEST_FLAGS) $(PACKAGES)

# Most cases have a cluster of their own.
test-long: tools-real build ## Run the long tests, which are those in files with the build tag long
	go test -count=1 -tags long -p 1 -parallel 2 -timeout 30m -run $(call TESTS_IN,$(LONG_FILES)) $(sort $(dir $(LONG_FILES)))

test-oldest: build ## Install the CRDs and run the first scenarios on the oldest Kubernetes that is supported
	@go run ./hack/install -dir .tools/bin -source $(TOOLS_SOURCE) -oldest
	CRDLINK_TEST_CONTROL_PLANE=$(CURDIR)/.tools/bin/oldest go test -count=1 $(TEST_FLAGS) \
		-run $(call TESTS_IN,e2e/comingup_test.go e2e/crds_test.go) ./e2e

bench: tools-real build .tools/bin/kwok ## Measure speed and memory against their targets (BENCH=stages picks one)
	go run ./e2e/bench $(BENCH_FLAGS) $(BENCH)

.tools/bin/kwok:
	GOBIN=$(CURDIR)/.tools/bin go install sigs.k8s.io/kwok/cmd/kwok@v0.8.0

score: ## Score the judge on labelled objects (CASES=FILE)
	go run ./hack/score $(CASES)

lint: tools ## Check the code, go.mod, and that generated files are current
	go build ./...
	go vet -tags long ./...
	.tools/bin/golangci-lint run --allow-serial-runners ./...
	go mod tidy -diff
	@$(CHECKSUMS) > .tools/before-generate
	@$(MAKE) --no-print-directory generate
	@$(CHECKSUMS) | diff .tools/before-generate - || { echo 'These generated files were out of date: commit them.' >&2; exit 1; }

generate: ## Regenerate the CRDs and deep-copy code
	go generate ./...

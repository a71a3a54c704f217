# The one entry point. `make help` lists the targets.

GO            ?= go
GOLANGCI_LINT ?= golangci-lint
BIOME         ?= biome
TSC           ?= tsc
# Without git this is empty, and the program falls back on Go's build information.
VERSION       ?= $(shell git describe --tags --always --dirty 2>/dev/null)
# ONLY chooses workloads or faults by name, and BENCH Go benchmarks.
ONLY          ?= .*
BENCH         ?= .
# IMAGE is the file, from `docker save`, whose cold pull bench-peers times.
IMAGE         ?=
# The simulator runs SEEDS seeds, or as many as fit in the time FOR, starting at FROM. SEED prints the history of one.
FOR           ?= 0
SEEDS         ?= $(if $(filter 0,$(FOR)),10000,0)
FROM          ?= 1
SEED          ?= 0
# Chaos injects FAULTS faults, or as many as fit in FOR, drawn from SEED or else from a new one. SECURED=true adds TLS and tokens.
FAULTS        ?= $(if $(filter 0,$(FOR)),40,0)
SECURED       ?= false
# The release of Debian that vm boots.
DEBIAN        ?= bookworm
# What dist builds for.
PLATFORMS     ?= darwin/arm64 darwin/amd64 linux/arm64 linux/amd64

# The packages that start goroutines or are shared between them.
CONCURRENT = ./agent/... ./api/... ./cli/... ./client/... ./internal/journal ./fsm/... ./rpc/... ./state/...

.PHONY: build test test-fast race e2e docker vm chaos sim lint lint-ui screenshots bench bench-peers performance bench-go generate openapi dist clean help

build: ## Build bin/weir, a static binary
	CGO_ENABLED=0 $(GO) build -ldflags '-X github.com/weirflow/weir/cli.linkedVersion=$(VERSION)' -o bin/weir .

test: ## Run every test, end-to-end ones included; needs only Go, and skips those that need an engine
	$(GO) test -timeout 30m ./...

test-fast: ## Run the quick tests, in under a minute: all but the slow ones and those of the built binary
	$(GO) test -short $$($(GO) list ./... | grep -v /e2e)

race: ## Test the concurrent packages under the race detector; needs a C compiler
	$(GO) test -race $(CONCURRENT)

e2e: ## Run only the tests of the built binary
	$(GO) test -count=1 -timeout 30m ./e2e/...

docker: ## Run the tests that need a container engine, on a private one; needs root or sudo, docker.io and busybox-static
	.ci/with-engine $(GO) test -count=1 ./client/driver/docker/...
	.ci/with-engine $(GO) test -count=1 -run Docker ./e2e

vm: ## Follow the cluster page on Debian in QEMU, and check limits and restarts: DEBIAN=trixie; needs root, qemu-system-x86, debootstrap and busybox-static
	$(GO) test ./e2e -v -count=1 -timeout 2h -run TestTheClusterPageOnDebian -debian '$(DEBIAN)'

chaos: ## Inject random faults into a real cluster, and audit it: FAULTS=200 or FOR=10m, SEED=7, SECURED=true, ONLY=disk
	$(GO) test ./e2e/cluster -v -count=1 -timeout 0 -run TestRequestedChaos -faults $(FAULTS) -for $(FOR) -seed $(SEED) -secured=$(SECURED) -only '$(ONLY)'

sim: ## Run the simulator on all cores: SEEDS=100000 or FOR=10m, FROM=1; SEED=7 replays one
	$(GO) test ./scheduler/sim/runner -v -count=1 -timeout 0 -run TestRequestedSeeds -from $(FROM) -seeds $(SEEDS) -for $(FOR) -seed $(SEED)

# The linter's cache holds absolute paths. Shared between checkouts, it reports another's files and misses their nolint lines.
# With -trimpath the check for macOS shares Go's cache with dist and with other checkouts.
lint: ## Run go vet, internal/lint and golangci-lint, on tests too, and go vet for macOS
	$(GO) vet ./...
	$(GO) run ./internal/lint .
	GOOS=darwin GOARCH=arm64 $(GO) vet -trimpath ./...
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/.lint-cache' $(GOLANGCI_LINT) run ./...
	$(GO) vet -C bench/temporal ./...
	cd bench/temporal && GOLANGCI_LINT_CACHE='$(CURDIR)/bin/.lint-cache' $(GOLANGCI_LINT) run ./...

bench: build ## Measure bin/weir against make and bubblewrap: ONLY=chain picks workloads
	$(GO) run ./bench -only '$(ONLY)'

bench-peers: build ## The same, with runc, Temporal and Nomad where they are installed, and Docker under .ci/with-engine: IMAGE=debian.tar adds a pull
	$(GO) run ./bench -only '$(ONLY)' -peers -image '$(IMAGE)'

performance: ## Write the latest figures of bench-peers, and their chart, into docs/reference/performance.md
	$(GO) run ./bench -write docs/reference/performance.md

bench-go: ## Run the Go benchmarks, one package at a time: BENCH=Release picks some
	$(GO) test -p 1 -run '^$$' -bench '$(BENCH)' -timeout 30m ./...

lint-ui: ## Lint the web UI's scripts and styles with Biome, and check their types with TypeScript
	cd agent/ui && $(BIOME) ci --error-on-warnings . && $(TSC) -p .

screenshots: ## Photograph every page of the web UI into bin/screenshots, and renew the README's picture; needs chromium
	mkdir -p bin/screenshots
	$(GO) test ./e2e/ui -count=1 -run TestEveryPage -screenshots '$(CURDIR)/bin/screenshots'
	cp bin/screenshots/graph-light.png docs/ui.png

# A golden file only gains lines: see internal/frozen.
generate: openapi ## Write all that follows from the code: OpenAPI, the reference pages, and new names in the golden files
	WEIR_GENERATE=1 $(GO) test -count=1 -run '^Test(Frozen|Generated)' $$(grep -rlE --include='*_test.go' '^func Test(Frozen|Generated)' . | xargs -n1 dirname | sort -u)

openapi: ## Write docs/openapi.json and agent/ui/api.d.ts from the routes and the types of their bodies
	$(GO) run ./internal/openapi

dist: ## Build reproducible archives and SHA256SUMS in bin/dist: PLATFORMS=linux/amd64, VERSION=v1.2.3
	rm -rf bin/dist
	$(GO) run ./internal/dist -version '$(VERSION)' -out bin/dist $(PLATFORMS)

clean: ## Remove what was built
	rm -rf bin

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build

# The same flags everywhere let builds, vet and lint share one build cache.
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)
export CGO_ENABLED := 0

# A cache shared with another checkout would replay findings under that
# checkout's paths, which the exclusions in .golangci.yml do not match.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
ARCHES ?= amd64 arm64
DIST ?= dist
KUBECTL ?= kubectl

LDFLAGS := -s -w -X github.com/mooring-eip/mooring/internal/daemon.version=$(VERSION) -X main.version=$(VERSION)
GOLANGCI_LINT := hack/tool.sh golangci-lint=2.12.2 github.com/golangci/golangci-lint/v2/cmd/golangci-lint
HELM := hack/tool.sh kubernetes-helm=4.2.0 helm.sh/helm/v4/cmd/helm

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the programs into bin/.
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

.PHONY: build-race
build-race:
	CGO_ENABLED=1 go build -race -ldflags '$(LDFLAGS)' -o .cache/race/ ./cmd/agent ./cmd/operator
	CGO_ENABLED=1 go build -race ./internal/... ./test/lab/...

.PHONY: image
image: ## Build an image archive for each of ARCHES into dist/.
	for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o $(DIST)/linux-$$arch/ ./cmd/...; \
	done
	go run ./hack/image build $(DIST) $(ARCHES)

.PHONY: dist
dist: image ## Write the images, binaries, chart, install file and IAM policies into dist/.
	go build -ldflags '$(LDFLAGS)' -o $(DIST)/ ./cmd/kubectl-eip
	rm -f $(DIST)/mooring-*.tgz
	$(HELM) package deploy/chart --app-version '$(VERSION)' --destination $(DIST)
	@DIST=$(DIST) HELM='$(HELM)' hack/deploy.sh manifest
	cp deploy/iam/*.json LICENSE $(DIST)/

.PHONY: push
push: dist ## Do that, push the images to IMAGE, and point dist/ at them.
	@DIST=$(DIST) HELM='$(HELM)' hack/deploy.sh push $(ARCHES)

.PHONY: deploy
deploy: ## Push the images to IMAGE and install from there, as CLUSTER_NAME.
	@DIST=$(DIST) hack/deploy.sh check
	$(MAKE) image
	@DIST=$(DIST) KUBECTL='$(KUBECTL)' hack/deploy.sh install $(ARCHES)

.PHONY: demo
demo: ## Show the main job in the light lab, on a simulated cloud.
	@echo 'Building. The first build takes about five minutes.'
	@go run ./test/demo

.PHONY: lab
lab: ## Run the light lab until interrupted.
	@echo 'Building. The first build takes about five minutes.'
	@go run ./test/demo -stay

# Scenarios mostly wait, so more of them run at once than there are cores.
PARALLEL ?= 10

.PHONY: test
test: ## Run the unit tests and the light lab, with the race detector.
	CGO_ENABLED=1 go test -race -vet=off -count=1 -timeout=25m -parallel=$(PARALLEL) $(TESTFLAGS) ./...

.PHONY: bench
bench: ## Measure speed and cost in the light lab, beside their targets.
	go build -C hack/etcd -o $(CURDIR)/.cache/etcd/etcd go.etcd.io/etcd/server/v3
	PATH='$(CURDIR)/.cache/etcd':$$PATH go test -vet=off -tags=bench -count=1 -timeout=40m -v $(TESTFLAGS) ./test/bench

.PHONY: chaos
chaos: ## Run the fault campaign, and kill each program at each of its writes.
	go test -vet=off -tags=chaos -count=1 -timeout=90m -parallel=6 -v ./test/chaos $(TESTFLAGS)

.PHONY: fuzz
fuzz: ## Fuzz each parser for FUZZTIME.
	grep -r --include='*_test.go' -o '^func Fuzz\w*' internal pkg | while IFS=: read -r file name; do \
		go test -run='^$$' -fuzz="^$${name#func }$$" -fuzztime=$(or $(FUZZTIME),20s) "./$${file%/*}"; \
	done

.PHONY: e2e
e2e: ## Run the full lab. It needs root.
	go test -vet=off -tags=e2e -count=1 -timeout=30m -v $(TESTFLAGS) ./test/e2e

.PHONY: upgrade
upgrade: ## Upgrade from each release in the light lab, while packets flow.
	go test -vet=off -tags=upgrade -count=1 -timeout=20m -parallel=2 -v $(TESTFLAGS) ./test/upgrade

.PHONY: contract
contract: ## Check the assumptions about EC2 on the simulator.
	go test -vet=off -count=1 $(TESTFLAGS) ./test/contract

.PHONY: check-ec2
check-ec2: ## Build the program that checks those assumptions in an AWS account.
	go build -o bin/ ./test/contract/check-ec2

.PHONY: metadata
metadata: ## Test pkg/nodeinfo against AWS's own mock of instance metadata.
	go build -C hack/metadata-mock -o $(CURDIR)/.cache/metadata-mock/ tool
	go test -vet=off -tags=metadata -count=1 $(TESTFLAGS) ./test/metadata

.PHONY: build-external-dns
build-external-dns:
	go build -C hack/external-dns -o $(CURDIR)/.cache/external-dns/ tool

.PHONY: external-dns
external-dns: ## Run the real external-dns beside Mooring, in the light lab.
	go test -vet=off -tags=externaldns -count=1 -timeout=30m $(TESTFLAGS) ./test/externaldns

IAM_SIMULATE := .cache/iam-simulate

$(IAM_SIMULATE)/node_modules: hack/iam-simulate/package.json hack/iam-simulate/package-lock.json
	mkdir -p $(IAM_SIMULATE)
	cp $^ $(IAM_SIMULATE)/
	npm ci --prefix $(IAM_SIMULATE) --ignore-scripts --no-audit --no-fund

.PHONY: iam
iam: $(IAM_SIMULATE)/node_modules ## Have iam-simulate judge the IAM policies. It needs Node.js and npm.
	go test -vet=off -tags=iam -count=1 $(TESTFLAGS) ./test/iam

.PHONY: compat
compat: build ## Check that no released Go name, API field, flag, chart value or metric has gone.
	go run ./hack/compat

.PHONY: alerts
alerts: ## Test the alert rules with promtool.
	hack/promtool.sh test rules test/monitoring/alerts_test.yaml

.PHONY: generate
generate: ## Write the deep-copy functions, the CRDs, the plain manifests and the references.
	HELM='$(HELM)' hack/generate.sh .

.PHONY: verify
verify: ## Check the generated files, the chart, formatting, go vet and golangci-lint.
	HELM='$(HELM)' hack/verify-generated.sh
	HELM='$(HELM)' hack/verify-chart.sh
	go mod tidy -diff
	@unformatted=$$(gofmt -l api cmd hack internal pkg test); \
		[ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags=e2e,bench,chaos,upgrade,metadata,iam,externaldns ./...
	$(GOLANGCI_LINT) run ./...

.PHONY: clean
clean: ## Remove what the other targets built or fetched.
	[ ! -d .cache ] || chmod -R u+w .cache
	rm -rf bin dist .cache

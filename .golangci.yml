version: "2"
run:
  build-tags: [e2e, bench, chaos, upgrade, metadata, iam, externaldns]
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forcetypeassert
    - gocognit
    - gocritic
    - gosec
    - intrange
    - lll
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # Each rule denies all of internal/, and then allows what its packages may import.
    depguard:
      rules:
        # These are shared by the operator and the agent.
        leaves:
          list-mode: lax
          files: ["**/internal/firewall/**", "**/internal/metrics/**", "**/internal/nft/**", "**/internal/pace/**", "**/internal/presence/**", "**/internal/problem/**", "**/internal/retry/**", "**/internal/stopwatch/**", "**/api/**", "!$test"]
          deny: &other-internal-packages
            - pkg: github.com/mooring-eip/mooring/internal
              desc: docs/design/code.md says what this package may import
        pkg:
          list-mode: lax
          files: ["**/pkg/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/nft
            - github.com/mooring-eip/mooring/internal/unroutable
          deny: *other-internal-packages
        model:
          list-mode: lax
          files: ["**/internal/model/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
          deny: *other-internal-packages
        decisions-do-no-io:
          list-mode: lax
          files: ["**/internal/model/**", "**/internal/plan/**", "!$test"]
          deny:
            - { pkg: sigs.k8s.io/controller-runtime, desc: a decision takes values and has no client }
            - { pkg: k8s.io/client-go, desc: a decision takes values and has no client }
            - { pkg: github.com/aws, desc: a decision takes values and has no client }
            - { pkg: context, desc: a decision waits for nothing }
            - { pkg: github.com/sirupsen/logrus, desc: a decision returns a problem and has no logger }
            - { pkg: math/rand, desc: two operators with the same facts must agree }
        plan-foundations:
          list-mode: lax
          files: ["**/internal/plan/claim/**", "**/internal/plan/eni/**", "**/internal/plan/health/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/firewall
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
          deny: *other-internal-packages
        plan-expose:
          list-mode: lax
          files: ["**/internal/plan/expose/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/plan/claim
            - github.com/mooring-eip/mooring/internal/problem
          deny: *other-internal-packages
        plan-lifecycle:
          list-mode: lax
          files: ["**/internal/plan/lifecycle/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/plan/claim
            - github.com/mooring-eip/mooring/internal/plan/eni
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
          deny: *other-internal-packages
        plan-assign:
          list-mode: lax
          files: ["**/internal/plan/assign/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/plan/claim
            - github.com/mooring-eip/mooring/internal/plan/eni
            - github.com/mooring-eip/mooring/internal/plan/health
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
          deny: *other-internal-packages
        ec2cache:
          list-mode: lax
          files: ["**/internal/ec2cache/*.go", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/retry
          deny: *other-internal-packages
        report:
          list-mode: lax
          files: ["**/internal/report/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/metrics
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/plan/claim
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/retry
          deny: *other-internal-packages
        kube:
          list-mode: lax
          files: ["**/internal/kube/**", "!**/kubetest/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/kube
            - github.com/mooring-eip/mooring/internal/stopwatch
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/plan/claim
            - github.com/mooring-eip/mooring/internal/plan/expose
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
          deny: *other-internal-packages
        # No controller imports another.
        controllers:
          list-mode: lax
          files: ["**/internal/controller/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/doctor
            - github.com/mooring-eip/mooring/internal/ec2cache
            - github.com/mooring-eip/mooring/internal/kube
            - github.com/mooring-eip/mooring/internal/stopwatch
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/pace
            - github.com/mooring-eip/mooring/internal/plan
            - github.com/mooring-eip/mooring/internal/report
            - github.com/mooring-eip/mooring/internal/retry
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
          deny: *other-internal-packages
        plugin:
          list-mode: lax
          files: ["**/internal/cli/**", "**/internal/doctor/**", "**/internal/migrate/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/doctor
            - github.com/mooring-eip/mooring/internal/kube/lock
            - github.com/mooring-eip/mooring/internal/kube/requeue
            - github.com/mooring-eip/mooring/internal/migrate
            - github.com/mooring-eip/mooring/internal/model
            - github.com/mooring-eip/mooring/internal/plan
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
            - github.com/mooring-eip/mooring/internal/unroutable
          deny: *other-internal-packages
        daemon:
          list-mode: lax
          files: ["**/internal/daemon/**", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/metrics
          deny: *other-internal-packages
        # This sees only direct imports, so cmd/agent has a test of all that the agent links.
        agent:
          list-mode: lax
          files: ["**/internal/agent/*.go", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/agent
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
          deny: *other-internal-packages
        agent-parts:
          list-mode: lax
          files: ["**/internal/agent/*/*.go", "!$test"]
          allow:
            - github.com/mooring-eip/mooring/internal/agent/imds
            - github.com/mooring-eip/mooring/internal/agent/kubeproxy
            - github.com/mooring-eip/mooring/internal/firewall
            - github.com/mooring-eip/mooring/internal/metrics
            - github.com/mooring-eip/mooring/internal/retry
            - github.com/mooring-eip/mooring/internal/problem
            - github.com/mooring-eip/mooring/internal/presence
          deny: *other-internal-packages
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist: [github.com/mooring-eip/mooring/internal/model/modeltest]
  exclusions:
    presets: [std-error-handling]
    rules:
      # The lab and the build tools exist to run programs and to read and write
      # files that they name themselves, some for a container's user to read or run.
      - path: ^(test|hack)/|_test\.go$
        linters: [gosec]
        text: G(115|204|301|302|304|306|702|703|705)
      # A row of a test's table reads best on one line, and a marker cannot be split.
      - path: ^(test|api)/|_test\.go$
        linters: [lll]
      # The builders of package modeltest are the vocabulary of those tables.
      - path: _test\.go$
        linters: [revive]
        text: dot-imports
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/mooring-eip/mooring]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

version: "2"

run:
  build-tags:
    - long

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        apis:
          list-mode: lax
          files: ["**/apis/**"]
          deny:
            - {pkg: github.com/crdlink/crdlink, desc: "apis imports nothing of ours"}
        kube:
          list-mode: lax
          files: ["**/internal/kube/**", "!$test"]
          allow: [github.com/crdlink/crdlink/internal/kube]
          deny:
            - {pkg: github.com/crdlink/crdlink, desc: "kube knows nothing of rows or of any product"}
        yaml:
          list-mode: lax
          files: ["$all", "!**/internal/kube/**", "!$test"]
          deny:
            - {pkg: go.yaml.in/yaml, desc: "YAML goes through internal/kube/yaml or internal/kube/manifest"}
            - {pkg: gopkg.in/yaml, desc: "YAML goes through internal/kube/yaml or internal/kube/manifest"}
            - {pkg: sigs.k8s.io/yaml, desc: "YAML goes through internal/kube/yaml or internal/kube/manifest"}
            - {pkg: k8s.io/apimachinery/pkg/util/yaml, desc: "YAML goes through internal/kube/yaml or internal/kube/manifest"}
        link:
          list-mode: lax
          files: ["**/internal/link/**", "!$test"]
          allow: [github.com/crdlink/crdlink/internal/kube, github.com/crdlink/crdlink/internal/link]
          deny:
            - {pkg: github.com/crdlink/crdlink, desc: "link imports only kube"}
        link-parts:
          list-mode: lax
          files: ["**/internal/link/**", "!**/internal/link/row/**", "!**/internal/link/cli/**", "!$test"]
          deny:
            - {pkg: github.com/crdlink/crdlink/internal/link/row, desc: "the parts of a row never import its loop"}
            - {pkg: github.com/crdlink/crdlink/internal/link/cli, desc: "the parts of a row never import its loop"}
        tilt:
          list-mode: lax
          files: ["**/internal/tilt/**", "!$test"]
          allow: [github.com/crdlink/crdlink/internal/kube, github.com/crdlink/crdlink/internal/link, github.com/crdlink/crdlink/internal/tilt]
          deny:
            - {pkg: github.com/crdlink/crdlink, desc: "tilt imports only link and kube"}
        products:
          list-mode: lax
          files: ["**/internal/sandbox/**", "**/internal/runners/**", "**/internal/nodereadiness/**", "!$test"]
          deny:
            - {pkg: github.com/crdlink/crdlink/internal/link, desc: "only the link knows of rows"}
            - {pkg: github.com/crdlink/crdlink/internal/tilt, desc: "only the link knows of rows"}
        controller-certmanager:
          list-mode: lax
          files: ["**/controllers/certmanager/**", "!$test"]
          deny:
            - {pkg: github.com/crdlink/crdlink/controllers, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/link, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/tilt, desc: "a controller imports no other controller, and no row"}
        controller-stages:
          list-mode: lax
          files: ["**/controllers/stages/**", "!$test"]
          allow: [github.com/crdlink/crdlink/controllers/stages, github.com/crdlink/crdlink/controllers/internal]
          deny:
            - {pkg: github.com/crdlink/crdlink/controllers, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/link, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/tilt, desc: "a controller imports no other controller, and no row"}
        controller-runners:
          list-mode: lax
          files: ["**/controllers/runners/**", "!$test"]
          allow: [github.com/crdlink/crdlink/controllers/runners, github.com/crdlink/crdlink/controllers/internal]
          deny:
            - {pkg: github.com/crdlink/crdlink/controllers, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/link, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/tilt, desc: "a controller imports no other controller, and no row"}
        controller-rolegroups:
          list-mode: lax
          files: ["**/controllers/rolegroups/**", "!$test"]
          allow: [github.com/crdlink/crdlink/controllers/rolegroups, github.com/crdlink/crdlink/controllers/internal]
          deny:
            - {pkg: github.com/crdlink/crdlink/controllers, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/link, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/tilt, desc: "a controller imports no other controller, and no row"}
        controller-nodereadiness:
          list-mode: lax
          files: ["**/controllers/nodereadiness/**", "!$test"]
          allow: [github.com/crdlink/crdlink/controllers/nodereadiness, github.com/crdlink/crdlink/controllers/internal]
          deny:
            - {pkg: github.com/crdlink/crdlink/controllers, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/link, desc: "a controller imports no other controller, and no row"}
            - {pkg: github.com/crdlink/crdlink/internal/tilt, desc: "a controller imports no other controller, and no row"}
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error # a test may go on after a wrong error, to show every failure
  exclusions:
    presets:
      - common-false-positives
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/crdlink/crdlink

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

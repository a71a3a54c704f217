version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: time is an argument here, so that every history replays exactly
        - pattern: ^rand\.(Int|Uint|Float|Perm|Shuffle|N$|ExpFloat|NormFloat)
          pkg: ^math/rand
          msg: randomness comes from the pass's seed
        - pattern: ^fmt\.Print
          msg: no I/O here
        - pattern: \.Skip(f|Now)?$
          pkg: ^testing$
          msg: skip through testenv, so that CI fails for what it lacks
    depguard:
      rules:
        pure:
          files: ["**/scheduler/**", "**/fsm/**", "**/state/**", "**/structs/**", "**/spec/**", "!$test"]
          deny:
            - { pkg: os$, desc: no I/O here }
            - { pkg: os/exec, desc: no I/O here }
            - { pkg: net$, desc: no I/O here }
            - { pkg: net/http, desc: no I/O here }
            - { pkg: crypto/rand, desc: randomness comes from the pass's seed }
            - { pkg: github.com/weirflow/weir/rpc, desc: imports point down }
            - { pkg: github.com/weirflow/weir/client, desc: imports point down }
            - { pkg: github.com/weirflow/weir/agent, desc: imports point down }
            - { pkg: github.com/weirflow/weir/api, desc: imports point down }
            - { pkg: github.com/weirflow/weir/cli$, desc: imports point down }
        below-state:
          files: ["**/structs/**", "**/spec/**", "!$test"]
          deny:
            - { pkg: github.com/weirflow/weir/state, desc: imports point down }
        spec:
          files: ["**/spec/**", "!$test"]
          deny:
            - { pkg: github.com/weirflow/weir/structs$, desc: imports point down }
        only-the-server-schedules:
          files: [$all, "!**/agent/server/**", "!**/scheduler/**", "!**/preview/**", "!$test"]
          deny:
            - { pkg: github.com/weirflow/weir/scheduler, desc: every change goes through the leader's loop }
            - { pkg: github.com/weirflow/weir/fsm, desc: every change goes through the leader's loop }
        a-dry-run-only-evaluates:
          files: ["**/preview/**", "!$test"]
          list-mode: lax
          allow: [github.com/weirflow/weir/scheduler/eval]
          deny:
            - { pkg: github.com/weirflow/weir/scheduler, desc: a dry run needs only scheduler/eval }
            - { pkg: github.com/weirflow/weir/fsm, desc: a dry run needs only scheduler/eval }
        rpc:
          files: ["**/rpc/**", "!$test"]
          deny:
            - { pkg: github.com/weirflow/weir/agent, desc: imports point down }
            - { pkg: github.com/weirflow/weir/client, desc: imports point down }
            - { pkg: github.com/weirflow/weir/api, desc: imports point down }
        client:
          files: ["**/client/**", "!$test"]
          deny:
            - { pkg: github.com/weirflow/weir/rpc$, desc: a node knows only the transport }
            - { pkg: github.com/weirflow/weir/state, desc: a node knows only the transport }
            - { pkg: github.com/weirflow/weir/agent, desc: imports point down }
        agent:
          files: ["**/agent/**", "!$test"]
          deny:
            - { pkg: github.com/weirflow/weir/cli$, desc: imports point down }
        api:
          files: ["**/api/**", "!$test"]
          deny:
            - { pkg: github.com/weirflow/weir/s, desc: api exposes no stored row }
            - { pkg: github.com/weirflow/weir/rpc, desc: api stands alone }
            - { pkg: github.com/weirflow/weir/agent, desc: api stands alone }
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        text: because "(time|randomness|no I/O)
        path-except: ^(scheduler|fsm|state|structs|spec)/
      - linters: [forbidigo]
        text: because "(time|randomness|no I/O)
        path: _test\.go$
      - linters: [forbidigo]
        path: ^internal/testenv/

formatters:
  enable: [gofmt, goimports]

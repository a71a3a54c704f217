metadata:
  name: locks
  annotations:
    weir/hold-lock: "true" #! did you mean "weir/hold-locks"
spec:
  entrypoint: main
  arguments: {parameters: [{name: how, value: Stop}]}
  failFastStrategy: "{{workflow.parameters.how}}" #! cannot hold a tag
  synchronization:
    mutex: {name: a, namespace: Team/A} #! not a valid namespace
  templates:
    - name: main
      metadata:
        annotations:
          weir/fail-fast-strategy: stop #! must be Wait, Stop or Terminate
          weir/hold-locks: always #! must be true or false
      steps: [[{name: a, template: greedy}]]
    - name: greedy
      annotations:
        weir/fail-fast-strategy: Stop #? has no effect on a suspend template
      suspend: {}
      synchronization: #! exceeds the limit step-locks
        semaphore: {database: {key: last}}
        mutexes: [
          {name: a0}, {name: a1}, {name: a2}, {name: a3}, {name: a4}, {name: a5}, {name: a6}, {name: a7},
          {name: b0}, {name: b1}, {name: b2}, {name: b3}, {name: b4}, {name: b5}, {name: b6}, {name: b7},
          {name: c0}, {name: c1}, {name: c2}, {name: c3}, {name: c4}, {name: c5}, {name: c6}, {name: c7},
          {name: d0}, {name: d1}, {name: d2}, {name: d3}, {name: d4}, {name: d5}, {name: d6}, {name: d7},
          ]

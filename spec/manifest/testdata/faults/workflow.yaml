metadata: #! metadata.name or metadata.generateName is required
  namespace: Team #! not a valid namespace
  labels:
    "bad key": x #! not a valid key
    owner: a b #! not a valid label value
  annotations:
    weir/fail-fast-strategy: Halt #! must be Wait, Stop or Terminate
    weir/leese: 30s #! unknown annotation "weir/leese"; did you mean "weir/lease"?
spec:
  entrypoint: mian #! there is no template named "mian"; did you mean "main"?
  onExit: needy #! the template "needy" needs the parameter "reason": add it to spec.arguments
  parallelism: 0 #! parallelism must be at least 1
  shutdown: Now #! shutdown must be Stop or Terminate
  arguments:
    parameters:
      - name: bare #! the argument "bare" has no value
      - {name: soft, default: x} #! default counts only in a template's inputs
      - {name: size, value: xl, enum: [s, m]} #! not in its enum
      - {name: size, value: s} #! the parameter name "size" is already used on line 18
      - {name: file, valueFrom: {path: /a}} #! an argument takes its value from configMapKeyRef, supplied or event, not from path
      - {name: map, valueFrom: {configMapKeyRef: {name: m}}} #! configMapKeyRef needs the field key
  hooks:
    running: {template: main} #! a hook other than exit needs the field expression
    failed: {expression: workflow.staus == "Failed", template: main} #! did you mean "status"?
    empty: {expression: "true"} #! needs one of template or templateRef
  workflowMetadata:
    labelsFrom:
      size: {expression: workflow.parameters.sise} #! did you mean "size"?
  templateDefaults:
    timeout: "10" #! needs a unit
    metadata:
      labels: {a: "{{workflow.nmae}}"} #! did you mean "name"?
  podSpecPatch: "{containers: [" #! in podSpecPatch: invalid YAML
  templates:
    - name: main
      pendingTimeout: 1d #! write "24h"
      activeDeadlineSeconds: soon #! "soon" is not a whole number
      parallelism: 2 #! parallelism does not apply to a container template
      annotations:
        workflows.argoproj.io/display-name: a b #! not a valid display name
      retryStrategy:
        limit: -1 #! limit must be at least 0
        retryPolicy: Never #! retryPolicy must be Always, OnFailure, OnError or OnTransientError
        expression: lastRetry.code == "1" #! lastRetry has no "code"
        backoff: #! backoff needs the field duration
          factor: 1.5 #! "1.5" is not a whole number
          cap: -1s #! is negative
      container:
        command: [env]
        env:
          - {name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}} #! has value and valueFrom
          - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.nam}}} #! did you mean "metadata.name"?
          - {name: C=1} #! may not hold "="
        envFrom: [{prefix: X}] #! needs one of configMapRef or secretRef
      outputs:
        parameters:
          - {name: none} #! needs value or valueFrom
          - {name: both, value: a, valueFrom: {path: /a}} #! has both
          - {name: wrong, valueFrom: {expression: "1"}} #! takes its value from path, not from expression
    - name: needy
      inputs: {parameters: [{name: reason}]}
      script: {source: echo} #! there is nothing to run
    - name: under_score #! not a valid template name
      suspend: {duration: later} #! "later" is not a duration
      timeout: 1s #! timeout does not apply to a suspend template
    - name: hollow #! the template "hollow" has no body
    - name: double
      container: {image: alpine}
      http: {url: "http://localhost"} #! has both container and http
    - name: cluster
      resource: {action: create} #! Weir does not run resource: it needs Kubernetes
---
metadata: {name: Upper} #! not a valid name
spec: #! spec.entrypoint is required
  templates: []
---
metadata: {generateName: -dash} #! not a valid generateName
spec:
  entrypoint: main
  templates:
    - name: main
      inputs:
        artifacts:
          - {name: a, raw: {data: x}} #! needs a path
          - {name: b, path: /in/../b, optional: true} #! may not hold ".."
          - {name: c, path: /data/, optional: true, mode: 777} #! the path /data/ is already used #! mode must be between
          - {name: d, path: /d, optional: true, from: x} #! an input artifact cannot have from #! from must be a tag
      synchronization:
        mutexes: [{name: m}]
        mutex: {name: m} #! the lock "m" is listed twice
        semaphore: {} #! needs one of configMapKeyRef or database
      memoize: {key: a_b} #! not a valid memoize key #! needs cache.configMap.name
      sidecars: [{name: wait, image: alpine}] #! is reserved
      container:
        image: alpine
        volumeMounts: [{name: data, mountPath: /data}] #! there is no volume named "data"
    - name: set
      outputs: {parameters: [{name: p, valueFrom: {path: /p}}]}
      containerSet:
        containers: #! needs a container named main
          - {name: one, image: alpine, dependencies: [two]} #! cycle: one -> two -> one
          - {name: two, image: alpine, dependencies: [one, too]} #! there is no container named "too"

# All that this version runs. It must load for Run without a fault.
metadata: {name: settings}
data: {greeting: hello, limit: 3}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: a-prefix-so-long-that-it-must-be-cut-before-a-suffix-is-added-
  labels: {example.com/team: data}
spec:
  entrypoint: main
  onExit: report
  parallelism: 4
  suspend: false
  securityContext: {}
  arguments:
    parameters:
      - {name: mode, value: fast, enum: [fast, slow]}
      - {name: count, value: 3}
      - {name: late, value: "{{pod.name}}-{{retries}}"}
      - {name: greeting, valueFrom: {configMapKeyRef: {name: settings, key: greeting}, default: hi}}
  hooks:
    started: {expression: workflow.status == "Running", template: say}
  workflowMetadata:
    labelsFrom: {mode: {expression: workflow.parameters.mode}}
  podSpecPatch: '{"containers": [{"name": "main", "env": [{"name": "N", "value": "{{workflow.name}}"}]}]}'
  templateDefaults:
    timeout: 1m
    script: &shell {command: [sh]}
  templates:
    - name: main
      inputs: {parameters: [{name: mode}]}
      outputs:
        parameters:
          - {name: all, valueFrom: {parameter: "{{steps.each.outputs.parameters}}"}}
          - {name: one, valueFrom: {expression: "steps['first-one'].outputs.result ?? 'none'"}}
      steps:
        - - name: first-one
            template: say
            arguments: {parameters: [{name: text, value: "{{pod.name}} {{lastRetry.exitCode}}"}]}
            hooks:
              exit:
                template: say
                arguments: {parameters: [{name: text, value: "{{steps.first-one.outputs.result}}"}]}
        - - name: each
            template: "{{item.template}}"
            withItems: [{template: say, note: "a <b> & \u00e9\n", size: 2}, {template: say}]
          - name: nothing
            template: say
            withItems: []
          - name: inline
            withSequence: {count: "{{workflow.parameters.count}}", format: "%02d"}
            when: "{{steps.first-one.status}} == Succeeded && {{item}} > 0"
            inline:
              script:
                <<: *shell
                source: echo {{item}} {{inputs.parameters.mode}} {{steps.first-one.exitCode}}
        - - {name: graph, template: graph}
    - name: graph
      failFast: true
      dag:
        target: "{{workflow.parameters.mode}}"
        tasks:
          - {name: fast, template: say, depends: slow.AnySucceeded || base.Failed, when: "{{tasks.base.status}} != x"}
          - {name: slow, template: say, depends: base, withParam: "{{tasks.base.outputs.result}}"}
          - {name: base, template: say}
    - name: say
      inputs: {parameters: [{name: text, default: "{{workflow.parameters.greeting}}"}]}
      outputs: {parameters: [{name: file, globalName: last, valueFrom: {path: /tmp/out, default: ""}}]}
      metadata: {}
      retryStrategy:
        limit: 2
        expression: asInt(lastRetry.exitCode) > 1 && retries != "1"
        backoff: {duration: 1, factor: 2, maxDuration: 1m}
      script:
        resources: {}
        env:
          - {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}
          - {name: PORT, value: 8080}
        envFrom: [{configMapRef: {name: settings}}]
        source: |
          echo {{inputs.parameters.text}} {{retries}} {{steps.name}} {{node.name}} {{ .Values.foreign }} {{ steps }}
          echo {{workflow.parameters.{{inputs.parameters.text}}}} {{workflow.creationTimestamp.Y}}
          echo {{= workflow.parameters.absent ?? sprig.upper(workflow.parameters[inputs.parameters.text]) }}
          echo {{= let n = asInt(workflow.parameters.count); map(1..n, # * 2) }} {{workflow.labels.example.com/team}}
    - name: report
      inputs: {parameters: [{name: count}]}
      container:
        image: alpine
        command: [env]
        args: [echo, 1.50, "{{workflow.status}} {{workflow.failures}} {{workflow.outputs.parameters.last}}"]

kind: ConfigMap
metadata: {name: limits}
data: {gpu-pool: "2"}
---
kind: WorkflowTemplate
metadata:
  name: release
  annotations: {workflows.argoproj.io/description: "Builds a branch, and ships it once somebody approves"}
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: branch, value: main}
      - {name: target, value: staging, enum: [staging, production], description: Where it goes}
  templates:
    - name: main
      steps:
        - [{name: build, template: build}]
        - [{name: approve, template: approve}]
        - [{name: ship, template: build}]
    - name: build
      container: {command: [echo, "built {{workflow.parameters.branch}}"]}
    - name: approve
      suspend: {}
      inputs: {parameters: [{name: share, default: 10%, enum: [10%, 50%, 100%], description: How much traffic it gets}]}
      outputs: {parameters: [{name: share, valueFrom: {supplied: {}}}]}
---
kind: CronWorkflow
metadata: {name: nightly-report}
spec:
  schedules: ["0 3 1 1 *"]
  timezone: Europe/Lisbon
  workflowSpec: {workflowTemplateRef: {name: release}}
---
metadata: {name: backfill-orders, labels: {team: data}}
spec:
  entrypoint: main
  templates:
    - name: main
      steps: [[{name: day, template: day, withSequence: {count: 400}, arguments: {parameters: [{name: number, value: "{{item}}"}]}}]]
    - name: day
      inputs: {parameters: [{name: number}]}
      container: {command: [sh, -c, 'test {{inputs.parameters.number}} != 213 || { echo "no such partition" >&2; exit 2; }']}
---
metadata: {name: build-docs, labels: {team: web}}
spec: {entrypoint: build, workflowTemplateRef: {name: release}}
---
metadata: {name: release-2-4, labels: {team: web}}
spec: {workflowTemplateRef: {name: release}}
---
metadata: {name: train-models, labels: {team: ml}}
spec:
  entrypoint: main
  templates:
    - name: main
      dag:
        tasks:
          - {name: fetch-data, template: fetch}
          - {name: clean, template: shard, depends: fetch-data, withSequence: {count: 40}}
          - {name: vocabulary, template: fetch, depends: fetch-data}
          - name: train
            template: train
            depends: clean && vocabulary
            withItems: [tiny, small, base, large, huge, giant]
            arguments: {parameters: [{name: size, value: "{{item}}"}]}
          - {name: evaluate, template: fetch, depends: train}
    - name: fetch
      container: {command: [sh, -c, 'sleep 0.4; echo 120 files | tee list']}
      outputs: {artifacts: [{name: list, path: list}]}
    - name: shard
      container: {command: [sleep, "0.2"]}
    - name: train
      inputs: {parameters: [{name: size}]}
      retryStrategy: {limit: 3, backoff: {duration: 10m}}
      synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: gpu-pool}}]}
      script:
        command: [sh]
        resources: {requests: {cpu: 500m, memory: 1Gi}}
        source: |
          for epoch in 1 2 3; do echo "epoch $epoch: loss 0.$((90 - 17 * epoch))"; sleep 0.2; done
          case {{inputs.parameters.size}} in
            tiny) ;;
            small) echo "out of memory" >&2; exit 137 ;;
            *) read -r _ < $DIR/gate ;;
          esac

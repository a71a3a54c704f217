apiVersion: v1
kind: ConfigMap
metadata: {name: config, labels: {team: data}}
data: {greeting: hello, permits: "1"}
binaryData: {bytes: /wA=}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: weir-system}
data: {namespaceParallelism: "1"}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: hunter2}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: store}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: library}
spec:
  entrypoint: main
  templates:
    - name: main
      container: {command: [note, queued from the library]}
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterWorkflowTemplate
metadata: {name: shared}
spec:
  templates:
    - name: nothing
      container: {command: ["true"]}
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: leap-day}
spec:
  schedules: ["0 0 29 2 *"]
  timezone: UTC
  suspend: true
  workflowSpec:
    workflowTemplateRef: {name: library}

# The stored kinds. They must lint without an error.
kind: Secret
metadata: {name: credentials}
data: {token: c2VjcmV0}
---
kind: PersistentVolumeClaim
metadata: {name: cache}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
kind: WorkflowTemplate
metadata: {name: build}
spec:
  entrypoint: main
  arguments: {parameters: [{name: revision}]}
  volumes: [{name: work, emptyDir: {}}]
  synchronization: {mutex: {name: "build-{{workflow.parameters.revision}}"}}
  templates:
    - name: main
      steps:
        - - {name: compile, template: compile}
        - - {name: approve, template: approve}
          - name: publish
            templateRef: {name: tools, template: publish, clusterScope: true}
            arguments: {artifacts: [{name: binary, from: "{{steps.compile.outputs.artifacts.binary}}"}]}
    - name: compile
      inputs: {artifacts: [{name: source, path: /src, mode: 0755, git: {repo: /srv/app.git}}]}
      outputs: {artifacts: [{name: binary, path: /out/app, archive: {none: {}}}]}
      memoize: {key: "{{workflow.parameters.revision}}", maxAge: 1h, cache: {configMap: {name: builds}}}
      containerSet:
        volumeMounts: [{name: work, mountPath: /out}]
        containers:
          - {name: generate, image: golang, command: [ls, "{{inputs.artifacts.source.path}}"]}
          - {name: main, image: golang, dependencies: [generate], resources: {limits: {cpu: 2}}}
    - name: approve
      suspend: {}
      outputs: {parameters: [{name: verdict, valueFrom: {supplied: {}}}]}
    - name: ping
      http: {url: "http://localhost", successCondition: response.statusCode == 200}
---
kind: ClusterWorkflowTemplate
metadata: {name: tools}
spec:
  templates:
    - name: publish
      inputs: {artifacts: [{name: binary, path: /app}]}
      affinity: {podAffinity: {anything: [1, true, null]}}
      container: {image: alpine, securityContext: {runAsUser: 1000}}
---
kind: CronWorkflow
metadata: {name: nightly}
spec:
  schedule: 0 3 * * *
  timezone: Europe/Paris
  when: "{{= cronworkflow.failed < 3 }}"
  workflowSpec:
    workflowTemplateRef: {name: build}
    arguments: {parameters: [{name: revision, value: main}]}

# An entry may leave out what the entry of the same name beneath it has.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: partial-base}
spec:
  entrypoint: main
  arguments:
    parameters: [{name: level, value: "1"}]
    artifacts:
      - {name: code, git: {repo: "https://git.example.com/app.git", revision: v1}}
      - name: data
        s3: {endpoint: s3.example.com, bucket: b, key: old, accessKeySecret: {name: s, key: id}, secretKeySecret: {name: s, key: key}}
  templateDefaults:
    sidecars: [{name: proxy, image: proxy}]
    outputs:
      parameters: [{name: count, valueFrom: {path: /tmp/count}}]
      artifacts: [{name: report, path: /tmp/report}]
  templates:
    - name: main
      inputs: {parameters: [{name: level}], artifacts: [{name: code, path: /code}, {name: data, path: /data}]}
      container: {image: busybox}
      sidecars: [{name: proxy, args: [--verbose]}]
      outputs:
        parameters: [{name: count, globalName: count}]
        artifacts: [{name: report, archive: {none: {}}}]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: partial}
spec:
  workflowTemplateRef: {name: partial-base}
  arguments:
    parameters: [{name: level, description: How much to say}]
    artifacts:
      - {name: code, git: {revision: v2}}
      - {name: data, s3: {key: new, secretKeySecret: {name: rotated}}}

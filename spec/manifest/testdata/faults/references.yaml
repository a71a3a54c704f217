kind: WorkflowTemplate
metadata: {name: library, namespace: one}
spec:
  arguments: {parameters: [{name: region}]}
  templates:
    - name: greet
      inputs: {parameters: [{name: who}]}
      container: {command: [echo, "{{workflow.parameters.anything}}"]}
---
kind: ClusterWorkflowTemplate
metadata: {name: shared}
spec: {templates: [{name: wait, suspend: {}}]}
---
metadata: {name: borrower}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: a, templateRef: {name: libary, template: greet}} #! did you mean "library"?
          - {name: b, templateRef: {name: library, template: gret}} #! did you mean "greet"?
          - {name: c, templateRef: {name: library, template: greet}} #! needs the parameter "who"
          - {name: d, templateRef: {name: shared, template: wait}} #! add clusterScope: true
---
metadata: {name: whole}
spec: #! spec.entrypoint is required
  workflowTemplateRef: {name: library} #! leaves the parameter "region" without a value
---
metadata: {name: elsewhere, namespace: two}
spec:
  workflowTemplateRef: {name: library} #! is not in the namespace "two"
---
metadata: {name: both}
spec:
  entrypoint: own
  workflowTemplateRef: {name: library}
  templates: [{name: own, suspend: {}}] #! may not have templates of its own
---
kind: CronWorkflow
metadata: {name: a-name-that-is-longer-than-the-fifty-two-characters-allowed} #! at most 52
spec:
  schedules:
    - "@daily"
    - "61 * * * *" #! invalid schedule
    - TZ=UTC #! it names only a timezone
  timezone: Mars/Olympus #! unknown timezone
  concurrencyPolicy: Queue #! must be Allow, Forbid or Replace
  startingDeadlineSeconds: -1 #! must be at least 0
  stopStrategy: {expression: "cronworkflow.failed >"} #! invalid expression
  workflowSpec:
    entrypoint: none #! there is no template named "none"
    templates: [{name: wait, suspend: {}}]
---
kind: WorkflowTemplate
metadata: {generateName: nameless-} #! only a Workflow gets a generated name
spec: {templates: [{name: wait, suspend: {}}]}
---
kind: ServiceAccount #! only Kubernetes has a use for it
---
kind: WorkflowTemplate
metadata: {name: deploy}
spec:
  entrypoint: wait
  arguments: {parameters: [{name: stage, value: dev, enum: [dev, prod]}, {name: version, value: "1"}]}
  templates: [{name: wait, suspend: {}}]
---
metadata: {name: overrides}
spec:
  workflowTemplateRef: {name: deploy}
  arguments:
    parameters:
      - {name: stage, value: test} #? is not in the enum ["dev" "prod"] of "deploy"
      - {name: verison, value: "2"} #? did you mean "version"?

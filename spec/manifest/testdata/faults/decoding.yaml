# A misspelt field is read as the one meant, so nothing else is reported.
metadata: {name: typos}
spec:
  entryPoint: main #! unknown field "entryPoint" in spec; did you mean "entrypoint"?
  argumnts: #! did you mean "arguments"?
    parameters: [{name: who, value: world}]
  templates:
    - name: main
      contianer: #! did you mean "container"?
        command: [echo, "{{workflow.parameters.who}}"]
    - name: nested
      container:
        command: [echo]
        retryStrategy: {limit: 1} #! it belongs one level further out
    - name: unknown
      somethingElse: {command: [echo]} #! unknown field "somethingElse"
---
metadata: {name: types}
spec:
  entrypoint: main
  parallelism: "2" #! parallelism must be a whole number, not "2"; leave out the quotes
  priority: 99999999999 #! fits in 32 bits
  activeDeadlineSeconds: "{{workflow.parameters.a}}" #! this field takes no tags
  arguments:
    parameters:
      - {name: a, value: {b: c}} #! value must be a string, not an object; to pass JSON, put it in quotes
      - {name: b, value: [1]} #! value must be a string, not a list
      - {name: country, value: NO} #? YAML reads NO as false
  templates:
    - name: main
      failFast: maybe #! failFast must be true or false
      steps:
        - name: first #! two dashes
          template: say
        - name: second
          template: say
          withItems: "{{workflow.parameters.a}}" #! use withParam
          when: "{{item}} == {{steps.first.outputs.result}}"
    - name: say
      inputs:
        parameters: {text: hello} #! start each entry with "- "
      script:
        command: sh #! command must be a list
        source: echo {{inputs.parameters.text}}
        workingDir: {{inputs.parameters.text}} #! put the value in quotes
        env:
          - name: A
            name: B #! the key (not shown) is repeated: it is already on line 47
        args:
          - echo note: done #! put text that holds ": " in quotes
---
metadata:
  name: broken
 spec: {} #! invalid YAML
---
spec:
  entrypoint: {{name}}-main #! put the value in quotes
---
spec:
	entrypoint: main #! indented with a tab
---
spec:
  when: !ready #! put a value that starts with ! in quotes
kind: Workflw #! unknown kind "Workflw"; did you mean "Workflow"?
---
kind: WorkflowEventBinding #! Weir does not run the kind WorkflowEventBinding
---
just text #! expected an object
---
title: a chart #! the document has no kind
---
apiVersion: argoproj.io/v1 #! the apiVersion of a Workflow is argoproj.io/v1alpha1
kind: Workflow
metadata: {name: empty}
spec: #! spec is required
---
kind: Secret
metadata: {name: key}
data: {token: "not base64"} #! the value must be base64
---
metadata: {name: settings}
data: {"../up": x} #! the key "../up" is not valid
---
spec:
  entrypoint: "main #! this quote is never closed

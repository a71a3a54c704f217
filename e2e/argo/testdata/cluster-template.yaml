apiVersion: argoproj.io/v1alpha1
kind: ClusterWorkflowTemplate
metadata:
  name: library
spec:
  entrypoint: say
  arguments:
    parameters: [{name: word, value: first}]
  templates:
    - name: say
      container: {command: [echo, "word is {{workflow.parameters.word}}"]}

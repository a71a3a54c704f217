apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: library
spec:
  schedules: ["0 0 29 2 *"]
  workflowSpec:
    entrypoint: say
    arguments:
      parameters: [{name: word, value: first}]
    templates:
      - name: say
        container: {command: [echo, "word is {{workflow.parameters.word}}"]}

apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: approval-
spec:
  entrypoint: main
  templates:
    - name: main
      dag:
        tasks:
          - {name: approve, template: approve}
          - name: act
            template: act
            depends: approve
            arguments:
              parameters: [{name: answer, value: "{{tasks.approve.outputs.parameters.answer}}"}]
    - name: approve
      suspend: {}
      outputs:
        parameters: [{name: answer, valueFrom: {supplied: {}, default: none}}]
    - name: act
      inputs:
        parameters: [{name: answer}]
      container:
        command: [echo, "the answer is {{inputs.parameters.answer}}"]

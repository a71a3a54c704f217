# A build pipeline as steps. The outer list runs in order; the steps of an inner list run side by side.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: steps-
spec:
  entrypoint: main
  templates:
    - name: main
      parallelism: 4
      steps:
        - - name: build
            template: work
            arguments:
              parameters: [{name: job, value: build}]
        - - name: lint
            template: work
            arguments:
              parameters: [{name: job, value: lint}]
          - name: test
            template: work
            withSequence: {start: "1", end: "12"}
            arguments:
              parameters: [{name: job, value: "test shard {{item}}"}]
        - - name: publish
            template: work
            arguments:
              parameters: [{name: job, value: publish}]

    - name: work
      inputs:
        parameters:
          - name: job
      container:
        command: [echo, "{{inputs.parameters.job}}: done"]

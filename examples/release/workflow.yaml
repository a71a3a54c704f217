# A release that needs a GPU, a Secret, a person and a day. docs/workflows/testing-workflows.md tests it with none of them.
#   weir run examples/release --dry-run
#   weir run examples/release --stubs examples/release/happy.stubs.yaml --skip-waits
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: release-
spec:
  entrypoint: main
  onExit: announce
  arguments:
    parameters:
      - {name: target, value: production}
  templates:
    - name: main
      steps:
        - - name: build
            templateRef: {name: toolbox, template: build}
        - - name: test
            templateRef: {name: toolbox, template: test}
            withItems: [amd64, arm64]
            arguments:
              parameters:
                - {name: arch, value: "{{item}}"}
              artifacts:
                - {name: bundle, from: "{{steps.build.outputs.artifacts.bundle}}"}
        - - name: soak
            template: soak
            when: "{{workflow.parameters.target}} == production"
        - - name: approve
            template: approve
        - - name: deploy
            templateRef: {name: toolbox, template: deploy}
            when: "{{steps.approve.outputs.parameters.answer}} == yes"
            arguments:
              parameters:
                - {name: version, value: "{{steps.build.outputs.parameters.version}}"}

    - name: soak
      suspend: {duration: 24h}

    - name: approve
      suspend: {}
      outputs:
        parameters:
          - name: answer
            valueFrom: {supplied: {}}

    - name: announce
      container:
        command: [echo, "the release to {{workflow.parameters.target}} ended as {{workflow.status}}"]

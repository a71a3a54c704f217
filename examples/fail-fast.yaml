# A quick check fails, and the long build beside it is stopped instead of running on for nothing.
# The workflow fails on purpose. Its exit handler still runs.
#
#   weir run examples/fail-fast.yaml --fail-fast-strategy Wait    # lets the build finish first
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: fail-fast-
spec:
  entrypoint: main
  failFastStrategy: Stop
  onExit: report
  templates:
    - name: main
      dag:
        tasks:
          - {name: lint, template: lint}
          - {name: build, template: build}
          - {name: publish, template: publish, depends: lint && build}

    - name: lint
      script:
        command: [sh]
        source: |
          sleep 0.5
          echo "main.c:12: unused variable" >&2
          exit 1

    - name: build
      script:
        command: [sh]
        source: |
          echo "compiling"
          sleep 60
          echo "compiled"

    - name: publish
      container:
        command: [echo, published]

    - name: report
      container:
        command: [echo, "the pipeline ended as {{workflow.status}}"]

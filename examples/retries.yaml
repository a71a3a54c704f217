# A flaky task, tried again after a growing pause, but only for the exit code that means "try later".
#
#   weir run examples/retries.yaml -p failures=9    # runs out of retries
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: retries-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: failures, value: "2"}
  templates:
    - name: main
      steps:
        - - name: fetch
            template: fetch

    - name: fetch
      activeDeadlineSeconds: 60
      retryStrategy:
        limit: 3
        expression: asInt(lastRetry.exitCode) == 75
        backoff: {duration: 100ms, factor: 2}
      script:
        command: [sh]
        env:
          - {name: RETRIES, value: "{{retries}}"}
          - {name: FAILURES, value: "{{workflow.parameters.failures}}"}
        source: |
          if [ "$RETRIES" -lt "$FAILURES" ]; then
            echo "the server is busy" >&2
            exit 75
          fi
          echo "fetched after $RETRIES retries"

# Four uploads share one connection. The first try of each is turned away, and it waits before the next.
# A waiting upload gives its permit back, so the others get their turn meanwhile.
#
#   weir submit examples/semaphore.yaml -p pause=1m
#   weir lock list
#   weir why @latest
apiVersion: v1
kind: ConfigMap
metadata:
  name: limits
data:
  uploads: "1"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: semaphore-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: pause, value: 500ms}
  templates:
    - name: main
      steps:
        - - name: upload
            template: upload
            withItems: [north, south, east, west]

    - name: upload
      synchronization:
        semaphores:
          - configMapKeyRef: {name: limits, key: uploads}
      retryStrategy:
        limit: 2
        backoff: {duration: "{{workflow.parameters.pause}}"}
      script:
        command: [sh]
        source: |
          if [ {{retries}} = 0 ]; then
            echo "turned away" >&2
            exit 1
          fi
          echo "uploaded"

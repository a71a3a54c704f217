# An exit handler runs however the workflow ends: by success, by failure, or by Ctrl-C or `weir stop`.
#
#   weir run examples/exit-handler.yaml -p code=3        # fails
#   weir run examples/exit-handler.yaml -p seconds=60    # leaves time for Ctrl-C
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: exit-handler-
spec:
  entrypoint: migrate
  onExit: finally
  arguments:
    parameters:
      - {name: code, value: "0"}
      - {name: seconds, value: "0"}
  templates:
    - name: migrate
      script:
        command: [sh]
        env:
          - {name: CODE, value: "{{workflow.parameters.code}}"}
          - {name: PAUSE, value: "{{workflow.parameters.seconds}}"}
        source: |
          echo "migrating the database"
          sleep "$PAUSE"
          exit "$CODE"

    - name: finally
      steps:
        - - name: unlock
            inline:
              container:
                command: [echo, leaving maintenance mode]
          - name: alert
            when: "{{workflow.status}} != Succeeded"
            inline:
              container:
                command: [echo, "the migration ended as {{workflow.status}}"]

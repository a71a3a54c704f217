# A small DAG: one task picks some greetings, a loop says each, and a last task counts them.
#
#   weir run examples/hello.yaml -p name=Ada
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hello-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: name, value: world}
  templates:
    - name: main
      dag:
        tasks:
          - name: pick
            template: pick
          - name: greet
            depends: pick
            template: greet
            withParam: "{{tasks.pick.outputs.result}}"
            arguments:
              parameters:
                - {name: greeting, value: "{{item}}"}
          - name: count
            depends: greet
            template: count
            arguments:
              parameters:
                - {name: said, value: "{{tasks.pick.outputs.result}}"}

    # What a task prints is its result. A template without an image runs on the host.
    - name: pick
      container:
        command: [echo, '["Hello", "Bonjour", "Hola"]']

    # Values reach a script through its environment, where quotes in them do no harm.
    - name: greet
      inputs:
        parameters:
          - name: greeting
      script:
        command: [sh]
        env:
          - {name: GREETING, value: "{{inputs.parameters.greeting}}"}
          - {name: NAME, value: "{{workflow.parameters.name}}"}
        source: |
          printf '%s, %s!\n' "$GREETING" "$NAME"

    - name: count
      inputs:
        parameters:
          - name: said
      container:
        command: [echo, "Said {{=len(fromJSON(inputs.parameters.said))}} greetings."]

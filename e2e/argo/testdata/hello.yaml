apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hello-
spec:
  entrypoint: main
  arguments:
    parameters: [{name: who, value: world}, {name: code, value: "0"}]
  templates:
    - name: main
      steps:
        - - {name: greet, template: greet}
        - - {name: leave, template: leave}
    - name: greet
      metadata: {labels: {role: greeter}}
      retryStrategy: {limit: 1}
      container:
        command: [sh, -c, 'echo "hello {{workflow.parameters.who}}"; echo "and more"; echo saved > "$0"', note.txt]
      outputs:
        artifacts: [{name: note, path: note.txt, archive: {none: {}}}]
    - name: leave
      container:
        command: [sh, -c, 'echo goodbye; exit {{workflow.parameters.code}}']

metadata: {name: broken}
spec:
  entrypoint: main
  arguments: {parameters: [{name: word, value: once}]}
  templates:
    - name: main
      dag:
        tasks:
          - {name: good, template: good}
          - name: bad
            template: bad
            depends: good
            arguments: {parameters: [{name: text, value: "{{tasks.good.outputs.result}}"}]}
    - name: good
      script: {command: [sh], source: echo from the archive}
    - name: bad
      inputs: {parameters: [{name: text}]}
      retryStrategy: {limit: 1, backoff: {duration: 10ms}}
      container: {command: [sh, -c, "is-mended && note broken {{workflow.parameters.word}} {{inputs.parameters.text}}"]}

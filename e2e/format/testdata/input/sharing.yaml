# Each item's input and raw artifact hold the same long text, which is stored once.
metadata: {name: sharing}
spec:
  entrypoint: main
  arguments: {parameters: [{name: long, value: "{{=repeat('long ', 1000)}}"}]}
  templates:
    - name: main
      steps:
        - - name: each
            template: item
            withItems: [a, b]
            arguments: {parameters: [{name: text, value: "{{item}}: {{workflow.parameters.long}}"}]}
    - name: item
      inputs:
        parameters: [{name: text}]
        artifacts: [{name: raw, raw: {data: "raw {{inputs.parameters.text}}"}}]
      suspend: {duration: "0"}

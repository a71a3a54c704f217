# Its request ID stands for these very bytes, so they never change.
metadata: {name: midway}
spec:
  entrypoint: main
  onExit: exit
  templates:
    - name: main
      dag:
        tasks:
          - {name: first, template: first}
          - {name: approval, template: approval}
          - {name: down, template: down, depends: first}
          - name: waiter
            template: waiter
            depends: first
            withItems: [1, 2]
            arguments: {parameters: [{name: n, value: "{{item}}"}]}
          - name: last
            template: last
            depends: approval && down && waiter
            arguments:
              parameters:
                - {name: long, value: "{{tasks.first.outputs.parameters.long}}"}
                - {name: result, value: "{{tasks.down.outputs.result}}"}
    - name: first
      script:
        command: [sh]
        source: |
          is-mended && note first
          echo first has spoken
          printf %0300d 0 > long
          echo held bytes > held
          echo keyed bytes > keyed
      outputs:
        parameters: [{name: long, globalName: long, valueFrom: {path: long}}]
        artifacts:
          - {name: held, path: held, archive: {none: {}}}
          - {name: keyed, path: keyed, archive: {none: {}}, s3: {key: reports/keyed}, artifactGC: {strategy: OnWorkflowDeletion}}
    - name: approval
      suspend: {}
    - name: down
      synchronization: {mutexes: [{name: turn}]}
      container:
        command: [sh, -c, "note down; at-gate; echo ended while the agent was down"]
        resources: {requests: {cpu: 100m}, limits: {example.com/device: 1}}
    - name: waiter
      inputs: {parameters: [{name: n}]}
      synchronization:
        mutexes: [{name: turn}]
        semaphores: [{configMapKeyRef: {name: config, key: permits}}]
      container: {command: [note, waiter, "{{inputs.parameters.n}}"]}
    - name: last
      inputs: {parameters: [{name: long}, {name: result}]}
      container:
        command: [sh, -c, 'note last ${#LONG} $PASSWORD $GREETING {{inputs.parameters.result}}']
        env:
          - {name: LONG, value: "{{inputs.parameters.long}}"}
          - {name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}
          - {name: GREETING, valueFrom: {configMapKeyRef: {name: config, key: greeting}}}
    - name: exit
      container: {command: [note, exit, "{{workflow.status}}"]}

# The node has memory for only two of the daemon's users, and runs no image.
metadata: {name: served}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: db, template: db}
        - - {name: user, template: user, withItems: [1, 2, 3], arguments: {parameters: [{name: ip, value: "{{steps.db.ip}}"}]}}
          - {name: boxed, template: boxed}
    - name: db
      daemon: true
      container: {command: [at-gate], ports: [{containerPort: 45353, protocol: UDP}]}
    - name: user
      inputs: {parameters: [{name: ip}]}
      container: {command: [at-gate, "{{inputs.parameters.ip}}"], resources: {requests: {memory: 400Mi}}}
    - name: boxed
      container: {image: localhost/tool:1, imagePullPolicy: Never}

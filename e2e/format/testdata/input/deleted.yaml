metadata: {name: deleted}
spec:
  entrypoint: main
  templates:
    - name: main
      container: {command: [echo, soon gone]}

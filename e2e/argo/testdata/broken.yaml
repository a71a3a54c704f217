apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: broken
spec:
  entrypoint: missing
  templates:
    - name: main
      container: {command: ["true"]}

# Settings kept apart from the workflow, read as a parameter and as an environment variable.
# `weir submit` creates the ConfigMap if it is absent, and never changes one that exists.
apiVersion: v1
kind: ConfigMap
metadata:
  name: backup-settings
  labels:
    # As in Argo, only a ConfigMap with this label may supply parameters.
    workflows.argoproj.io/configmap-type: Parameter
data:
  databases: '["orders", "users"]'
  keep-days: "30"
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: configmap-
spec:
  entrypoint: main
  templates:
    - name: main
      inputs:
        parameters:
          - name: databases
            valueFrom:
              configMapKeyRef: {name: backup-settings, key: databases}
      steps:
        - - name: back-up
            template: back-up
            withParam: "{{inputs.parameters.databases}}"
            arguments:
              parameters: [{name: database, value: "{{item}}"}]

    - name: back-up
      inputs:
        parameters:
          - name: database
      script:
        command: [sh]
        env:
          - {name: DATABASE, value: "{{inputs.parameters.database}}"}
          - name: KEEP_DAYS
            valueFrom:
              configMapKeyRef: {name: backup-settings, key: keep-days}
        source: |
          echo "backing up $DATABASE, to keep for $KEEP_DAYS days"

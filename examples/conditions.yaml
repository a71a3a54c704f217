# Branching: `when` tests a value, and `depends` tests how another task ended.
#
#   weir run examples/conditions.yaml -p target=production
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: conditions-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: target, value: staging, enum: [staging, production]}
  templates:
    - name: main
      dag:
        tasks:
          - name: read-cache
            template: read-cache
          # The failure is provided for, so the workflow still succeeds.
          - name: rebuild
            depends: read-cache.Failed
            template: say
            arguments:
              parameters: [{name: text, value: building from source}]
          - name: deploy
            depends: read-cache.Succeeded || rebuild.Succeeded
            template: say
            arguments:
              parameters: [{name: text, value: "deploying to {{workflow.parameters.target}}"}]
          - name: announce
            depends: deploy
            when: "'{{workflow.parameters.target}}' == 'production'"
            template: say
            arguments:
              parameters: [{name: text, value: telling the customers}]

    - name: read-cache
      script:
        command: [sh]
        source: |
          echo "the cache is empty" >&2
          exit 1

    - name: say
      inputs:
        parameters:
          - name: text
      container:
        command: [echo, "{{inputs.parameters.text}}"]

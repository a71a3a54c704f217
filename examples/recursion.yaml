# A loop of unknown length: a template calls itself for as long as the last page names a next one.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: recursion-
spec:
  entrypoint: pages
  templates:
    - name: pages
      inputs:
        parameters:
          - {name: page, default: "1"}
      steps:
        - - name: fetch
            template: fetch
            arguments:
              parameters: [{name: page, value: "{{inputs.parameters.page}}"}]
        - - name: rest
            template: pages
            when: "'{{steps.fetch.outputs.result}}' != 'none'"
            arguments:
              parameters: [{name: page, value: "{{steps.fetch.outputs.result}}"}]

    # Only standard output is the result, so the commentary goes to standard error.
    - name: fetch
      inputs:
        parameters:
          - name: page
      script:
        command: [sh]
        env:
          - {name: PAGE, value: "{{inputs.parameters.page}}"}
        source: |
          echo "fetched page $PAGE" >&2
          if [ "$PAGE" -lt 3 ]; then echo $((PAGE + 1)); else echo none; fi

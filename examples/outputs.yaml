# Map and reduce: each item of a loop writes a file that becomes its output parameter, and the next step gets them all.
# The total is an output of the workflow itself, which `weir get` shows.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: outputs-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: count
            template: count
            withItems: [water runs downhill, a weir holds it back, and lets it over]
            arguments:
              parameters: [{name: text, value: "{{item}}"}]
        - - name: sum
            template: sum
            arguments:
              parameters: [{name: counts, value: "{{steps.count.outputs.parameters.words}}"}]

    - name: count
      inputs:
        parameters:
          - name: text
      script:
        command: [sh]
        env:
          - {name: TEXT, value: "{{inputs.parameters.text}}"}
        source: |
          printf '%s\n' "$TEXT" | awk '{ print NF }' > words.txt
      outputs:
        parameters:
          - name: words
            valueFrom: {path: words.txt}

    - name: sum
      inputs:
        parameters:
          - name: counts
      script:
        command: [sh]
        env:
          - {name: COUNTS, value: "{{inputs.parameters.counts}}"}
        source: |
          printf '%s\n' "$COUNTS" | tr -cs '0-9' '\n' | awk '{ total += $1 } END { print total }' > total.txt
          echo "$(cat total.txt) words in all"
      outputs:
        parameters:
          - name: total
            globalName: words
            valueFrom: {path: total.txt}

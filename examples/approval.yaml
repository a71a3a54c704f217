# A release that waits for a person, who also chooses where it goes.
#
#   weir submit examples/approval.yaml
#   weir set @latest --node-field-selector displayName=approve -p target=production    # optional
#   weir resume @latest
#
# To turn it down:
#
#   weir stop @latest --node-field-selector displayName=approve --message "not on a Friday"
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: approval-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: build
            template: say
            arguments:
              parameters: [{name: text, value: built}]
        - - name: approve
            template: approve
        - - name: release
            template: say
            arguments:
              parameters: [{name: text, value: "released to {{steps.approve.outputs.parameters.target}}"}]

    - name: approve
      suspend: {}
      outputs:
        parameters:
          - name: target
            valueFrom:
              supplied: {}
              default: staging

    - name: say
      inputs:
        parameters:
          - name: text
      container:
        command: [echo, "{{inputs.parameters.text}}"]

# The templates that workflow.yaml borrows. The images are made up.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: toolbox
spec:
  templates:
    - name: build
      container:
        image: registry.example.com/builder
        command: [make, bundle]
      outputs:
        parameters:
          - name: version
            globalName: version
            valueFrom: {path: /out/version}
        artifacts:
          - {name: bundle, path: /out/bundle}

    - name: test
      inputs:
        parameters:
          - name: arch
        artifacts:
          - {name: bundle, path: /bundle}
      retryStrategy:
        limit: 2
        backoff: {duration: 1h, factor: 2}
      container:
        image: registry.example.com/tester
        command: [run-tests, "--arch={{inputs.parameters.arch}}", /bundle]
        resources:
          limits: {nvidia.com/gpu: 1}

    - name: deploy
      inputs:
        parameters:
          - name: version
      container:
        image: registry.example.com/deployer
        command: [deploy, "{{inputs.parameters.version}}"]
        envFrom:
          - secretRef: {name: deploy-keys}

metadata:
  name: placement
  annotations:
    weir/lease: 4s #! a lease must be at least 5s
spec:
  entrypoint: a
  podMetadata: {annotations: {weir/lease: soon}} #! is not a duration
  tolerations:
    - {key: a, operator: exists} #! must be Equal or Exists
    - {value: b} #! without a key needs the operator Exists
    - {key: a, operator: Exists, value: b, effect: Never} #! takes no value #! effect must be
    - {key: "{{workflow.name}}", operator: "{{workflow.name}}", tolerationSeconds: 1} #? tolerationSeconds is ignored
  affinity:
    podAntiAffinity: {a: b} #? podAntiAffinity and preferredDuringSchedulingIgnoredDuringExecution are ignored
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: "{{workflow.name}}", operator: Is, values: [a]} #! operator must be In, NotIn
              - {key: a, operator: In} #! needs at least one value
              - {key: a, operator: Exists, values: [b]} #! takes no values
              - {key: a, operator: Gt, values: [b]} #! needs a whole number
              - {key: a, operator: Lt, values: ["{{workflow.name}}"]}
            matchFields: [{key: name, operator: Exists}] #! must be metadata.name #! must be In or NotIn
  podSpecPatch: |
    nodeName: "{{workflow.name}}"
    tolerations: [{key: a, operator: Has}] #! in podSpecPatch: operator must be
    containers:
      - name: main
        resources: {limits: {cpu: "{{workflow.name}}", memory: 1GB}} #! in podSpecPatch: "1GB" is not a quantity of memory
  templates:
    - name: a
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {}}} #! no node can match
      container:
        command: [ls]
        resources:
          requests:
            cpu: two #! "two" is not a quantity of cpu
            memory: 512m #? did you mean "512Mi"
            cpus: 1 #? did you mean "cpu"
            nvidia.com/gpu: 0.5 #! not a whole number of devices
          limits:
            cpu: "{{workflow.name}}"
            ephemeral-storage: 1Gi #? the resource ephemeral-storage and the resource hugepages-* are ignored
            hugepages-2Mi: 4Mi
    - name: b
      annotations: {weir/lease: 1m} #? has no effect on a steps template
      steps: [[{name: a, template: a}]]
    - name: c
      sidecars: [{name: proxy, image: a}]
      container: {name: app, image: a}
      podSpecPatch: |
        terminationGracePeriodSeconds: -1 #! must be at least 0
        initContainers:
          - name: init
          - name: proxy #? has no init container named "proxy"
        containers:
          - name: main
            resources:
              limits:
                cpu: {{workflow.name}}
          - name: wait
          - name: "{{workflow.name}}"
          - name: proxi #? did you mean "proxy"
          - name: app #? its own is always called main

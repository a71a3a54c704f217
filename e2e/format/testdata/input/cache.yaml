apiVersion: v1
kind: ConfigMap
metadata: {name: cache, labels: {workflows.argoproj.io/configmap-type: Cache}}
data:
  key: '{"savedAt":1,"artifacts":[{"Name":"a","Held":{"Allocation":1,"Name":"a"}}]}'

metadata: {name: finished, labels: {team: data}, annotations: {note: "größe"}}
spec:
  entrypoint: main
  volumes: [{name: store, persistentVolumeClaim: {claimName: store}}]
  templates:
    - name: main
      container:
        command: [sh, -c, echo kept > /tmp/weir-format-store/file]
        volumeMounts: [{name: store, mountPath: /tmp/weir-format-store}]

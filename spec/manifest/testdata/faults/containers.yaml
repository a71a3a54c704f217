metadata: {name: containers}
spec:
  entrypoint: a
  imagePullSecrets: [{}] #! needs the field name
  securityContext: {runAsUser: -1, seccompProfile: {type: Localhost}} #! at least 0 #! must be RuntimeDefault or Unconfined
  podSpecPatch: '{"containers": [{"name": "main", "env": [{"value": "1"}]}]}' #! in podSpecPatch: an environment variable needs the field name
  volumes:
    - {name: host, hostPath: {path: data, type: Folder}} #! must be absolute #! hostPath.type must be
    - {name: claim, persistentVolumeClaim: {}} #! needs the field claimName
    - {name: share, nfs: {path: /a}} #! does not run nfs
    - {name: shm, emptyDir: {medium: Memory, sizeLimit: much}} #! is not a quantity
    - {name: huge, emptyDir: {medium: HugePages, sizeLimit: 1Gi}} #? "HugePages" is ignored #? sizeLimit is ignored
  volumeClaimTemplates:
    - {metadata: {name: work}, spec: {volumeMode: Block, accessModes: [Write]}} #! must be Filesystem #! an access mode must be
    - {metadata: {name: work}} #! is already used on line 14
    - {spec: {}} #! needs metadata.name
  templates:
    - name: a
      container:
        image: alpine
        imagePullPolicy: Sometimes #! must be Always, IfNotPresent or Never
        ports: [{name: web, containerPort: 80}]
        readinessProbe: {httpGet: {port: web, scheme: ftp}} #! scheme must be
      initContainers:
        - {name: main, image: alpine} #! is already used on line 19
      sidecars:
        - {name: a, image: alpine, readinessProbe: {tcpSocket: {port: web}}} #! no port named "web"
        - {name: b, image: alpine, readinessProbe: {tcpSocket: {port: 65536}}} #! between 1 and 65535
        - {name: c, image: alpine, readinessProbe: {periodSeconds: -1}} #! a probe needs one of #! at least 0
        - {name: d, image: alpine, readinessProbe: {exec: {}}} #! needs the field command
        - {name: e, image: alpine, readinessProbe: {grpc: {port: 1}}} #! does not run grpc
        - {name: f, image: alpine, volumeMounts: [{name: wrok, mountPath: /w}]} #! did you mean "work"?
    - name: set
      containerSet:
        volumeMounts: [{name: nothing, mountPath: /w}] #! there is no volume named
        containers:
          - {name: a, image: alpine}
      sidecars:
        - {name: a, image: alpine} #! is already used on line 37
    - name: request
      daemon: true #? no effect on a http template
      http:
        url: ftp://example.com #! the url is not valid
        method: GET IT #! not a valid HTTP method
        headers: [{name: a, valueFrom: {secretKeyRef: {name: s}}}] #! needs the field key

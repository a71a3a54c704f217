metadata: {name: volumes}
spec:
  entrypoint: a
  volumes:
    - {name: scratch, emptyDir: {}}
    - {name: bare}
    - {name: bare, secret: {}} #! is already used on line 6 #! needs the field secretName
    - {name: two, secret: {secretName: s}, configMap: {name: c}} #! may have only one
    - name: keys
      configMap:
        name: c
        defaultMode: 644 #! write an octal mode with a leading 0
        items:
          - {key: a, path: ../a} #! may not hold ".."
          - {key: a, path: /a} #! must be relative
          - {path: .} #! needs the field key #! needs the path of a file
    - name: mixed
      projected:
        sources:
          - secret: {items: [{key: a, path: a, mode: -1}]} #! needs the field name #! mode must be between
          - serviceAccountToken: {path: token} #! does not run serviceAccountToken
          - downwardAPI: {items: [{path: a}]} #! fieldRef
    - name: facts
      downwardAPI:
        items:
          - {path: labels, fieldRef: {fieldPath: metadata.labels}}
          - {path: ../ip, fieldRef: {fieldPath: status.podIP}} #! may not hold ".." #! does not run the fieldPath status.podIP
          - {path: a, resourceFieldRef: {resource: limit.cpu}} #! did you mean "limits.cpu"
          - {path: b, resourceFieldRef: {resource: limits.hugepages-2Mi}} #! does not run the resource field limits.hugepages-*
          - {path: c, resourceFieldRef: {resource: limits.memory, divisor: 1MB}} #! is not a quantity of memory
          - {path: d, resourceFieldRef: {divisor: 1}} #! needs the field resource
  templates:
    - name: a
      container:
        command: [ls]
        env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}] #! a variable holds one entry
        volumeMounts:
          - {name: kees, mountPath: /a} #! there is no volume named "kees"; did you mean "keys"?
          - {name: keys, mountPath: /} #! cannot be mounted at /
          - {name: keys, mountPath: /b/../c, subPath: ../d} #! the mountPath "/b/../c" may not #! the subPath "../d" may not
          - {name: keys} #! needs the field mountPath
          - {name: "{{workflow.name}}", mountPath: /e, subPath: a, subPathExpr: $(A)} #! may have only one
---
kind: ConfigMap
metadata: {name: c}
data: {a: text}
binaryData: {a: AP8=, b: AP8=} #! the key "a" is in data too

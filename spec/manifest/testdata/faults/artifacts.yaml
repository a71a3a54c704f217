metadata: {name: artifacts}
spec:
  entrypoint: a
  templates:
    - name: a
      steps:
        - - name: b
            template: b
            arguments:
              artifacts:
                - {name: plain, from: steps.b.outputs.artifacts.out} #! from must be a tag
                - {name: web, http: {url: "example.com/a", headers: [{name: "a b"}]}} #! the url is not valid #! not a valid HTTP header name
                - {name: code, git: {repo: r, singleBranch: true, depth: -1}} #! needs the field branch #! depth must be at least 0
                - {name: key, s3: {key: k, accessKeySecret: {name: s}}} #! go together #! needs the field key
                - {name: role, s3: {key: k, roleARN: r}} #! does not run roleARN
                - {name: cloud, gcs: {key: k}} #! does not run gcs
      outputs:
        artifacts:
          - {name: out} #! needs from or fromExpression
    - name: b
      archiveLocation: {git: {repo: r}} #! nothing can be saved to a git location
      container: {command: [ls]}
      outputs:
        artifacts:
          - {name: out, path: /out, archive: {tar: {compressionLevel: 10}}} #! between -2 and 9
          - {name: raw, path: /raw, raw: {data: a}} #! nothing can be saved to a raw location
          - {name: from, path: /from, fromExpression: "1"} #? has no effect

# More rows than one plan holds, so that it needs a cursor and several chunks of the archive.
metadata: {name: wide}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: each
            templateRef: {name: shared, template: nothing, clusterScope: true}
            withSequence: {count: "300"}
            when: "{{item}} == 7"

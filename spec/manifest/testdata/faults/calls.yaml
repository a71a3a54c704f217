metadata: {name: calls}
spec:
  entrypoint: steps
  templates:
    - name: say
      inputs: {parameters: [{name: text, default: hi}]}
      outputs: {parameters: [{name: file, valueFrom: {path: /tmp/file}}]}
      script:
        command: [sh]
        source: |
          echo {{inputs.parameters.text}} {{ .Values.foreign }}
          echo {{inputs.parameters.txet}} #! did you mean "text"?
          echo {{item}} #! only a step or task with withItems
          echo {{steps.a.status}} #! steps are not visible here
          echo {{input.parameters.text}} #? "input" is no variable; did you mean "inputs"?
          echo {{retries}} #? has no retryStrategy
          echo {{= input.parameters.text }} #! unknown name "input" in an expression
          echo {{workflow.outputs.parameters.total}} #! workflow.outputs.parameters has no "total"
          echo {{workflow.outputs}} #! only the start of a name
    - name: needy
      inputs: {parameters: [{name: message}]}
      container: {command: [echo, "{{= 1 + }}"]} #! invalid expression
    - name: steps
      timeout: 1m #! timeout does not apply to a steps template
      outputs:
        parameters: [{name: p, valueFrom: {expression: "steps.a.outputs.parameters.fiel"}}] #! did you mean "file"?
      steps:
        - - {name: a, template: say, when: "{{steps.b.status}} == x"} #! the step "b" does not run before "a"
          - {name: b, template: say, when: "{{steps.b.status}} == x"} #! only the hooks of a step
          - {name: group, template: dag}
        - - {name: a, template: say} #! the step name "a" is already used on line 28
          - {name: c} #! needs one of template, templateRef or inline
          - {name: d, template: needy, arguments: {parameters: [{name: mesage, value: x}]}} #! needs the parameter "message", but arguments has "mesage"
          - {name: e, template: say, when: "{{tasks.a.status}} == x"} #! a steps template has steps, not tasks
          - {name: f, template: say, when: "{{steps.group.outputs.result}} == x"} #! steps.group.outputs has no "result"
          - {name: g, template: say, when: "{{steps.a.status}} =="} #! invalid when condition
          - {name: h, template: say, when: "1 + 1"} #! when
          - {name: i, template: say, when: "{{pod.name}} == x"} #! only a template that runs a process has a pod
          - {name: i2, template: say, when: "{{node.nme}} == x"} #! node has no "nme"
          - {name: i3, template: say, when: "{{outputs.parameters.nope.path}} == x"} #! outputs.parameters has no "nope"
          - {name: j, template: say, withItems: [1], withParam: "[1]"} #! has withItems and withParam
          - {name: k, template: say, withParam: "a,b"} #! withParam must be a JSON list
          - {name: l, template: say, withParam: "{{item}}"} #! cannot resolve {{item}}
          - {name: m, template: say, withSequence: {start: 1}} #! needs one of count or end
          - {name: o, template: say, withSequence: {count: 1, format: plain}} #! must hold one verb
          - {name: p, template: say, withItems: [{os: a}], when: "{{item.so}} == a"} #! no item has the key "so"; did you mean "os"?
          - {name: q, template: say, withSequence: {end: 1}, when: "{{item.n}} == a"} #! the items of withSequence are numbers
          - {name: r, template: say, when: "{{= steps.gone.status ?? 'x'}} == x"} #? never has a value
          - name: s
            inline:
              timeout: never #! "never" is not a duration
              container: {command: [echo, "{{steps.grop.status}}"]} #! did you mean "group"?
          - name: t
            template: say
            hooks:
              exit: {template: needy} #! needs the parameter "message": add it to spec.arguments
              late: {template: sya, expression: "steps.t.status =="} #! did you mean "say"? #! invalid expression
    - name: dag
      dag:
        target: a bb #! there is no task named "bb"; did you mean "b"?
        tasks:
          - {name: a, template: say, continueOn: {failed: true}} #! cannot use continueOn
          - {name: b, template: say, dependencies: [a]} #! cannot mix depends and dependencies
          - {name: c, template: say, depends: a.AllFailed} #! needs a task that loops
          - {name: 1st, template: say, depends: a} #! may not start with a digit
          - {name: d, template: say, depends: c, when: "{{tasks.a.status}} == {{tasks.b.status}}"} #! the task "d" does not depend on "b"
          - name: e
            inline: {container: {command: [echo, "{{tasks.d.status}}"]}} #! the task "e" does not depend on "d"
    - name: broken
      dag:
        tasks:
          - {name: a, template: say, depends: b} #! cycle: a -> b -> a
          - {name: b, template: say, depends: a}
          - {name: c, template: say, depends: c} #! "c" depends on itself
          - {name: d, template: say, depends: "a ||", when: "{{tasks.a.status}} == x"} #! invalid depends
          - {name: e, template: say, depends: missing} #! there is no task named "missing"
    - name: empty
      dag: {tasks: []} #! at least one task

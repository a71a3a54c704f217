package servertest

import (
	"fmt"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// Sharing is a workflow whose tasks all have one input of valueBytes. They wait for a mutex, and the step after them is a containerSet.
func Sharing(name string, tasks, valueBytes int) string {
	return fmt.Sprintf(`
metadata: {name: %s}
spec:
  entrypoint: main
  arguments: {parameters: [{name: shared, value: %s}]}
  templates:
    - name: main
      steps:
        - - {name: each, template: task, withSequence: {count: "%d"}, arguments: {parameters: [{name: p, value: "{{workflow.parameters.shared}}"}]}}
          - {name: set, template: set}
    - name: task
      inputs: {parameters: [{name: p}]}
      synchronization: {mutexes: [{name: m}]}
      container: {command: ["true"]}
    - name: set
      retryStrategy: {limit: 1}
      containerSet: {containers: [{name: a, command: ["true"]}, {name: b, command: ["true"], dependencies: [a]}]}
`, name, strings.Repeat("v", valueBytes), tasks)
}

// AwaitSteps returns once a workflow has at least n steps.
func (c *Cluster) AwaitSteps(name string, n int) {
	c.T.Helper()
	for request := (msg.WorkflowRequest{WorkflowRef: Ref(name), Brief: true}); ; {
		reply := Call(c, transport.WorkflowGet, request)
		if reply.Workflow.Header.Steps >= n {
			return
		}
		request.Index = reply.Index
	}
}

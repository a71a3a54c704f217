package tail

import (
	"context"
	"slices"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// attempts has an entry for each retry step and each step below one: the numbers of the attempts that it lies in, outermost first.
type attempts map[structs.Seq]attemptsAround

type attemptsAround struct {
	numbers []int
	isRetry bool
}

// add records a step. A parent must be added before its children.
func (a attempts) add(step *structs.Step) {
	parent := a[step.Parent]
	own := attemptsAround{numbers: parent.numbers, isRetry: step.Kind == structs.KindRetry}
	if parent.isRetry && step.Role == structs.RoleChild {
		own.numbers = append(slices.Clip(own.numbers), step.Position)
	}
	if own.isRetry || own.numbers != nil {
		a[step.Seq] = own
	}
}

// reruns is a workflow's manual retries: how many it has had, and the records of the latest.
type reruns struct {
	count   int
	records []structs.RetryRecord
}

// learnReruns reads the records of the workflow's manual retries, if it has had one since the last call.
func (s *Stream) learnReruns(ctx context.Context) error {
	if s.header.Retries == s.reruns.count {
		return nil
	}
	reply, err := transport.WorkflowGet.Call(ctx, s.servers, &msg.WorkflowRequest{WorkflowRef: s.header.Ref(), Brief: true, UnlessLarge: true, QueryOptions: msg.QueryOptions{Stale: s.Stale}})
	if err == nil && reply.Workflow != nil && reply.Workflow.Header.ID == s.header.ID {
		s.reruns = reruns{reply.Workflow.Header.Retries, reply.Workflow.Spec.Retries}
	}
	return err
}

// of returns the number of the manual retry that started a step's task, or zero for the first run.
func (r reruns) of(step *taskStep) int {
	number := r.count
	for _, record := range r.records {
		if record.At > max(step.startedAt, step.ranAt) {
			number--
		}
	}
	return number
}

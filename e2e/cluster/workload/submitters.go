package workload

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/history"
	"github.com/weirflow/weir/e2e/cluster/ledger"
)

const lanePause = 100 * time.Millisecond

// runWorkflow submits a workflow as a user would, through whichever server answers, and follows it to its end.
func (w *Workload) runWorkflow(k kind) {
	submission := ledger.Submission{ID: fmt.Sprintf("%s-%s-%d-", w.name, k.name, w.serial.Add(1)), Stages: k.stages}
	var name string
	name, submission.Answer = w.submit(k, submission.ID)
	w.mu.Lock()
	w.submissions = append(w.submissions, submission)
	w.mu.Unlock()
	if submission.Answer == ledger.Acknowledged {
		w.follow(name)
	}
}

// submit repeats a request under one key for as long as its outcome is unknown.
func (w *Workload) submit(k kind, id string) (name string, answer ledger.Answer) {
	options := api.SubmitOptions{WriteOptions: api.WriteOptions{IdempotencyKey: id}}
	for doubt := false; w.t.Context().Err() == nil; time.Sleep(lanePause) {
		workflow, err := w.cluster.API.Submit(w.t.Context(), w.file(k, id), options)
		if err == nil {
			return workflow.Metadata.Name, ledger.Acknowledged
		}
		w.expectOutage("submitting "+id, err)
		doubt = doubt || errors.Is(err, api.ErrOutcomeUnknown)
		if !doubt {
			return "", ledger.Refused
		}
	}
	return "", ledger.Unknown
}

func (w *Workload) follow(name string) {
	for options := (api.WorkflowOptions{OmitNodes: true, OmitSpec: true}); w.running.Err() == nil; time.Sleep(lanePause) {
		call := history.Call{Kind: history.Watch, Agent: "any server", Object: name, Began: w.now()}
		workflow, meta, err := w.cluster.API.Workflow(w.running, name, options)
		if err != nil {
			if !w.expectOutage("following "+name, err) {
				return
			}
			continue
		}
		call.Index, call.Value, options.Index = meta.Index, string(workflow.Status.Phase), meta.Index
		w.record(call)
		if workflow.Status.Phase.Finished() {
			w.finished.Add(1)
			return
		}
	}
}

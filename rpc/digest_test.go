package rpc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/frozen"
	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// digestRecorder is a leader that notes the digest of each write, and then fails it.
type digestRecorder struct {
	rpc.Leader
	rpc.Backups
	t       *testing.T
	methods *transport.Mux
	lines   []string
	digest  string
}

var errRecorded = errors.New("recorded")

func (*digestRecorder) Route() rpc.Route { return rpc.Route{Serving: true, Ctx: context.Background()} }

func (*digestRecorder) Confirm(context.Context) (<-chan struct{}, error) { return nil, nil }

func (*digestRecorder) Contact() rpc.Contact { return rpc.Contact{} }

func (d *digestRecorder) Write(_ context.Context, writes ...msg.Write) ([]msg.Outcome, error) {
	d.digest = writes[0].Digest
	return nil, errRecorded
}

func (d *digestRecorder) Restore(_ context.Context, _ string, backup io.Reader) (structs.Index, error) {
	data, _ := io.ReadAll(backup)
	d.digest, _ = rpc.RestoreDigest(bytes.NewReader(data), int64(len(data)))
	return 0, errRecorded
}

func record[Request, Reply any](d *digestRecorder, method transport.Method[Request, Reply], requests ...Request) {
	for i, request := range requests {
		if _, err := method.Call(d.t.Context(), d.methods, &request); !errors.Is(err, errRecorded) {
			d.t.Errorf("request %d of %s: %v", i, method, err)
		}
		d.lines = append(d.lines, fmt.Sprint(method, " ", i, " ", d.digest))
	}
}

// A write that is repeated during an upgrade may reach a leader of another release, which must find the same digest.
func TestFrozenDigests(t *testing.T) {
	d := &digestRecorder{t: t}
	d.methods = rpc.NewMux(rpc.Config{Store: state.NewStore(), Leader: d, Backups: d})

	named := msg.ObjectRequest{RequestID: "id", Namespace: "team", Name: "w"}
	archived := msg.ObjectRequest{RequestID: "id", Namespace: "team", Name: "w", Archived: true}
	parameters := []structs.NamedText{{Name: "a", Text: `"1"`}, {Name: "a", Text: "2"}}
	for _, method := range []transport.Method[msg.ObjectRequest, msg.ActionReply]{
		transport.WorkflowStop, transport.WorkflowTerminate, transport.WorkflowDelete,
		transport.WorkflowSuspend, transport.WorkflowResume, transport.WorkflowUnsuspend,
	} {
		record(d, method, named, archived)
	}
	record(d, transport.WorkflowSet, msg.SetRequest{
		ObjectRequest: named, Setting: structs.Setting{Selector: "name=a", Phase: structs.PhaseFailed, Message: "no", Outputs: parameters},
	}, msg.SetRequest{ObjectRequest: named, Setting: structs.Setting{Selector: "name=a", Message: "no"}})
	record(d, transport.WorkflowRetry, msg.RetryRequest{ObjectRequest: named},
		msg.RetryRequest{ObjectRequest: archived, RestartSuccessful: true, Selector: "name=a", Parameters: parameters})

	file := func(text string) msg.FileRequest {
		return msg.FileRequest{RequestID: "id", Namespace: "team", File: "f", Data: []byte(text)}
	}
	workflow := file(`{metadata: {name: w}, spec: {entrypoint: a, templates: [{name: a, container: {command: [a]}}]}}`)
	applying := workflow
	applying.Apply, applying.FailFastStrategy = true, "Stop"
	record(d, transport.WorkflowSubmit, workflow, applying)
	job := file("job \"j\" {\ntype = \"batch\"\ngroup \"g\" {\ntask \"t\" {\ndriver = \"raw_exec\"\nconfig { command = \"a\" }\n}\n}\n}\n")
	applying.Data = job.Data
	record(d, transport.WorkflowSubmitJob, job, applying)
	objects := file(`{kind: ConfigMap, metadata: {name: m}}`)
	record(d, transport.ObjectApply, msg.ApplyRequest{FileRequest: objects}, msg.ApplyRequest{FileRequest: objects, CreateOnly: true},
		msg.ApplyRequest{FileRequest: objects, Replaces: new(structs.Index(7))})

	record(d, transport.ConfigMapDelete, named)
	record(d, transport.SecretDelete, named)
	record(d, transport.ObjectDelete, msg.KindRequest{ObjectRequest: named, Kind: "CronWorkflow"})
	record(d, transport.CronSuspend, msg.SuspendCronRequest{ObjectRequest: named}, msg.SuspendCronRequest{ObjectRequest: named, Suspend: true})
	record(d, transport.LockSet, msg.LimitRequest{ObjectRequest: named}, msg.LimitRequest{ObjectRequest: named, Limit: 3, Expect: msg.ExpectPresent})
	record(d, transport.LockDelete, named)
	record(d, transport.NodeDrain, msg.DrainRequest{ObjectRequest: named}, msg.DrainRequest{ObjectRequest: named, Undo: true},
		msg.DrainRequest{ObjectRequest: named, Deadline: new(time.Minute)})
	record(d, transport.NodePurge, named)
	record(d, transport.SchedulerPause, msg.PauseRequest{RequestID: "id"}, msg.PauseRequest{RequestID: "id", Paused: true})
	record(d, transport.SystemCollect, msg.CollectRequest{RequestID: "id"})
	record(d, transport.OperatorRestore, msg.RestoreRequest{RequestID: "id", Data: []byte("backup")})

	secret, key := strings.Repeat("s", 26), []byte("key")
	rights := structs.Rights{"team": structs.RightSubmit, "*": structs.RightRead}
	record(d, transport.TokenCreate, msg.TokenRequest{RequestID: "id", Secret: secret, Name: "t", Rights: rights, TTL: time.Hour})
	record(d, transport.TokenRevoke, named)
	d.methods = rpc.NewMux(rpc.Config{Store: state.NewStore(), Leader: d, GossipKey: key})
	record(d, transport.TokenBootstrap, msg.BootstrapRequest{RequestID: "id", Secret: secret},
		msg.BootstrapRequest{RequestID: "id", Secret: secret, Proof: structs.BootstrapProof(key, secret)})

	// A resubmission reads its source first, so it needs a real state.
	c := servertest.New(t)
	c.Submit(servertest.FanOut("name: w", 1))
	named.Namespace = "default"
	servertest.Call(c, transport.WorkflowResubmit, msg.ResubmitRequest{ObjectRequest: named, Parameters: parameters})
	var stored string
	backup := servertest.Call(c, transport.OperatorBackup, msg.QueryOptions{}).Data
	err := fsm.ReadBackup(bytes.NewReader(backup), nil, func(row structs.Row) bool {
		if request, ok := row.(*structs.Request); ok {
			stored = request.Digest
		}
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	frozen.Check(t, "testdata/digests.golden", append(d.lines, fmt.Sprint(transport.WorkflowResubmit, " 0 ", stored)))
}

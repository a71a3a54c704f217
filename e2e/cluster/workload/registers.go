package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/history"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

const (
	// registers is how many ConfigMaps the callers share.
	registers = 2
	callPause = 50 * time.Millisecond
	// callTimeout is short, so that an agent which is partitioned or frozen still gets new calls.
	callTimeout  = 2 * time.Second
	blockingWait = 300 * time.Millisecond
)

// caller returns a function that makes one random call through an agent: a write, a read or a blocking read.
func (w *Workload) caller(m *testcluster.Member) func() {
	seen := map[string]uint64{}
	return func() {
		ctx, cancel := context.WithTimeout(w.ctx, callTimeout)
		defer cancel()
		call := history.Call{Agent: m.Name, Object: w.register(rand.N(registers)), Began: w.now()}
		switch rand.N(4) {
		case 0:
			w.write(ctx, m.API, call)
		case 1:
			seen[call.Object] = w.read(ctx, m.API, call, api.Query{Index: seen[call.Object], Wait: blockingWait})
		default:
			seen[call.Object] = w.read(ctx, m.API, call, api.Query{})
		}
	}
}

func (w *Workload) register(i int) string { return fmt.Sprintf("%s-register-%d", w.name, i) }

func (w *Workload) write(ctx context.Context, client *api.Client, call history.Call) {
	call.Kind, call.Value = history.Write, strconv.FormatInt(w.serial.Add(1), 10)
	if err := testcluster.Put(ctx, client, call.Object, call.Value); errors.Is(err, api.ErrOutcomeUnknown) {
		call.Kind = history.UnknownWrite
	} else if err != nil {
		w.expectOutage("writing through "+call.Agent, err)
		return
	}
	w.record(call)
}

// read records one read of a register, and returns its index. If the read fails, it returns the query's own index.
func (w *Workload) read(ctx context.Context, client *api.Client, call history.Call, q api.Query) (index uint64) {
	register, meta, err := client.ConfigMap(ctx, call.Object, q)
	if err == nil {
		call.Value = register.Data[testcluster.Key]
	} else if api.CodeOf(err) != api.CodeNotFound {
		w.expectOutage("reading through "+call.Agent, err)
		return q.Index
	}
	call.Kind, call.Index = history.Read, meta.Index
	w.record(call)
	return meta.Index
}

func (w *Workload) now() time.Duration { return time.Since(w.startedAt) }

func (w *Workload) record(call history.Call) {
	call.Ended = w.now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, call)
}

// expectOutage reports whether err is one that an outage explains. If it is not, it also fails the test.
func (w *Workload) expectOutage(doing string, err error) bool {
	for _, excused := range []error{api.ErrUnavailable, api.ErrOutcomeUnknown, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, excused) {
			return true
		}
	}
	w.t.Errorf("%s: %v (%s)", doing, err, api.CodeOf(err))
	return false
}

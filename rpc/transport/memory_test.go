package transport

import (
	"context"
	"math"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// smallBudget has no room for a message of beyondWindow, but for its overdraft.
func smallBudget() *memory.Budget { return memory.NewBudget(8 << 20) }

// overdraw takes a budget's overdraft.
func overdraw(t *testing.T, budget *memory.Budget) *memory.Account {
	ctx, account := budget.Open(t.Context(), "", nil)
	must(t, account.Need(ctx, math.MaxInt32))
	return account
}

func serveWithin(t *testing.T, methods *Mux) *Session {
	a, b := net.Pipe()
	near, served := newSession(a, true), make(chan struct{})
	go func() {
		defer close(served)
		Accepted(b).Serve(methods, func(o Origin) Origin { return o }, hclog.NewNullLogger())
	}()
	t.Cleanup(func() {
		near.Close()
		<-served
	})
	return near
}

func TestOnlyAUsersLargeRequestWaitsForMemory(t *testing.T) {
	bubble(t, func(t *testing.T) {
		methods := &Mux{Memory: smallBudget()}
		write.Handle(methods, func(context.Context, *msg.ObjectRequest) (*msg.BackupReply, error) { return &msg.BackupReply{}, nil })
		near, other := serveWithin(t, methods), overdraw(t, methods.Memory)
		call := func(origin Origin, name string) error {
			_, err := write.Call(WithOrigin(t.Context(), origin), near, &msg.ObjectRequest{Name: name})
			return err
		}
		user := Origin{User: &User{}}
		must(t, call(user, "small"))
		must(t, call(Origin{Node: "n"}, beyondWindow))
		if err := call(user, beyondWindow); msg.CodeOf(err) != msg.CodeOverloaded {
			t.Errorf("got %v", err)
		}
		time.AfterFunc(limits.MemoryWait/2, other.Release)
		must(t, call(user, beyondWindow))
		synctest.Wait()
		if u := methods.Memory.Usage(); u.Held != 0 {
			t.Errorf("%+v is left", u)
		}
	})
}

func TestAReplyWithoutMemorySaysWhetherItMayHaveActed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		near, _ := connect(t, func(context.Context, string) (*msg.BackupReply, error) {
			return &msg.BackupReply{Data: []byte(beyondWindow)}, nil
		})
		budget := smallBudget()
		overdraw(t, budget)
		ctx, _ := budget.Open(t.Context(), "", nil)
		_, ofRead := read.Call(ctx, near, &msg.NameRequest{})
		_, ofWrite := write.Call(ctx, near, &msg.ObjectRequest{})
		if msg.CodeOf(ofRead) != msg.CodeOverloaded || msg.CodeOf(ofWrite) != msg.CodeOutcomeUnknown {
			t.Errorf("a read got %v, and a write %v", ofRead, ofWrite)
		}
	})
}

func TestACallerThatTakesNoPartLosesItsMemoryToAWaiter(t *testing.T) {
	bubble(t, func(t *testing.T) {
		methods := &Mux{Memory: smallBudget()}
		OperatorStreamBackup.Handle(methods, func(ctx context.Context, r *msg.BackupRequest) (*msg.Part, error) {
			must(t, memory.Of(ctx).Need(ctx, math.MaxInt32))
			_, err := r.Exchange(msg.Part{})
			return &msg.Part{}, err
		})
		near, began := serveWithin(t, methods), time.Now()
		request := &msg.BackupRequest{}
		request.Exchange = func(msg.Part) (msg.Part, error) {
			overdraw(t, methods.Memory)
			return msg.Part{}, nil
		}
		_, err := OperatorStreamBackup.Call(WithOrigin(t.Context(), Origin{User: &User{}}), near, request)
		if err == nil || time.Since(began) != limits.SlowReaderTimeout {
			t.Errorf("after %v the stalled call got %v", time.Since(began), err)
		}
	})
}

package memory

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const mib = 1 << 20

// request is an account whose need is under way.
type request struct {
	*Account
	outcome chan error
	isCut   bool
}

// ask opens an account and returns once its need is granted or waits.
func ask(t *testing.T, b *Budget, token, namespace string, bytes int) *request {
	r := &request{outcome: make(chan error, 1)}
	_, r.Account = b.Open(t.Context(), token, func() { r.isCut = true })
	r.About(&msg.NameRequest{Namespace: namespace})
	go func() { r.outcome <- r.Need(t.Context(), bytes) }()
	synctest.Wait()
	return r
}

func (r *request) expect(t *testing.T, granted bool) *request {
	t.Helper()
	synctest.Wait()
	if done := len(r.outcome) > 0; done != granted {
		t.Fatalf("granted is %t, want %t: %+v", done, granted, r.budget.Usage())
	} else if done && <-r.outcome != nil {
		t.Fatal("it was refused")
	}
	return r
}

// overdrawn returns a budget of 256 MiB, and the request that has its overdraft.
func overdrawn(t *testing.T) (*Budget, *request) {
	b := NewBudget(math.MaxInt)
	return b, ask(t, b, "", "huge", 10*limits.RequestMemory.Max).expect(t, true)
}

func TestABudgetFitsItsAgent(t *testing.T) {
	for agent, want := range map[int]int{math.MaxInt: limits.RequestMemory.Max, 512 * mib: 64 * mib} {
		if got := NewBudget(agent).Usage().Limit; got != want {
			t.Errorf("an agent of %d bytes has a budget of %d, want %d", agent, got, want)
		}
	}
	_, a := NewBudget(512*mib).Open(t.Context(), "", nil)
	if fits, beyond := a.CheckPossible("it", 512*mib), a.CheckPossible("it", 512*mib+1); fits != nil || msg.CodeOf(beyond) != msg.CodeTooLarge {
		t.Errorf("got %v and %v", fits, beyond)
	}
}

func TestLargeRequestsLeaveRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := overdrawn(t)
		ask(t, b, "alice", "a", 96*mib).expect(t, true)
		ask(t, b, "alice", "other", 5*mib).expect(t, false)
		ask(t, b, "bob", "a", 5*mib).expect(t, false)
		ask(t, b, "bob", "b", 96*mib).expect(t, true)
		ask(t, b, "carol", "c", 5*mib).expect(t, false)
		for range 8 {
			ask(t, b, "alice", "a", modestBytes).expect(t, true)
			ask(t, b, "carol", "c", modestBytes).expect(t, true)
		}
		ask(t, b, "dave", "d", FreeBytes+1).expect(t, false)
		ask(t, b, "dave", "d", FreeBytes).expect(t, true)
	})
}

func TestTheOverdraftGoesInOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, first := overdrawn(t)
		second, third := ask(t, b, "", "a", 200*mib).expect(t, false), ask(t, b, "", "b", 100*mib).expect(t, false)
		first.Release()
		second.expect(t, true)
		third.expect(t, false)
		second.Release()
		third.expect(t, true).Release()
		if u := b.Usage(); u.Held != 0 || u.Waiting != 0 || len(b.shares) != 0 {
			t.Errorf("%+v and %v are left", u, b.shares)
		}
	})
}

func TestAWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := overdrawn(t)
		began := time.Now()
		err := <-ask(t, b, "", "a", 100*mib).outcome
		if msg.CodeOf(err) != msg.CodeOverloaded || !strings.Contains(err.Error(), "request-memory") || time.Since(began) != limits.MemoryWait {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, a := b.Open(ctx, "", nil)
		if err, u := a.Need(ctx, 100*mib), b.Usage(); !errors.Is(err, context.DeadlineExceeded) || u.Waiting != 0 || u.Refused != 1 {
			t.Errorf("got %v, with %+v", err, u)
		}
	})
}

func TestAStalledReaderIsCutOnlyForAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, huge := overdrawn(t)
		steady := ask(t, b, "", "a", 50*mib).expect(t, true)
		done := huge.AwaitReader()
		time.Sleep(time.Hour)
		resumed := steady.AwaitReader()
		time.Sleep(limits.SlowReaderTimeout - 1)
		if huge.isCut {
			t.Fatal("it was cut although nobody waits")
		}
		waiter := ask(t, b, "", "b", 100*mib)
		resumed()
		if !huge.isCut || steady.isCut || b.Usage().Cut != 1 {
			t.Fatalf("the stalled one is cut: %t; the steady one: %t", huge.isCut, steady.isCut)
		}
		done()
		huge.Release()
		waiter.expect(t, true)
	})
}

func TestAStalledReaderIsNotCutInVain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := overdrawn(t)
		stalled := map[string]*request{"a": ask(t, b, "", "a", 10*mib).expect(t, true), "b": ask(t, b, "", "b", 90*mib).expect(t, true)}
		for _, r := range stalled {
			defer r.AwaitReader()()
		}
		time.Sleep(limits.SlowReaderTimeout)
		ask(t, b, "", "a", 100*mib).expect(t, false)
		if b.Usage().Cut != 0 {
			t.Fatal("a reader was cut for a request that only the overdraft can serve")
		}
		ask(t, b, "", "a", 90*mib).expect(t, false)
		if !stalled["a"].isCut || stalled["b"].isCut {
			t.Errorf("with the share of a used up, a is cut: %t, and b: %t", stalled["a"].isCut, stalled["b"].isCut)
		}
	})
}

func TestGrowingRequestsNeitherDeadlockNorPassTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const most = 120 * mib
		b := NewBudget(math.MaxInt)
		var requests sync.WaitGroup
		for i := range 200 {
			requests.Go(func() {
				_, a := b.Open(t.Context(), string(rune('a'+i%5)), nil)
				defer a.Release()
				for bytes := mib; bytes <= most; bytes += rand.N(30 * mib) {
					if err, u := a.Need(t.Context(), bytes), b.Usage(); err != nil || u.Held > u.Limit+most {
						t.Errorf("got %v, with %+v", err, u)
					}
					time.Sleep(time.Millisecond)
				}
			})
		}
		requests.Wait()
		if u := b.Usage(); u.Held != 0 {
			t.Errorf("%+v is left", u)
		}
	})
}

func TestSizeOfFindsEveryText(t *testing.T) {
	long := strings.Repeat("x", mib)
	step := &structs.Step{Inputs: []structs.Parameter{{Value: structs.Value{Text: long}}}, Execution: structs.Execution{Note: long}}
	d := &msg.WorkflowDetail{Spec: &structs.Spec{JSON: []byte(long)}, Steps: []*structs.Step{step, step}, Values: map[string]string{"h": long}}
	if got := SizeOf(d); got < 6*mib || got > 6*mib+4*StepBytes {
		t.Errorf("six texts of a MiB have a size of %d", got)
	}
}

func TestASpecCountsItsDefaultsForEachTemplate(t *testing.T) {
	lists := `{"env":[` + strings.Repeat(`{"name":"a","value":"b"},`, 400) + `{}]},"templates":[` + strings.Repeat(`{},`, 900) + `{}]}`
	if plain, copied := SpecBytes([]byte(`{"arguments":`+lists)), SpecBytes([]byte(`{"templateDefaults":`+lists)); plain > FreeBytes || copied < 30*mib {
		t.Errorf("a spec needs %d bytes, and with defaults %d", plain, copied)
	}
}

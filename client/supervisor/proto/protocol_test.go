package proto

import (
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// arrive reads a message from a connection that carries data, and then ends.
func arrive[Message any](t *testing.T, data []byte) (message Message, _ error) {
	w, theirs, err := socket.Pair()
	must(t, err)
	defer w.Close()
	go func() {
		_, _ = theirs.Write(data) // the reader may refuse it halfway
		_ = theirs.Close()
	}()
	return message, w.Receive(&message)
}

func packed[Message any](message Message) (data []byte) {
	codec.NewEncoderBytes(&data, msgpack.Lenient).MustEncode(&message)
	return data
}

// refusedOrPassedOn checks that what is accepted as a message means the same when it is sent on, and nothing when that is cut.
func refusedOrPassedOn[Message any](t *testing.T, data []byte) {
	first, err := arrive[Message](t, data)
	if err != nil {
		return
	}
	again := packed(first)
	second, err := arrive[Message](t, again)
	must(t, err)
	if diff := cmp.Diff(first, second, cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Error(diff)
	}
	if _, err := arrive[Message](t, again[:len(again)-1]); err == nil {
		t.Errorf("%x was accepted without its last byte", again)
	}
}

func TestAFalseLengthClaimsNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	// This is an unknown field with an extension of a GiB.
	_, err := arrive[Hello](t, []byte("\x81\xa3New\xc9\x40\x00\x00\x00\x01"))
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; err == nil || took > 1<<20 {
		t.Errorf("it took %d bytes, and gave %v", took, err)
	}
}

func FuzzProtocol(f *testing.F) {
	f.Add(packed(Hello{Version: Version, Env: []string{"A=1"}, Logs: &msg.LogsRequest{Allocation: 1, Tail: 2}}))
	f.Add(packed(Welcome{Status: Status{PID: 1}, Logs: &msg.LogsReply{Lines: []msg.LogLine{{Text: "a"}}}}))
	f.Add(packed(Orders{Allocations: []*structs.Allocation{{ID: 1, Task: &structs.Task{Env: []string{"A=1"}}}}, Drain: new(time.Second)}))
	f.Add(packed(News{Reports: []structs.AllocationReport{{ID: 1, End: &structs.TaskEnd{ExitCode: new(3), Result: "r"}}}, Undeleted: map[uint64]string{1: "why"}}))
	f.Add([]byte("\x81\xa3Env\xdd\xff\xff\xff\xff"))
	f.Add([]byte("\x81\xa7Refusal\xdb\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		refusedOrPassedOn[Hello](t, data)
		refusedOrPassedOn[Welcome](t, data)
		refusedOrPassedOn[Orders](t, data)
		refusedOrPassedOn[News](t, data)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

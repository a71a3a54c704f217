package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/msgpack"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// arrive reads a message from a connection that carries data, and then ends.
func arrive[Message any](t *testing.T, data []byte) (message Message, _ error) {
	ours, theirs, err := socketPair()
	must(t, err)
	w, err := wireFromFile(ours)
	must(t, err)
	defer w.Close()
	go func() {
		_, _ = theirs.Write(data) // the reader may refuse it halfway
		_ = theirs.Close()
	}()
	return message, w.receive(&message)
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

func FuzzProtocol(f *testing.F) {
	f.Add(packed(hello{Version: protocolVersion, Env: []string{"A=1"}, Logs: &msg.LogsRequest{Allocation: 1, Tail: 2}}))
	f.Add(packed(welcome{Status: Status{PID: 1}, Logs: &msg.LogsReply{Lines: []msg.LogLine{{Text: "a"}}}}))
	f.Add(packed(Orders{Allocations: []*structs.Allocation{{ID: 1, Task: &structs.Task{Env: []string{"A=1"}}}}, Drain: new(time.Second)}))
	f.Add(packed(News{Reports: []structs.AllocationReport{everyChange()[0].Put.Report}, Undeleted: map[uint64]string{1: "why"}}))
	f.Add([]byte("\x81\xa3Env\xdd\xff\xff\xff\xff"))
	f.Add([]byte("\x81\xa7Refusal\xdb\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		refusedOrPassedOn[hello](t, data)
		refusedOrPassedOn[welcome](t, data)
		refusedOrPassedOn[Orders](t, data)
		refusedOrPassedOn[News](t, data)
	})
}

// agentAndStranger starts a supervisor. It returns its agent's connection, and another that has said nothing yet.
func agentAndStranger(t *testing.T) (*Conn, *wire) {
	dir := t.TempDir()
	conn, err := Connect(Options{Dir: dir, Drivers: []string{driver.RawExec}})
	must(t, err)
	t.Cleanup(func() {
		conn.Close()
		conn.AwaitExit(context.Background())
	})
	w, err := dial(datadir.Slot{Root: dir})
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return conn, w
}

func TestAnotherProtocolIsRefused(t *testing.T) {
	conn, w := agentAndStranger(t)
	must(t, w.send(&hello{Version: protocolVersion + 1}))
	var answer welcome
	must(t, w.receive(&answer))
	if !strings.Contains(answer.Refusal, fmt.Sprintf("(process %d) speaks protocol", conn.Status.PID)) {
		t.Errorf("got %+v", answer)
	}
}

func TestNonsenseEndsOnlyItsOwnConnection(t *testing.T) {
	conn, w := agentAndStranger(t)
	_, err := io.WriteString(w, "GET / HTTP/1.0\r\n\r\n")
	must(t, errors.Join(err, w.SetDeadline(time.Now().Add(time.Minute))))
	if answer, err := io.ReadAll(w); len(answer) > 0 || err != nil {
		t.Errorf("got %q and %v", answer, err)
	}
	conn.Send(&Orders{Survey: true})
	if news, err := conn.Receive(); err != nil || !news.Surveyed {
		t.Errorf("the agent got %+v and %v", news, err)
	}
}

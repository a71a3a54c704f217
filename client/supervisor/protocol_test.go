package supervisor

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/supervisor/proto"
)

// agentAndStranger starts a supervisor. It returns its agent's connection, and another that has said nothing yet.
func agentAndStranger(t *testing.T) (*proto.Conn, *socket.Wire) {
	dir := t.TempDir()
	conn, err := Connect(Options{Dir: dir, Hello: proto.Hello{Drivers: []string{"raw_exec"}}})
	must(t, err)
	t.Cleanup(func() {
		conn.Close()
		<-conn.Exited
	})
	stranger, err := socket.Dial(datadir.Slot{Root: dir}.Socket())
	must(t, err)
	w := stranger
	t.Cleanup(func() { w.Close() })
	return conn, w
}

func TestAnotherProtocolIsRefused(t *testing.T) {
	conn, w := agentAndStranger(t)
	must(t, w.Send(&proto.Hello{Version: proto.Version + 1}))
	var answer proto.Welcome
	must(t, w.Receive(&answer))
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
	conn.Send(&proto.Orders{Survey: true})
	if news, err := conn.Receive(); err != nil || !news.Surveyed {
		t.Errorf("the agent got %+v and %v", news, err)
	}
}

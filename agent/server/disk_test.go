package server_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// writer submits workflows of 50 KB, and remembers what it was told.
type writer struct {
	*servertest.Cluster
	config                func() server.Config
	written               int
	acknowledged, refused []string
}

func (w *writer) start() { w.Cluster = servertest.Start(w.T, w.config()) }

func (w *writer) write() error {
	w.written++
	name := fmt.Sprint("w", w.written)
	file := servertest.File(servertest.FanOut(fmt.Sprintf("name: %s, annotations: {a: %s}", name, strings.Repeat("x", 50_000)), 1))
	_, err := transport.WorkflowSubmit.Call(w.T.Context(), w.Methods(), &file)
	if err == nil {
		w.acknowledged = append(w.acknowledged, name)
	} else if msg.CodeOf(err) != msg.CodeOutcomeUnknown {
		w.refused = append(w.refused, name)
	}
	return err
}

func (w *writer) writeUntilRefused(code msg.Code, text string) {
	w.T.Helper()
	var err error
	for i := 0; i < 100 && err == nil; i++ {
		err = w.write()
	}
	if msg.CodeOf(err) != code || !strings.Contains(err.Error(), "the server's disk is full") || !strings.Contains(err.Error(), text) {
		w.T.Fatalf("got %v, want %s with %q", err, code, text)
	}
}

func (w *writer) expectAcknowledged() {
	w.T.Helper()
	for _, name := range w.acknowledged {
		if w.Get(servertest.Ref(name)) == nil {
			w.T.Errorf("%s was acknowledged, and is lost", name)
		}
	}
	for _, name := range w.refused {
		if w.Get(servertest.Ref(name)) != nil {
			w.T.Errorf("%s was refused, and is there", name)
		}
	}
	if breaches := servertest.Call(w.Cluster, transport.OperatorCheck, msg.QueryOptions{}).Breaches; len(breaches) > 0 {
		w.T.Error(breaches)
	}
}

// onFullDisk runs a server through trouble that ends with room on its disk. It must then go on, and so must a copy of it that was killed.
func onFullDisk(t *testing.T, dir string, trouble func(*writer)) {
	synctest.Test(t, func(t *testing.T) {
		w := &writer{Cluster: &servertest.Cluster{T: t}, config: func() server.Config {
			config := servertest.Config(t)
			config.DataDir = dir
			return config
		}}
		w.start()
		must(t, w.write())
		trouble(w)

		synctest.Wait()
		killed := t.TempDir()
		must(t, os.CopyFS(killed, os.DirFS(dir)))
		before := *w

		must(t, w.AwaitLeader(t.Context()))
		must(t, w.write())
		w.expectAcknowledged()
		must(t, w.Shutdown())
		w.start()
		w.expectAcknowledged()

		dir = killed
		before.start()
		before.expectAcknowledged()
	})
}

// A limit on the size of files needs no rights. At zero it refuses even to overwrite, as a full disk that copies on write does.
func TestADiskThatTakesNoWriteLosesNothing(t *testing.T) {
	if !testenv.InOwnProcess(t) {
		return
	}
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	onFullDisk(t, t.TempDir(), func(w *writer) {
		must(w.T, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: usual.Max}))
		defer func() { must(w.T, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
		w.writeUntilRefused(msg.CodeOutcomeUnknown, "raft.journal")
		term := w.Raft().CurrentTerm()
		<-time.After(time.Minute)
		if err := w.Health(); !strings.Contains(fmt.Sprint(err), "the server's disk is full") || w.Raft().CurrentTerm() > term+100 {
			w.T.Errorf("after %d elections its health is %v", w.Raft().CurrentTerm()-term, err)
		}
		w.writeUntilRefused(msg.CodeUnavailable, "no leader is serving")
	})
}

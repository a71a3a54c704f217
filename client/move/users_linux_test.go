package move

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/msg"
)

var shell = userns.NewJob("test-shell", func(_ context.Context, call userns.Call) error {
	command := exec.Command("sh", "-ec", call.Args[1])
	command.Dir, command.Stdout, command.Stderr = call.Args[0], call.Out, os.Stderr
	return command.Run()
})

// sh runs a script in a node's folder with a supervisor's rights, and returns what it prints.
func sh(t *testing.T, m *Mover, script string) string {
	t.Helper()
	var printed strings.Builder
	must(t, shell.Run(t.Context(), userns.Call{Args: []string{m.Dir.Root, script}, Out: &printed}))
	return printed.String()
}

func TestAllAgainWithSubordinateIDs(t *testing.T) {
	if mapsUsers {
		moveClaimsOfSubordinateIDs(t)
		return
	}
	testenv.Slow(t)
	testenv.GiveSubordinateIDs(t, 700_000, 65536)
	// A lowered limit does not reach another process, and the test of a full disk needs the binary's path.
	again := exec.Command("/proc/self/exe", "-test.timeout=5m", "-test.skip=Depth|FullDisk")
	again.Env, again.Dir = []string{"PATH=" + os.Getenv("PATH"), withIDs + "=1"}, "/"
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: testenv.OtherUser, Gid: testenv.OtherUser}}
	if printed, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, printed)
	}
}

func moveClaimsOfSubordinateIDs(t *testing.T) {
	p := newPair(t)
	write(t, p.from, "claims/1-0/closed/program", "#!/bin/sh")
	write(t, p.from, "claims/2-0/closed/large", noise(3*msg.MoveChunkBytes))
	write(t, p.from, "logs/1/0", noise(3*msg.MoveChunkBytes))
	write(t, p.to, "claims/1-0/closed/old", "left over")
	write(t, p.to, "claims/incoming/3-0/old", "left by a crash")
	sh(t, p.to, "chown -R 700005:700005 claims/1-0 claims/incoming/3-0")
	sh(t, p.from, "cd claims; ln 1-0/closed/program 1-0/again; ln -s closed 1-0/link; chown -hR 700999:701999 *; chmod 6700 1-0/again; chmod 0 2-0/closed/large")
	const list = `find claims logs -mindepth 1 -printf '%p %U:%G %M %n %T@\n' -type f -exec cksum {} + | sort`
	want := sh(t, p.from, list)
	assert := func(m *Mover, want string) {
		t.Helper()
		if got := sh(t, m, "mkdir -p logs; "+list); got != want {
			t.Fatalf("the node has\n%s\nand not\n%s", got, want)
		}
	}
	p.to = restart(p.to)
	p.mustCopy(1)
	assert(p.to, want)
	p.end(1, false)
	assert(p.to, "")

	// The stream is lost within a claim, and the next is damaged after the claims.
	p.calls.Store(0)
	p.relay = func(ctx context.Context, r *msg.MoveRequest) (*msg.MoveReply, error) {
		if p.calls.Load() == 2 {
			p.from = restart(p.from)
		}
		reply, err := p.from.Send(ctx, r)
		if err == nil && r.Offset == 5*msg.MoveChunkBytes {
			reply.Data[0]++
		}
		return reply, err
	}
	if report := p.copy(2); !strings.Contains(report.Failure, "damaged") {
		t.Errorf("got %+v", report)
	}
	assert(p.to, "")
	p.end(2, false)

	p.relay = nil
	p.mustCopy(3, "2-0")
	p.mustCopy(3, "2-0")
	p.end(3, true)
	assert(p.from, "")
	assert(p.to, want)
	must(t, userns.RemoveAll(p.to.Dir.Claims()))
}

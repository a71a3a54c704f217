package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

const notYours = "the other end belongs to user 65534"

// stranger starts commands as another user, in a folder of that user's.
type stranger struct {
	t   *testing.T
	dir string
}

func newStranger(t *testing.T) stranger {
	testenv.NeedsRoot(t)
	t.Parallel()
	dir, err := os.MkdirTemp("", "weir-")
	if err == nil {
		t.Cleanup(func() { os.RemoveAll(dir) })
		err = os.Chown(dir, testenv.OtherUser, testenv.OtherUser)
	}
	if err != nil {
		t.Fatal(err)
	}
	return stranger{t, dir}
}

// start runs a command as the other user. It uses only the environment of the shell s.
func (u stranger) start(s *harness.Shell, args ...string) *harness.Process {
	return s.StartWith(func(cmd *exec.Cmd) {
		// The binary lies in a folder that only the test's user may enter.
		link := filepath.Join(u.dir, "weir")
		if err := os.Link(cmd.Path, link); err != nil && !os.IsExist(err) {
			u.t.Fatal(err)
		}
		cmd.Path, cmd.Dir, cmd.Env = link, u.dir, append(slices.Clone(cmd.Env), "TMPDIR="+u.dir)
		cmd.Stdin = strings.NewReader(workflow("", script("main", "true")))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: testenv.OtherUser, Gid: testenv.OtherUser}
	}, args...)
}

// ports are the RPC and gossip addresses of one server.
type ports struct{ rpc, gossip string }

func newPorts(t *testing.T) ports { return ports{harness.ClosedAddress(t), harness.ClosedAddress(t)} }

func (p ports) flags(name string, more ...string) []string {
	return append([]string{"-server", "-name", name, "-data-dir", name, "-rpc-addr", p.rpc, "-serf-addr", p.gossip}, more...)
}

func (u stranger) agent(s *harness.Shell, flags ...string) (_ *harness.Process, address string) {
	address = harness.ClosedAddress(u.t)
	p := u.start(s, append([]string{"agent", "-http-addr", address}, flags...)...)
	u.t.Cleanup(func() {
		p.Signal(syscall.SIGTERM)
		p.Wait(0)
	})
	return p, address
}

func clientFlags(name string, server ports, more ...string) []string {
	return append([]string{"-client", "-name", name, "-data-dir", name, "-driver", "raw_exec", "-servers", server.rpc}, more...)
}

func TestAnotherUserNeedsAToken(t *testing.T) {
	other, s, own := newStranger(t), harness.NewShell(t), newPorts(t)
	server := s.Agent(own.flags("server", "-bootstrap-expect", "1")...)
	client := s.Agent(clientFlags("client", own)...)
	client.AwaitReady()
	// The test ends with tokens, which the harness's own check at the end would lack.
	defer server.Stop()
	defer client.Stop()
	for _, a := range []*harness.Agent{server, client} {
		other.start(a.Shell, "submit", "-").Wait(1).Says(notYours, "-insecure")
		other.start(a.Shell, "operator", "api", "/metrics").Wait(1)
		other.start(a.Shell, "acl", "bootstrap").Wait(1).Says("may make the first token", notYours)
		other.start(a.Shell, "operator", "api", "/v1/health").Wait(0)
		a.Run(0, "list")
	}
	sockets := 0
	_ = filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Mode().Type() == fs.ModeSocket {
			sockets++
			if info.Mode().Perm() != 0o600 {
				t.Errorf("%s has the mode %s", path, info.Mode())
			}
		}
		return nil
	})
	if sockets == 0 {
		t.Error("the node has no socket")
	}

	token := strings.TrimSpace(server.Run(0, "acl", "bootstrap").Stdout)
	other.start(client.With("WEIR_TOKEN="+token), "submit", "-", "--wait").Wait(0)
}

func TestAnOrdinaryUsersAgentServesThatUserAndRoot(t *testing.T) {
	user, s := newStranger(t), harness.NewShell(t)
	dev, address := user.agent(s, "-dev", "-driver", "raw_exec")
	dev.Await("is ready")
	s = s.With("WEIR_ADDR=" + address)
	user.start(s, "submit", "-", "--wait").Wait(0)
	s.Run(0, "list").Prints("Succeeded")
}

func TestTLSAloneDoesNotLetAnotherUserIn(t *testing.T) {
	other, s := newStranger(t), harness.NewShell(t)
	s.Run(0, "tls", "init", "tls")
	ca := filepath.Join(other.dir, "ca.pem")
	if err := os.Link(filepath.Join(s.Dir, "tls", "ca.pem"), ca); err != nil || os.Chmod(ca, 0o644) != nil {
		t.Fatal("cannot share the CA: ", err)
	}
	a := s.Agent("-dev", "-driver", "raw_exec", "-tls-dir", "tls/server")
	defer a.Stop()
	a.Process.Await("is ready")
	s = s.With("WEIR_ADDR="+a.Address, "WEIR_CACERT="+ca)
	other.start(s, "list").Wait(1).Says(notYours)
	other.start(s, "acl", "bootstrap").Wait(1).Says(notYours)
	s.Run(0, "list")
}

// The other user's agents have -insecure, so that each refusal is the test's own agents'.
func TestAgentsOfAnotherUserCannotJoin(t *testing.T) {
	other, s, own, foreign := newStranger(t), harness.NewShell(t), newPorts(t), newPorts(t)
	server := s.Agent(own.flags("server", "-bootstrap-expect", "1")...)
	server.AwaitReady()
	node, _ := other.agent(s, clientFlags("node", own, "-insecure")...)
	node.Await(notYours)
	other.agent(s, foreign.flags("joiner", "-join", own.gossip, "-insecure")...)
	server.Process.Await("refused a connection to the gossip port")
	server.Run(0, "server", "members").Lacks("joiner")
	server.Run(0, "node", "status", "-o", "name").Is("")

	// Nor do they get anywhere by waiting at an address that is dialled.
	for _, a := range []*harness.Agent{s.Agent(clientFlags("client", foreign)...), s.Agent(newPorts(t).flags("second", "-join", foreign.gossip)...)} {
		a.Process.Await(notYours)
		a.Stop()
	}
}

// Gossip can name any address, so the leader checks who listens there before it sends anything.
func TestALeaderSendsNothingToAnotherUsersPort(t *testing.T) {
	other, s, own, foreign := newStranger(t), harness.NewShell(t), newPorts(t), newPorts(t)
	server := s.Agent(own.flags("server", "-bootstrap-expect", "1")...)
	server.AwaitReady()
	waiting, _ := other.agent(s, foreign.flags("waiting", "-bootstrap-expect", "3", "-insecure")...)
	waiting.Await("has started")
	defer s.Agent(newPorts(t).flags("decoy", "-join", own.gossip, "-advertise-rpc", foreign.rpc)...).Stop()
	server.Process.Await(notYours).Says("cannot add a server")
	if peers := harness.JSON[[]api.Server](server.Run(0, "operator", "raft", "list-peers", "-o", "json")); len(peers) != 1 {
		t.Errorf("Raft has %+v", peers)
	}
}

func TestInsecureLetsAnotherUserIn(t *testing.T) {
	other, s, own := newStranger(t), harness.NewShell(t), newPorts(t)
	server := s.Agent(own.flags("server", "-bootstrap-expect", "1", "-insecure")...)
	server.AwaitReady()
	other.agent(s, clientFlags("node", own)...)
	other.start(server.Shell, "submit", "-", "--wait").Wait(0)
}

// forbidNetlink makes the system one that cannot tell who is calling, for the commands that the test starts from its own goroutine.
// It does as systemd's RestrictAddressFamilies does. The thread is never unlocked, so it ends with the test.
func forbidNetlink(t *testing.T) {
	const callAt, firstArgumentAt = 0, 16
	const load, equals = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load, K: callAt},
		{Code: equals, K: unix.SYS_SOCKET, Jf: 3},
		{Code: load, K: firstArgumentAt},
		{Code: equals, K: unix.AF_NETLINK, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	t.Parallel()
	testenv.TakeThread(t)
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := syscall.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		testenv.Lacks(t, "seccomp", errno)
	}
}

// paste runs a line in a shell, where weir is the binary.
func paste(s *harness.Shell, line string) *harness.Process {
	return s.StartWith(func(cmd *exec.Cmd) {
		cmd.Args, cmd.Path = []string{"sh", "-c", fmt.Sprintf("PATH='%s':$PATH; %s", filepath.Dir(cmd.Path), line)}, "/bin/sh"
	})
}

func TestWhereTheSystemCannotTellRunUsesAPrivateToken(t *testing.T) {
	forbidNetlink(t)
	s := harness.NewShell(t)
	run := s.Start("run", "--driver", "raw_exec", s.File("gate.yaml", workflow("", "{name: main, suspend: {}}")))
	hint := regexp.MustCompile(`(WEIR_ADDR=\S+) WEIR_TOKEN="\$\(cat '(\S+)'\)" weir resume [^#\n]+`).FindStringSubmatch(run.Await("weir stop").Stderr)
	if hint == nil {
		t.Fatalf("no hint: %s", run.Await("weir stop"))
	}
	token, err := os.ReadFile(hint[2])
	if info, _ := os.Stat(hint[2]); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the token's file is %v: %v", info, err)
	}
	s.With(hint[1]).Run(1, "list").Says("private token", hint[2])
	paste(s, hint[0]).Wait(0)
	run.Wait(0).Lacks(strings.TrimSpace(string(token)))
}

func TestWhereTheSystemCannotTellAnAgentSaysWhatToDo(t *testing.T) {
	forbidNetlink(t)
	s := harness.NewShell(t)
	dev := s.Agent("-dev", "-driver", "raw_exec")
	defer dev.Stop()
	export := regexp.MustCompile(`export WEIR_TOKEN=.*`).FindString(dev.Process.Await("export WEIR_TOKEN=").Stdout)
	dev.Run(1, "list").Says("private token")
	paste(dev.Shell, export+"; weir list").Wait(0)

	server := newPorts(t).flags("server", "-bootstrap-expect", "1")
	s.Run(1, append([]string{"agent", "-http-addr", harness.ClosedAddress(t)}, server...)...).Says("does not tell", "-tls-dir", "-insecure")
	s.Agent(append(server, "-insecure")...).AwaitReady()
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

// saveImage writes an image with a closed folder of the user 1000 to image.tar in a folder, and returns that path.
func saveImage(t *testing.T, dir string) string {
	home := imagetest.Layer{imagetest.Dir("mine", 0o700).OwnedBy(1000, 1000), imagetest.File("mine/f", 0o600, "").OwnedBy(1000, 1000)}
	path := filepath.Join(dir, "image.tar")
	harness.Must(t, os.WriteFile(path, imagetest.Save(t, dockertest.Image, imagetest.BusyBox(t, home)), 0o644))
	return path
}

// asUser is a workflow that runs a script as the user 1000, with the volume work at /work.
func asUser(volume, script string) string {
	return workflow(volume, "{name: main, container: {"+
		busybox("set -e; cd /work; "+script, "securityContext: {runAsUser: 1000, runAsGroup: 2000}", "volumeMounts: [{name: work, mountPath: /work}]")+"}}")
}

const leaveClosedFiles = "umask 077; mkdir d; head -c 2000000 /dev/urandom >d/f; chmod 4700 d/f"

func assertNoneLeft(t *testing.T, pattern string) {
	t.Helper()
	if left, _ := filepath.Glob(pattern); len(left) > 0 {
		t.Errorf("files are left: %q", left)
	}
}

func TestADrainKeepsTheOwnersThatContainersSee(t *testing.T) {
	testenv.Slow(t)
	user, s, own := newOCIStranger(t), harness.NewShell(t), newPorts(t)
	server := s.Agent(own.flags("server", "-bootstrap-expect", "1", "-insecure")...)
	server.AwaitReady()
	flags := func(name string) []string {
		return []string{"-client", "-name", name, "-data-dir", name, "-driver", "oci", "-servers", own.rpc, "-label", "is=" + name}
	}
	s.Agent(flags("root")...)
	for name, ids := range map[string][2]int{"first": {700_000, 65536}, "second": {900_000, 65536}, "single": {}} {
		testenv.GiveSubordinateIDs(t, ids[0], ids[1])
		user.agent(s, flags(name)...)
	}
	harness.Until(t, "all nodes are ready", func() bool { return strings.Count(server.Run(0, "node", "list").Stdout, "ready") == 4 })
	server.Run(0, "image", "load", saveImage(t, s.Dir))
	server.Run(0, "apply", s.File("claim.yaml", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: work}}"))
	run := func(node, script string) harness.Result {
		name := server.Submit(asUser("nodeSelector: {is: "+node+"}, volumes: [{name: work, persistentVolumeClaim: {claimName: work}}]", script))
		server.Run(0, "wait", name)
		harness.Until(t, node+" counts the claim", func() bool {
			return harness.JSON[api.NodeDisk](server.Run(0, "operator", "api", "/v1/node/"+node+"/disk")).ClaimBytes > 2_000_000
		})
		return server.Run(0, "logs", name)
	}
	run("first", leaveClosedFiles+"; md5sum d/f >sum")
	from := "first"
	for _, hop := range []struct{ to, mode string }{{"second", "4700"}, {"root", "4700"}, {"first", "4700"}, {"single", "700"}} {
		server.Run(0, "node", "drain", from, "--to", hop.to, "--wait").Prints("are on " + hop.to)
		assertNoneLeft(t, filepath.Join(user.dir, from, "client/claims/*"))
		run(hop.to, "md5sum -c sum; stat -c '%n %u:%g %a' d d/f").Prints("d 1000:2000 700\n", "d/f 1000:2000 "+hop.mode+"\n")
		server.Run(0, "node", "drain", from, "--undo")
		from = hop.to
	}
	awaitNoImageInUse(t, server.Shell)
	server.Run(0, "image", "prune", "--all")
	assertNoSubordinateFiles(t, user.dir)
}

func assertNoSubordinateFiles(t *testing.T, dir string) {
	t.Helper()
	harness.Must(t, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if err == nil && info.Sys().(*syscall.Stat_t).Uid > testenv.OtherUser {
			return fmt.Errorf("%s is left, and belongs to a subordinate ID", path)
		}
		return nil
	}))
}

func TestNoFileOfASubordinateIDOutlastsARunOrAPrune(t *testing.T) {
	testenv.Slow(t)
	user := newOCIStranger(t)
	testenv.GiveSubordinateIDs(t, 700_000, 65536)
	s := harness.NewShell(t).With("HOME=" + user.dir)
	user.start(s, "image", "load", "--local", saveImage(t, user.dir)).Wait(0)
	file := filepath.Join(user.dir, "run.yaml")
	harness.Must(t, os.WriteFile(file, []byte(asUser("volumeClaimTemplates: [{metadata: {name: work}}]", leaveClosedFiles+"; echo written; exec sleep 600")), 0o644))

	// The agent is told to end before it can replace its supervisor, which leaves the files to the agent.
	for _, command := range [][]string{{"run", file}, {"agent", "-dev", "-http-addr", harness.ClosedAddress(t)}} {
		p := user.start(s, command...)
		if command[0] == "agent" {
			p.Await("is ready")
			s.With("WEIR_ADDR="+command[3]).Run(0, "submit", file)
		}
		harness.Until(t, "the task has written", func() bool {
			found, _ := filepath.Glob(user.dir + "/weir-*/client/claims/*/d/f")
			return len(found) > 0
		})
		p.Signal(syscall.SIGSTOP)
		killSupervisorIn(t, user.dir)
		p.Signal(syscall.SIGTERM)
		p.Signal(syscall.SIGCONT)
		harness.Until(t, "it has exited", p.Exited)
		assertNoneLeft(t, user.dir+"/weir-*")
	}
	user.start(s, "image", "prune", "--local", "--all").Wait(0)
	assertNoSubordinateFiles(t, user.dir)
}

package client_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestAFullKeepBudgetRefusesOnlyWhatWouldAddToIt(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const budget = 1 << 20
	n := newNode(t, "raw_exec")
	n.config.KeepBudget.Bytes = budget
	n.start()
	dir := filepath.Join(t.TempDir(), "work")
	run := func(namespace string, task *structs.Task) *structs.TaskEnd {
		return n.end(n.order(structs.Allocation{Namespace: namespace, Task: task}))
	}
	fill := func(claim string) *structs.Task {
		return mounting(shell("head -c %d /dev/urandom >%s/f; sync %[2]s/f", 3*budget, dir), structs.Volume{Claim: claim}, dir, "")
	}
	saving := func(id structs.AllocationID, when structs.Collection) *structs.Task {
		task, out := shell("echo saved >out"), held(id, "out", "out")
		out.Held.Kept, out.Collect = true, when
		task.Artifacts = []structs.ArtifactOutput{out}
		return task
	}
	equal(t, "the first claim", run("big", fill("1-0")).Error, "")
	n.awaitUsage("the claim counts", func(u *msg.DiskUsage) bool { return u.Claims > budget && u.KeepBudget == budget })

	for _, end := range []*structs.TaskEnd{run("big", fill("2-0")), run("big", saving(3, structs.CollectNever))} {
		contains(t, "a refusal", end.Error, "-keep-budget of 1Mi, and namespace big has 3")
		equal(t, "it may be placed again", end.NeverStarted, true)
	}
	equal(t, "the claims", entries(n, n.config.DataDir+"/claims"), "1-0")
	equal(t, "a key that goes with its workflow", run("big", saving(4, structs.CollectOnCompletion)).Error, "")
	equal(t, "another namespace", run("small", saving(5, structs.CollectNever)).Error, "")
	equal(t, "a task that keeps nothing", run("big", shell("true")).Error, "")

	// The sizes and their namespaces outlast the agent, and the claim's own tasks can still make room.
	must(t, n.client.Shutdown(t.Context()))
	n.start()
	contains(t, "after a restart", run("big", fill("7-0")).Error, "namespace big has 3")
	equal(t, "a claim in use", run("big", mounting(shell("rm %s/f", dir), structs.Volume{Claim: "1-0", IfMissing: "gone"}, dir, "")).Error, "")
	n.awaitUsage("the claim has shrunk", func(u *msg.DiskUsage) bool { return u.Claims < budget && u.Keyed > 0 })
	equal(t, "with room again", run("big", fill("9-0")).Error, "")
	n.awaitUsage("the new claim counts", func(u *msg.DiskUsage) bool { return u.Claims > budget })

	n.clean(structs.Cleanup{Claims: []string{"1-0", "9-0"}})
	for _, id := range []structs.AllocationID{4, 5} {
		n.clean(structs.Cleanup{Artifacts: []structs.ArtifactOrder{{Artifact: saving(id, 0).Artifacts[0].Artifact}}})
	}
	n.awaitUsage("nothing counts", func(u *msg.DiskUsage) bool { return u.Claims+u.Keyed == 0 })
}

func TestFoldersThatComeAndGoByHandAreNoticed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.KeepBudget.Bytes = 1
	found := filepath.Join(n.config.DataDir, "claims", "found")
	must(t, os.MkdirAll(found, 0o700))
	n.start().awaitUsage("the folder counts", func(u *msg.DiskUsage) bool { return u.Claims > 0 })
	must(t, os.Remove(found))
	contains(t, "the refusal", n.run(mounting(shell("true"), structs.Volume{Claim: "c"}, t.TempDir()+"/work", "")).Error, "-keep-budget")
	n.awaitUsage("a refusal has had all measured again", func(u *msg.DiskUsage) bool { return u.Claims == 0 })
}

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// handOver makes a folder on the node "maker", and checks it on the node "taker".
func handOver(dir, archive string) string {
	made, taken := filepath.Join(dir, "made"), filepath.Join(dir, "taken")
	return workflow("",
		`{name: main, steps: [[{name: make, template: make}], [{name: take, template: take,`+
			` arguments: {artifacts: [{name: data, from: "{{steps.make.outputs.artifacts.data}}"}]}}]]}`,
		script("make", fmt.Sprintf("mkdir -p %s/deep; cd %[1]s; head -c 6000000 /dev/urandom > deep/noise; cksum deep/noise > sum", made),
			"nodeSelector: {role: maker}", fmt.Sprintf("outputs: {artifacts: [{name: data, path: %s, archive: {%s: {}}}]}", made, archive)),
		script("take", fmt.Sprintf("cd %s; cksum deep/noise | cmp - sum && echo intact $(wc -c < deep/noise)", taken),
			"nodeSelector: {role: taker}", fmt.Sprintf("inputs: {artifacts: [{name: data, path: %s}]}", taken)),
	)
}

func (f fleet) joinAs(role string) { f.join(role, "-driver", "raw_exec", "-label", "role="+role) }

func TestAnArtifactMovesBetweenNodes(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.joinAs("maker")
	f.joinAs("taker")
	for _, archive := range []string{"tar", "zip", "none"} {
		name := f.Submit(handOver(t.TempDir(), archive))
		f.Run(0, "wait", name)
		f.Run(0, "logs", name).Prints("intact 6000000\n")
	}
}

func TestCpRefusesAFolderThatWasDamagedOnItsNode(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.joinAs("maker")
	f.joinAs("taker")
	name := f.Submit(handOver(t.TempDir(), "none"))
	f.Run(0, "wait", name)
	f.Run(0, "cp", name, "whole")
	if err := filepath.WalkDir(filepath.Join(f.Dir, "maker", "client", "artifacts"), func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); len(data) > 1<<20 {
			data[1<<20]++
			return os.WriteFile(path, data, 0o600)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	f.Run(1, "cp", name, "damaged").Says("checksum does not match")
}

func TestAnArtifactThatItsNodeHasLostIsAnError(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.joinAs("maker")
	name := f.Submit(handOver(t.TempDir(), "tar"))
	waiter := f.Start("wait", name)
	waiter.Await("no node has the label role=taker")
	if err := os.RemoveAll(filepath.Join(f.Dir, "maker", "client", "artifacts")); err != nil {
		t.Fatal(err)
	}
	f.joinAs("taker")
	waiter.Wait(1)
	f.Run(0, "get", name).Prints("⚠ take", `loading the artifact "data": node `, `no longer has the artifact "data"`)
}

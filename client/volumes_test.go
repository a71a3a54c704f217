package client_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// mounting gives a task the volume, as its only one, at path.
func mounting(task *structs.Task, volume structs.Volume, path, subPath string) *structs.Task {
	volume.Name = "v"
	task.Volumes, task.VolumeMounts = []structs.Volume{volume}, []structs.VolumeMount{{Volume: "v", Path: path, SubPath: subPath}}
	return task
}

func loading(task *structs.Task, path string, artifact structs.Artifact) *structs.Task {
	task.Inputs = append(task.Inputs, structs.ArtifactInput{Name: filepath.Base(path), Path: path, Parts: []structs.ArtifactPart{{Artifact: artifact}}})
	return task
}

func raw(data string) structs.Artifact {
	return structs.Artifact{Location: structs.Location{Raw: &spec.RawArtifact{Data: data}}}
}

func held(id structs.AllocationID, name, path string) structs.ArtifactOutput {
	return structs.ArtifactOutput{Path: path, Artifact: structs.Artifact{Name: name, Location: structs.Location{Held: &structs.Held{Node: "n1", Allocation: id, Name: name}}}}
}

func TestAMirroringContainerSeesTheInputs(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		path := filepath.Join(t.TempDir(), "in")
		first := initial("first", shell("cat %s", path))
		first.Mirrors = true
		id := n.place(with(loading(shell("cat %s", path), path, raw("given\n")), first))
		equal(t, "outcome", outcome(n.end(id)), "exit 0")
		equal(t, "log", strings.Join(n.lines(id), "|"), "[first] given|given")
	})
}

func TestContainersShareAnEmptyVolume(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		dir := filepath.Join(t.TempDir(), "work")
		first := mounting(shell("cat %[1]s/sub/in >%[1]s/sub/copy", dir), structs.Volume{}, dir, "")
		task := loading(mounting(shell("cat %s/copy", dir), structs.Volume{}, dir, "sub"), dir+"/in", raw("given"))
		equal(t, "result", n.succeed(with(task, initial("first", first))).Result, "given")

		reader := mounting(shell("cat %[1]s/in", dir), structs.Volume{}, dir, "")
		side := mounting(shell("exec sleep 1000"), structs.Volume{}, dir, "")
		equal(t, "beside a sidecar", n.succeed(with(loading(reader, dir+"/in", raw("too")), sidecar("side", side))).Result, "too")
		eventually(t, "the volumes are gone", func() bool {
			left, err := filepath.Glob(filepath.Join(n.config.DataDir, "tasks", "*.files"))
			return err == nil && len(left) == 0
		})
	})
}

func TestClaimLastsUntilItsCleanup(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		dir, claim := filepath.Join(t.TempDir(), "work"), structs.Volume{Claim: "c"}
		outside := t.TempDir()
		n.succeed(mounting(shell("cd %s; echo kept >f; ln -s %[2]s out; ln -s %[2]s dest", dir, outside), claim, dir, ""))
		used := structs.Volume{Claim: "c", IfMissing: "its folder is gone"}
		equal(t, "a later task", n.succeed(mounting(shell("cat %s/f", dir), used, dir, "")).Result, "kept")

		contains(t, "a subPath through a link", n.run(mounting(shell("true"), claim, dir, "out/x")).Error, "leads out of its volume")
		contains(t, "an input through a link", n.run(loading(mounting(shell("true"), claim, dir, ""), dir+"/out/x", raw("x"))).Error, "leads out of its volume")
		equal(t, "an input at a link", n.succeed(loading(mounting(shell("cat %s/dest", dir), claim, dir, ""), dir+"/dest", raw("x"))).Result, "x")
		written, err := os.ReadDir(outside)
		must(t, err)
		equal(t, "files outside", len(written), 0)
		contains(t, "a bad name", n.run(mounting(shell("true"), structs.Volume{Claim: "../logs"}, dir, "")).Error, "not a plain file name")

		n.clean(structs.Cleanup{Claims: []string{"c"}})
		contains(t, "a used claim", n.run(mounting(shell("true"), used, dir, "")).Error, "its folder is gone")
		equal(t, "its folder was made", exists(filepath.Join(n.config.DataDir, "claims", "c")), false)
		equal(t, "after the clean-up", n.succeed(mounting(shell("ls %s/", dir), claim, dir, "")).Result, "")
	})
}

func TestHostPathsAndPrivilegeNeedConsent(t *testing.T) {
	t.Parallel()
	n := newNode(t, "raw_exec")
	allowed, other, dir := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "host")
	n.config.AllowHostPaths = []string{allowed}
	n.start()
	must(t, os.Symlink(other, allowed+"/link"))

	n.succeed(mounting(shell("touch %s/f", dir), structs.Volume{HostPath: allowed + "/new", HostPathType: "DirectoryOrCreate"}, dir, ""))
	equal(t, "the file is on the host", exists(allowed+"/new/f"), true)
	for _, path := range []string{other, allowed + "/link/x", allowed + "/..", allowed + "x"} {
		contains(t, path, n.run(mounting(shell("true"), structs.Volume{HostPath: path}, dir, "")).Error, "-allow-host-path")
	}
	contains(t, "another type", n.run(mounting(shell("true"), structs.Volume{HostPath: allowed, HostPathType: "File"}, dir, "")).Error, "not of the type File")

	for _, context := range []spec.SecurityContext{
		{Privileged: new(true)}, {Capabilities: &spec.Capabilities{Add: []string{"SYS_ADMIN"}}},
		{Identity: spec.Identity{SeccompProfile: &spec.SecurityProfile{Type: "Unconfined"}}},
	} {
		side := shell("true")
		side.Security = &structs.Security{SecurityContext: context}
		contains(t, "privilege", n.run(with(shell("true"), sidecar("side", side))).Error, "-allow-privileged")
	}
}

func TestArtifactsPassBetweenTasks(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		dir := t.TempDir()
		const id = 1000
		producer := loading(shell("mkdir -p %[1]s/out; cat %[1]s/seed >%[1]s/out/f; echo printed; exit 1", dir), dir+"/seed", raw("data"))
		producer.Artifacts = []structs.ArtifactOutput{held(id, "folder", dir+"/out"), held(id, "none", dir+"/none")}
		producer.Artifacts[0].Credentials = structs.Credentials{"s/k": "hunter2"}
		producer.Log = new(held(id, "main-logs", ""))
		producer.Log.Packing, producer.Log.Held.Kept = structs.PackingNone, true
		end := n.end(n.order(structs.Allocation{ID: id, Task: producer}))
		equal(t, "outcome", outcome(end), "exit 1")
		var saved []string
		for _, artifact := range end.Artifacts {
			saved = append(saved, fmt.Sprintf("%s %t %s", artifact.Name, artifact.Missing, artifact.Problem))
		}
		equal(t, "saved", strings.Join(saved, "|"), "folder false |none true |main-logs false ")
		n.expectNotInJournal("hunter2")

		folder, log := end.Artifacts[0].Artifact, end.Artifacts[2].Artifact
		consumer := loading(shell("echo more >>%[1]s/in/f; cat %[1]s/in/f", dir), dir+"/in", folder)
		consumer.Artifacts = []structs.ArtifactOutput{held(id+1, "inner", dir+"/in/f")}
		end = n.end(n.order(structs.Allocation{ID: id + 1, Task: consumer}))
		equal(t, "the folder", end.Result, "datamore")
		read := func(artifact structs.Artifact) *structs.TaskEnd {
			return n.run(loading(shell("cat %s/x", dir), dir+"/x", artifact))
		}
		equal(t, "a file saved from an input", read(end.Artifacts[0].Artifact).Result, "datamore")

		n.clean(structs.Cleanup{Allocations: []structs.AllocationID{id}})
		contains(t, "after the clean-up", read(folder).Error, `artifact "x"`)
		equal(t, "the log, which is kept", read(log).Result, "printed")
		n.clean(structs.Cleanup{Artifacts: []structs.ArtifactOrder{{Artifact: log}}})
		contains(t, "after its deletion", read(log).Error, `artifact "x"`)
	})
}

func TestStopInterruptsLoading(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	id := n.place(loading(shell("true"), t.TempDir()+"/slow", structs.Artifact{Location: structs.Location{HTTP: &spec.HTTPArtifact{URL: server.URL}}}))
	waiting := n.liveReport(id, "it says what it loads", func(report structs.AllocationReport) bool { return report.Message == "loading the artifact slow" })
	equal(t, "started", waiting.StartedAt, 0)
	n.stop(id)
	equal(t, "outcome", outcome(n.end(id)), "no exit code")
}

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// filesOf lists the logs, artifacts, claims and lists of moves in a node's data folder.
func (f fleet) filesOf(node string) (found []string) {
	for _, pattern := range []string{"logs/*", "artifacts/*/*", "claims/*", "moves/*"} {
		matches, _ := filepath.Glob(filepath.Join(f.Dir, node, "client", pattern))
		found = append(found, matches...)
	}
	return found
}

// pausedWorkflow writes a log, an artifact and a claim, waits to be resumed, and then prints the artifact and the claim's file.
func (f fleet) pausedWorkflow(t *testing.T) string {
	mount := `volumeMounts: [{name: work, mountPath: ` + f.Dir + `/work}]`
	name := f.Submit(workflow("volumeClaimTemplates: [{metadata: {name: work}}]",
		`{name: main, steps: [[{name: save, template: save}], [{name: pause, template: pause}],`+
			` [{name: load, template: load, arguments: {artifacts: [{name: in, from: "{{steps.save.outputs.artifacts.out}}"}]}}]]}`,
		`{name: save, container: {command: [sh, -c, "echo the evidence; echo figures > $DIR/out; echo notes > $DIR/work/f"], `+mount+`},`+
			` outputs: {artifacts: [{name: out, path: `+f.Dir+`/out}]}}`,
		`{name: pause, suspend: {}}`,
		`{name: load, inputs: {artifacts: [{name: in, path: `+f.Dir+`/in}]}, container: {command: [sh, -c, "cat $DIR/in $DIR/work/f"], `+mount+`}}`))
	f.AwaitSteps(name, 1, func(s api.Step) bool { return s.Template == "pause" && s.Phase == "Running" })
	harness.Must(t, os.RemoveAll(filepath.Join(f.Dir, "out")))
	return name
}

func TestARetiredNodesFilesStayInUse(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	old := f.join("old", "-driver", "raw_exec")
	name := f.pausedWorkflow(t)
	f.Run(0, "node", "drain", "old", "--wait").Prints("is drained", "stay on it, since no other node").Says("volume claim work is on old")
	f.Run(0, "node", "drain", "old", "--no-move").Prints("stay on it")
	f.join("new", "-driver", "raw_exec")
	f.Run(0, "claim", "list").Prints("work", name, "old", "ready (draining)")

	f.Run(2, "node", "drain", "old", "--to", "new", "--no-move").Says("does not go with")
	f.Run(0, "node", "drain", "old", "--to", "new", "--wait").Prints("is drained", "are on new")
	f.Run(0, "node", "status", "old").Prints("drained", "are on new")
	if left := f.filesOf("old"); len(left) > 0 {
		t.Errorf("the drained node still has %q", left)
	}
	old.Stop()
	f.Run(0, "node", "purge", "old")
	f.Run(0, "claim", "list", "--locations", "-o", "json").Prints(`"node": "new"`)
	f.Run(0, "cp", name, filepath.Join(f.Dir, "copy")).Prints("out.tgz")
	var nodes []api.Node
	harness.Must(t, json.Unmarshal([]byte(f.Run(0, "node", "list", "-o", "json").Stdout), &nodes))
	f.Run(0, "get", name, "-o", "json").Prints(`"nodeID": "` + nodes[slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == "new" })].ID)
	f.Run(0, "resume", name)
	f.Run(0, "wait", name)
	f.Run(0, "logs", name).Prints("the evidence", "figures", "notes")
	f.Run(0, "operator", "check")
	f.Run(0, "delete", name)
	harness.Until(t, "the new holder has removed the workflow's files", func() bool { return len(f.filesOf("new")) == 0 })
}

func TestAMoveOutlastsCrashesAndADeletion(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	old := f.join("old", "-driver", "raw_exec")
	kept, deleted := f.pausedWorkflow(t), f.pausedWorkflow(t)
	receiver := f.join("new", "-driver", "raw_exec")
	// The frozen sender holds the move in its copy.
	old.Process.Signal(syscall.SIGSTOP)
	drain := f.Start("node", "drain", "old", "--wait")
	drain.Await("are being copied to new")
	f.Run(0, "resume", kept)
	f.Run(0, "why", kept).Prints("waits for its volume claim work to move from old, which is drained, to new")
	f.Run(0, "delete", deleted)
	old.Process.Kill()
	receiver.Process.Kill()
	f.Process.Kill()
	for _, agent := range []*harness.Agent{f.Agent, receiver, old} {
		agent.Restart()
	}
	drain.Wait(0).Prints("are on new")
	f.Run(0, "wait", kept)
	f.Run(0, "logs", kept).Prints("the evidence", "figures", "notes")
	f.Run(0, "operator", "check")
	f.Run(0, "delete", kept)
	harness.Until(t, "no node has files", func() bool { return len(f.filesOf("old"))+len(f.filesOf("new")) == 0 })
}

func TestARestoreFromBeforeADrainGivesNoTaskAnEmptyClaim(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("old", "-driver", "raw_exec")
	name, backup := f.pausedWorkflow(t), filepath.Join(f.Dir, "backup")
	f.join("new", "-driver", "raw_exec")
	f.Run(0, "operator", "snapshot", "save", backup)
	f.Run(0, "node", "drain", "old", "--wait").Prints("are on new")
	f.Run(0, "operator", "snapshot", "restore", backup)
	f.Run(0, "operator", "scheduler", "resume")
	f.Run(0, "resume", name)
	f.Run(1, "wait", name)
	f.Run(0, "get", name, "-o", "json").Prints("the volume claim work has been used", "is gone from the node old")

	harness.Until(t, "both nodes are back", func() bool { return strings.Count(f.Run(0, "node", "list").Stdout, "ready") == 2 })
	f.Run(0, "node", "drain", "new", "--to", "old", "--wait").Prints("are on old")
	f.Run(0, "retry", name)
	f.Run(0, "wait", name)
	f.Run(0, "logs", name).Prints("the evidence", "figures", "notes")
	f.Run(0, "operator", "check")
}

func TestADrainLooksForRoomAndSaysWhenThereIsNone(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	// Each node gets a log of a little over half its budget.
	fill := func(node string) {
		f.join(node, "-driver", "raw_exec", "-disk-budget", "1Mi", "-label", "is="+node)
		f.Run(0, "wait", f.Submit(workflow("nodeSelector: {is: "+node+"}", `{name: main, container: {command: [sh, -c, "head -c 450000 /dev/urandom | base64"]}}`)))
		harness.Until(t, "the log counts", func() bool {
			var disk api.NodeDisk
			harness.Must(t, json.Unmarshal([]byte(f.Run(0, "operator", "api", "/v1/node/"+node+"/disk").Stdout), &disk))
			return disk.Logs.Bytes > 0
		})
	}
	fill("old")
	fill("full")
	f.join("empty", "-driver", "raw_exec", "-disk-budget", "1Mi", "-taint", "unlike=old:NoSchedule")
	f.Run(0, "node", "drain", "old", "--wait").Prints("are on empty").Lacks("give way")
	f.Run(0, "node", "drain", "full").Prints("older files on empty will give way")
	f.Run(0, "node", "drain", "full", "--wait").Prints("are on empty; older files on empty will give way")
}

func TestATokenListsOnlyItsNamespacesClaims(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Shell = a.With("WEIR_TOKEN=" + strings.TrimSpace(a.Run(0, "acl", "bootstrap").Stdout))
	team := a.With("WEIR_TOKEN=" + strings.TrimSpace(a.Run(0, "acl", "create", "team", "--read", "ours").Stdout))
	for _, namespace := range []string{"ours", "theirs"} {
		a.Run(0, "apply", "-n", namespace, a.File("claim.yaml", "kind: PersistentVolumeClaim\nmetadata: {name: cache}\nspec: {}\n"))
		a.Run(1, "submit", "--wait", "-n", namespace, a.File("w.yaml", workflow("volumeClaimTemplates: [{metadata: {name: work}}]",
			`{name: main, container: {command: ["false"], volumeMounts: [{name: work, mountPath: `+a.Dir+`/work}]}}`)))
	}
	a.Run(0, "claim", "list", "-A").Prints("ours", "cache", "not mounted yet", "theirs", "ours", "work", "ready", "theirs")
	team.Run(0, "claim", "list", "-A").Prints("cache", "work").Lacks("theirs")
	team.Run(1, "claim", "list", "-n", "theirs").Says("lacks read rights")
	team.Run(0, "claim", "list", "-n", "ours", "-o", "name").Is("cache\n")
}

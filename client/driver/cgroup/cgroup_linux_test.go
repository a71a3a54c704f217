package cgroup

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

// fakeTree stands in for the kernel's, which enforces what is written. `make vm` tests version 2 against a kernel.
func fakeTree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func expect(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func limit(t *testing.T, root string) *Group {
	return Find(root).Make(structs.Resources{"cpu": 250, "memory": 32 << 20}, func(resource string, why error) { t.Error(resource, why) })
}

const unifiedMount = "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"

func TestVersion2(t *testing.T) {
	root := fakeTree(t, map[string]string{
		"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": unifiedMount, "cg/cgroup.controllers": "cpu io memory\n",
	})
	g := limit(t, root)
	dir := filepath.Join(root, "cg", g.name)
	expect(t, dir, map[string]string{
		"../cgroup.subtree_control": "+cpu +memory", "cpu.max": "25000 100000", "memory.max": "33554432", "memory.swap.max": "0",
	})
	if got := g.Folders(); !maps.Equal(got, map[string]string{"": dir}) {
		t.Errorf("the folders: %v", got)
	}
	entry, err := g.Open()
	if err != nil || entry.Unified.Name() != dir {
		t.Fatalf("the entry: %+v, %v", entry, err)
	}
	entry.Close()
	for events, want := range map[string]bool{"oom 1\noom_kill 0\n": false, "oom 1\noom_kill 2\n": true} {
		if err := write(dir, "memory.events", events); err != nil || g.OOMKilled() != want {
			t.Errorf("after %q: want %v; %v", events, want, err)
		}
	}
}

func TestVersion2UsesTheServicesDelegatedGroup(t *testing.T) {
	root := fakeTree(t, map[string]string{
		"proc/self/cgroup": "0::/weir.service/agent\n", "proc/self/mountinfo": unifiedMount, "cg/weir.service/cgroup.controllers": "cpu memory\n",
		"cg/weir.service/weir-tasks/cgroup.controllers": "cpu memory\n",
	})
	if err := unix.Setxattr(root+"/cg/weir.service", "user.delegate", []byte("1"), 0); err != nil {
		testenv.Lacks(t, "extended attributes", err)
	}
	expect(t, root+"/cg/weir.service", map[string]string{
		"cgroup.subtree_control": "+cpu +memory", "weir-tasks/" + limit(t, root).name + "/memory.max": "33554432",
	})
}

func TestVersion2LeavesTheServicesGroupAloneInWeirsSlice(t *testing.T) {
	root := fakeTree(t, map[string]string{
		"proc/self/cgroup": "0::/weir.slice/weir.service\n", "proc/self/mountinfo": unifiedMount,
		"cg/weir.slice/cgroup.controllers": "cpu memory\n", "cg/weir.slice/cgroup.subtree_control": "cpu memory\n",
		"cg/weir.slice/weir.service/cgroup.controllers": "cpu memory\n", "cg/weir.slice/weir-tasks/cgroup.controllers": "cpu memory\n",
	})
	g := Find(root).Make(structs.Resources{"cpu": 250}, func(resource string, why error) { t.Error(resource, why) })
	expect(t, root+"/cg/weir.slice", map[string]string{
		"cgroup.subtree_control": "cpu memory\n", "weir.service/cgroup.subtree_control": "",
		"weir-tasks/cgroup.subtree_control": "+cpu +memory", "weir-tasks/" + g.name + "/cpu.max": "25000 100000",
	})
	if err := write(g.Folders()[""], "memory.events", "oom_kill 1\n"); err != nil || !g.OOMKilled() {
		t.Errorf("the OOM kill of a task with only a CPU limit is not seen: %v", err)
	}
}

func TestALoginsGroupWithALimitIsNotLeft(t *testing.T) {
	const own = "/user.slice/run-1.scope"
	for file, value := range map[string]string{"memory.max": "1000\n", "memory.high": "1000\n", "cpu.max": "1000 100000\n"} {
		root := fakeTree(t, map[string]string{
			"proc/self/cgroup": "0::" + own, "proc/self/mountinfo": unifiedMount, "cg" + own + "/cgroup.controllers": "memory\n", "cg" + own + "/" + file: value,
		})
		var missed error
		Find(root).Make(structs.Resources{"cpu": 250}, func(_ string, why error) { missed = why })
		if !strings.Contains(fmt.Sprint(missed), "would escape its "+file) {
			t.Errorf("%s: %v", file, missed)
		}
	}
}

func TestVersion1InAContainer(t *testing.T) {
	root := fakeTree(t, map[string]string{
		"proc/self/cgroup": "4:memory:/box/agent\n1:cpu,cpuacct:/box\n0::/\n", "memory/agent/tasks": "", "cpu/tasks": "",
		"proc/self/mountinfo": unifiedMount + "31 23 0:27 /box /cpu rw - cgroup cgroup rw,cpu,cpuacct\n32 23 0:28 /box /memory rw - cgroup cgroup rw,memory\n",
	})
	g := limit(t, root)
	name := g.name
	if got := g.Folders(); !maps.Equal(got, map[string]string{"cpu": root + "/cpu/" + name, "memory": root + "/memory/agent/" + name}) {
		t.Errorf("the folders: %v", got)
	}
	expect(t, root, map[string]string{"cpu/" + name + "/cpu.cfs_quota_us": "25000", "memory/agent/" + name + "/memory.limit_in_bytes": "33554432"})
}

func TestOnlyLimitsThatAreAskedForAreMissed(t *testing.T) {
	var missed []string
	Find(t.TempDir()).Make(structs.Resources{"memory": 1, "gpu": 1}, func(resource string, _ error) { missed = append(missed, resource) })
	if fmt.Sprint(missed) != "[memory]" {
		t.Errorf("missed %v", missed)
	}
}

func TestSweepTakesOnlyTheGroupsOfTheDead(t *testing.T) {
	const beyondAnyPID = 1<<22 + 1
	dir := t.TempDir()
	stays := map[string]bool{fmt.Sprint(prefix, beyondAnyPID, "-A"): false, fmt.Sprint(prefix, os.Getpid(), "-A"): true, fmt.Sprint(beyondAnyPID): true}
	for name := range stays {
		if err := os.Mkdir(filepath.Join(dir, name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	Parents{"cpu": {dir: dir}}.Sweep()
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: %v; want it to stay: %v", name, err, want)
		}
	}
}

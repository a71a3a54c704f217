package machine

import (
	"maps"
	"testing"
	"testing/fstest"

	"github.com/weirflow/weir/structs"
)

func TestCgroupsLowerTheCapacity(t *testing.T) {
	for name, c := range map[string]struct {
		groups      string
		files       map[string]string
		cpu, memory int64
	}{
		"none": {"", nil, 4000, 8000},
		"version 2, the lowest on the way up": {"0::/a/b\n", map[string]string{
			"a/b/memory.max": "max\n", "a/memory.max": "500\n", "memory.max": "700\n", "a/b/cpu.max": "150000 100000\n", "a/cpu.max": "max 100000\n",
		}, 1500, 500},
		"version 1, in a container that sees only its own": {"4:memory:/host/x\n2:cpu,cpuacct:/host/x\n0::/\n", map[string]string{
			"memory/memory.limit_in_bytes": "600\n", "cpu/cpu.cfs_quota_us": "25000\n", "cpu/cpu.cfs_period_us": "100000\n",
		}, 250, 600},
		"version 1, unlimited": {"4:memory:/\n2:cpu:/\n", map[string]string{
			"memory/memory.limit_in_bytes": "9223372036854771712\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n",
		}, 4000, 8000},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		got := structs.Resources{"cpu": 4000, "memory": 8000}
		confineToCgroups(root, got)
		if want := (structs.Resources{"cpu": c.cpu, "memory": c.memory}); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

package machine

import (
	"testing"
	"testing/fstest"
)

func TestMemoryIsThatOfWhateverHasLeastToSpare(t *testing.T) {
	for name, c := range map[string]struct {
		groups string
		files  map[string]string
		want   Memory
	}{
		"no cgroup": {"", nil, Memory{Available: 6 << 30, Reserve: mostReserve, Kills: 9}},
		"version 2, full of page cache": {"0::/a/b\n", map[string]string{
			"a/b/memory.max": "max\n", "a/b/memory.events": "oom 5\noom_kill 2\n", "a/memory.events": "oom_kill 7\n",
			"a/memory.max": "1000\n", "a/memory.current": "1000\n", "a/memory.stat": "anon 100\ninactive_file 500\nactive_file 300\nslab_reclaimable 50\n",
		}, Memory{Available: 850, Reserve: 100, OfCgroup: true, Kills: 2}},
		"version 2, throttled": {"0::/a\n", map[string]string{
			"a/memory.max": "max\n", "a/memory.high": "1000\n", "a/memory.current": "1010\n", "a/memory.stat": "anon 510\nfile 500\nshmem 500\nactive_file 0\n",
		}, Memory{Available: -10, Reserve: 100, OfCgroup: true, Kills: 9}},
		"version 1": {"4:memory:/a\n0::/\n", map[string]string{
			"memory/a/memory.limit_in_bytes": "1000\n", "memory/a/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n",
			"memory/a/memory.stat": "active_anon 1\ntotal_cache 700\ntotal_inactive_anon 200\ntotal_active_anon 50\ntotal_unevictable 10\n",
		}, Memory{Available: 740, Reserve: 100, OfCgroup: true, Kills: 3}},
		"a cgroup with more to spare than the machine": {"0::/a\n", map[string]string{
			"a/memory.max": "7516192768\n", "a/memory.current": "0\n",
		}, Memory{Available: 6 << 30, Reserve: mostReserve, Kills: 9}},
	} {
		root := fstest.MapFS{
			"proc/self/cgroup": {Data: []byte(c.groups)},
			"proc/meminfo":     {Data: []byte("MemTotal:        8388608 kB\nMemFree:            1024 kB\nMemAvailable:    6291456 kB\n")},
			"proc/vmstat":      {Data: []byte("pgfault 1\noom_kill 9\n")},
		}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readMemory(root); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	if got := readMemory(fstest.MapFS{}); got.Spare() < 1<<60 {
		t.Errorf("a system that tells nothing has %+v", got)
	}
}

func BenchmarkReadMemory(b *testing.B) {
	for b.Loop() {
		ReadMemory()
	}
}

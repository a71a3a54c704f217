package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/weirflow/weir/bench/lab"
)

// nomadConfig is a durable server and its client in one process, which talk to nothing else. Only the fingerprints of
// the machine itself are allowed, since the others call clouds' metadata addresses, Consul and Vault.
// The client offers room for every task at once, and collects none of them during a run.
const nomadConfig = `
data_dir             = %q
bind_addr            = "127.0.0.1"
log_level            = "warn"
disable_update_check = true
leave_on_terminate   = true
ports {
  http = %[2]s
  rpc  = %[3]s
  serf = %[4]s
}
advertise {
  http = "127.0.0.1:%[2]s"
  rpc  = "127.0.0.1:%[3]s"
  serf = "127.0.0.1:%[4]s"
}
limits {
  http_max_conns_per_client = 0
}
consul {
  address          = %[5]q
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
server {
  enabled          = true
  bootstrap_expect = 1
}
client {
  enabled           = true
  servers           = ["127.0.0.1:%[3]s"]
  network_interface = %[6]q
  cpu_total_compute = 100000
  memory_total_mb   = 100000
  gc_max_allocs     = 10000
  gc_disk_usage_threshold = 100
  options = {
    "fingerprint.allowlist" = "arch,cgroup,cpu,host,memory,network,nomad,signal,storage"
    "fingerprint.denylist"  = "env_aws,env_azure,env_digitalocean,env_gce,consul,vault"
    "driver.allowlist"      = "raw_exec"
  }
  drain_on_shutdown {
    deadline = "20s"
    force    = true
  }
}
plugin "raw_exec" {
  config {
    enabled = true
  }
}
`

const nomadJob = `{"Job": {"ID": %q, "Type": "batch", "TaskGroups": [{"Name": "g", "Count": %d,
	"EphemeralDisk": {"SizeMB": 10}, "RestartPolicy": {"Attempts": 0, "Mode": "fail"}, "ReschedulePolicy": {"Attempts": 0},
	"Tasks": [{"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"},
		"Resources": {"CPU": 10, "MemoryMB": 32}, "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1}}]}]}}`

type nomadAgent struct{ httpClient }

// startNomad starts an agent, waits until its node is ready, and warms it up with one task.
func startNomad(l *lab.Lab) nomadAgent {
	dir, address, loopback := l.Dir(), lab.FreeAddress(), "lo0"
	config := filepath.Join(dir, "agent.hcl")
	command := []string{"nomad", "agent", "-config", config}
	if runtime.GOOS == "linux" {
		loopback = "lo"
		if os.Geteuid() == 0 {
			// As root, Nomad mounts folders for each task. In a mount namespace of its own, the mounts disappear when it exits.
			command = append([]string{"unshare", "--mount"}, command...)
			removeNewCgroups(l)
		}
	}
	text := fmt.Appendf(nil, nomadConfig, filepath.Join(dir, "data"), port(address), port(lab.FreeAddress()), port(lab.FreeAddress()), lab.FreeAddress(), loopback)
	lab.Check(os.WriteFile(config, text, 0o600))
	n := nomadAgent{newHTTPClient(l, address)}
	l.AwaitReady(l.Start(command[0], command[1:]...), func() bool {
		nodes, _, err := n.try(http.MethodGet, "/v1/nodes", "")
		return err == nil && bytes.Contains(nodes, []byte(`"Status":"ready"`))
	})
	n.run("warm-up", 1)
	return n
}

// removeNewCgroups arranges to remove the empty cgroups that Nomad leaves, at the end of the scope, unless there were some before.
func removeNewCgroups(l *lab.Lab) {
	find := func() (folders []string) {
		// The patterns cover cgroups v1 and v2, and list children before their parents.
		for _, pattern := range []string{"*/nomad/*", "*/nomad", "nomad.slice/*", "nomad.slice"} {
			folders = append(folders, lab.Must(filepath.Glob("/sys/fs/cgroup/"+pattern))...)
		}
		return folders
	}
	if len(find()) == 0 {
		l.Cleanup(func() {
			for _, folder := range find() {
				_ = syscall.Rmdir(folder) // This fails harmlessly on files, and on cgroups that are in use.
			}
		})
	}
}

// run submits a batch job of some tasks, and follows it with a blocking query until all have succeeded.
func (n nomadAgent) run(job string, tasks int) {
	n.do(http.MethodPut, "/v1/jobs", fmt.Sprintf(nomadJob, job, tasks))
	for index := "0"; ; {
		reply, header := n.do(http.MethodGet, "/v1/job/"+job+"/summary?index="+index, "")
		var status struct {
			Summary map[string]struct{ Complete, Failed, Lost int }
		}
		lab.Check(json.Unmarshal(reply, &status))
		if group := status.Summary["g"]; group.Failed+group.Lost > 0 {
			lab.Failf("tasks of Nomad's job %s have failed: %s", job, reply)
		} else if group.Complete == tasks {
			return
		}
		index = header.Get("X-Nomad-Index")
	}
}

// nomadTasks submits a job for each stage once the one before has ended, since Nomad has no dependencies between jobs.
func nomadTasks(l *lab.Lab) {
	if !installed("nomad", "Nomad's workloads") {
		return
	}
	// Nomad may take half a minute to register its node, so one agent serves every round.
	n := startNomad(l)
	peer{name: "Nomad", chain: 10, fanOut: 100, many: 64, run: func(size load) float64 {
		return lab.Timed(func() {
			lab.Parallel(submitters, size.workflows, func(int) {
				for range size.stages {
					n.run(rand.Text(), size.width)
				}
			})
		})
	}}.compare(l)
}

// variable returns a Nomad variable, which is Nomad's nearest thing to a ConfigMap.
func (n nomadAgent) variable() watchedObject {
	const path = "/v1/var/bench"
	return watchedObject{n.httpClient, path, "X-Nomad-Index", func(value string) {
		n.do(http.MethodPut, path, fmt.Sprintf(`{"Items": {"key": %q}}`, value))
	}}
}

// wakeAgainstNomad compares how fast a write wakes blocking queries in Weir and in Nomad.
func wakeAgainstNomad(l *lab.Lab) {
	if !installed("nomad", "Nomad's blocking queries") {
		return
	}
	ours, theirs := watchedConfigMap(l), startNomad(l).variable()
	for _, group := range watcherGroups(l) {
		times := l.Alternate(func() float64 { return ours.wakeSeconds(group.size) }, func() float64 { return theirs.wakeSeconds(group.size) })
		l.Report(lab.Figure{
			What: group.what + ", against Nomad", Value: times.Ratio, Unit: "× Nomad's time", AtMost: new(1.0),
			Detail: fmt.Sprintf("%s; Nomad %s", lab.Millis(times.A), lab.Millis(times.B)),
		})
	}
}

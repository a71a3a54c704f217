package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/e2e/vm"
	"github.com/weirflow/weir/internal/testenv"
)

var (
	debianRelease = flag.String("debian", "", "follow the cluster page in a virtual machine with this `release` of Debian, such as bookworm")
	debianCache   = flag.String("debian-cache", "", "keep the installed releases in this `folder`, and not in bin/vm")
)

// One machine stands for all of the page's. It has the only server, and is each of the clients in turn.
func TestTheClusterPageOnDebian(t *testing.T) {
	testenv.OnRequest(t, *debianRelease != "", "`make vm`")
	d := bootDebian(t)
	t.Log(d.Run(t, "uname -r; systemctl --version | head -1; test -e /sys/fs/cgroup/cgroup.controllers"))
	d.followClusterPage(t)

	t.Run("as the page's user", func(t *testing.T) {
		d.checkLimits(t, agentRestarts...)
		d.checkUsers(t)
		d.checkNetwork(t)
	})
	t.Run("a limit on the slice is the node's memory", func(t *testing.T) {
		d.Run(t, "systemctl set-property --runtime weir.slice MemoryMax=1G; systemctl restart weir")
		d.until(t, `weir node status c1 -o json | grep -Eq '"memory": *"?(1073741824|1Gi)'`)
	})
	t.Run("as root", func(t *testing.T) {
		d.becomeClient(t, "c2", unitWithout(d.unit, "User|ExecStartPre"))
		d.checkLimits(t, restartUnit)
		d.checkUsers(t)
		d.checkNetwork(t)
	})
	t.Run("from the first release's unit", func(t *testing.T) {
		const firstGroup = "/sys/fs/cgroup/system.slice/weir.service"
		delegating := strings.NewReplacer("[Service]\n", "[Service]\nDelegate=yes\nDelegateSubgroup=agent\n").Replace
		d.becomeClient(t, "c3", delegating(unitWithout(d.unit, "Slice|Delegate|ExecStartPre")))
		if d.Run(t, "systemctl show -P DelegateSubgroup weir") != "" {
			d.checkLimits(t, restartUnit)
		} else {
			wantAllIn(t, d.finish(t, d.submit(t, d.task("", `{memory: 32Mi}`, "true"))), "Succeeded", "limit is not applied", "docs/operate/cluster.md")
		}
		waiting := d.submit(t, d.task("", "{}", "trap 'exit 0' WINCH; echo begun; while :; do sleep 1; done"))
		d.until(t, "weir logs "+waiting+" | grep begun")
		d.replaceAgent(t, restartUnit)
		d.Write(t, "/etc/systemd/system/weir.service", delegating(d.unit))
		d.replaceAgent(t, "systemctl daemon-reload; "+upgradeBinary)
		d.release(t, firstGroup)
		wantAllIn(t, d.finish(t, waiting), "Succeeded")
		// systemd moves a service to its new slice only once all its processes have ended.
		d.Run(t, "systemctl stop weir")
		d.until(t, "test ! -e "+firstGroup)
		d.replaceAgent(t, "systemctl start weir")
		d.checkLimits(t, restartUnit)
	})
	t.Run("in a login", func(t *testing.T) {
		d.Run(t, "systemctl stop weir server; useradd -m alice")
		for _, user := range []string{"alice", "root"} {
			d.Run(t, "su - "+user+" -c 'weir image load --local "+vm.Files+"/image.tar'")
			for _, image := range driverImages {
				d.Write(t, "/tmp/hog.yaml", workflow("", limitedTemplate(image, `{memory: 32Mi, cpu: 900m}`, hogScript)))
				wantAllIn(t, d.Run(t, "! su - "+user+" -c 'cat /proc/self/cgroup; weir run /tmp/hog.yaml'"), "/session-", "OOMKilled")
			}
		}
		d.until(t, `test -z "`+ownScopes+`"`)
		d.checkEndsOfARun(t)
	})
	// Only AppArmor 4, which Debian has from release 13 on, knows the rule for user namespaces.
	if d.Run(t, "ls /etc/apparmor.d/abi | grep -x 4.0 || true") != "" {
		t.Run("the AppArmor profile parses", func(t *testing.T) {
			d.Run(t, "weir apparmor > profile; apparmor_parser --skip-kernel-load --skip-cache profile")
		})
	}
}

const (
	restartUnit = "systemctl restart weir"
	ownScopes   = "$(find /sys/fs/cgroup -name 'weir-*.scope')"
	// upgradeBinary installs the binary as a new file, for which the agent starts a new supervisor.
	upgradeBinary = "install weir /usr/local/bin/weir.new; mv /usr/local/bin/weir.new /usr/local/bin/weir; " + restartUnit
	hogScript     = "exec dd if=/dev/zero of=/dev/null bs=64M count=1"
	// holderScript takes 20 MiB and spins. Once it is released it takes 20 more, which exceeds a limit of 32 only if the first are still counted.
	holderScript = `trap 'released=1' WINCH
dd if=/dev/zero bs=20M count=1 | { head -c 1 >/dev/null; echo holding; sleep 9999; } &
until [ $released ]; do :; done; dd if=/dev/zero of=/dev/null bs=20M count=1; exit 1`
)

// agentRestarts are the ways in which an agent is replaced while its tasks run.
var agentRestarts = []string{
	restartUnit,
	"kill -9 $(systemctl show -P MainPID weir)",
	"systemctl stop weir; systemctl daemon-reload; systemctl start weir",
	upgradeBinary,
}

// debian is the machine. unit is the page's weir.service, and node is the name of the client that now runs.
type debian struct {
	*vm.Machine
	unit, node string
}

// driverImages has an image for each driver. The empty one is for exec.
var driverImages = []string{"", pageImage}

func bootDebian(t *testing.T) *debian {
	files, cache := t.TempDir(), harness.Path("bin", "vm")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", files+"/weir", ".")
	build.Dir, build.Env, build.Stderr = harness.Path(), append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	harness.Must(t, build.Run())
	home := imagetest.Layer{imagetest.Dir("home", 0o755), imagetest.Dir("home/app", 0o700).OwnedBy(1000, 2000), imagetest.File("removed", 0o644, "")}
	image := imagetest.BusyBox(t, home, imagetest.Layer{imagetest.File(".wh.removed", 0, "")})
	harness.Must(t, os.WriteFile(files+"/image.tar", imagetest.Save(t, pageImage, image), 0o644))
	if *debianCache != "" {
		cache = *debianCache
	}
	cache, err := filepath.Abs(cache)
	harness.Must(t, err)
	return &debian{Machine: vm.Boot(t, cache, *debianRelease, files)}
}

// followClusterPage runs every block of the page as it stands, except that the server is alone and has no unit of its own.
func (d *debian) followClusterPage(t *testing.T) {
	d.Run(t, `echo 127.0.1.1 s1.example.com s2.example.com s3.example.com c1 c2 c3 >> /etc/hosts; hostname c1
cp `+vm.Files+`/weir .; export PATH=$PATH:`+vm.Files)
	d.node = "c1"
	var printed string
	for _, b := range clusterSteps(t) {
		switch {
		case b.language != "sh":
			name := fileName.FindStringSubmatch(b.text)[1]
			d.Write(t, name, b.text)
			if name == "weir.service" {
				d.unit = b.text
			}
		case strings.HasPrefix(b.text, copyBlock):
			d.Run(t, `scp() { eval "to=\${$#}"; if [ $to = c1.example.com: ]; then mkdir $to; cp "$@"; fi; }`+"\n"+b.text)
			d.Run(t, `systemd-run -u server --same-dir `+vm.Files+`/weir agent -config server.hcl -name s1 -data-dir /var/lib/server -tls-dir tls/server -bind 127.0.1.1 -bootstrap-expect 1`)
		case strings.HasPrefix(b.text, installBlock), strings.HasPrefix(b.text, "sudo "):
			d.Run(t, "cd c1.example.com:\n"+strings.Replace(b.text, "role=server ", "role=client ", 1))
			if strings.HasPrefix(b.text, startBlock) {
				d.awaitStarts(t, 1)
			}
		case strings.Contains(b.text, "weir submit"):
			d.loadImage(t)
			fallthrough
		default:
			printed += d.Run(t, b.text)
		}
	}
	if strings.Count(printed, "hello from data") != 4 {
		t.Fatalf("the page's commands printed:\n%s", printed)
	}
	d.Run(t, `export WEIR_TOKEN="$(cat admin.token)"`)
}

// unitWithout returns a unit without the settings that match a pattern.
func unitWithout(unit, settings string) string {
	return regexp.MustCompile(`(?m)^(`+settings+`)=.*\n`).ReplaceAllString(unit, "")
}

// becomeClient ends the present client with all its processes, and starts a new one with a unit.
func (d *debian) becomeClient(t *testing.T, name, unit string) {
	d.node = name
	d.Run(t, "systemctl stop weir; echo 1 > /sys/fs/cgroup/weir.slice/cgroup.kill; systemctl stop weir.slice; rm -r /var/lib/weir; hostname "+name)
	d.Write(t, "/etc/systemd/system/weir.service", unit)
	d.replaceAgent(t, "systemctl daemon-reload; systemctl start weir")
	d.loadImage(t)
}

// loadImage gives the client the page's image, since the machine reaches no registry.
func (d *debian) loadImage(t *testing.T) {
	t.Helper()
	d.until(t, "weir image list --node "+d.node)
	d.Run(t, "weir image load --node "+d.node+" "+vm.Files+"/image.tar")
}

const countStarts = "journalctl -u weir | grep -c 'has started'"

func (d *debian) awaitStarts(t *testing.T, n int) {
	t.Helper()
	d.until(t, fmt.Sprintf("test $(%s) -ge %d", countStarts, n))
}

// replaceAgent runs commands that lead to a new agent, and waits for that. systemd must have started it at the first try.
func (d *debian) replaceAgent(t *testing.T, commands string) {
	t.Helper()
	d.Run(t, "starts=$("+countStarts+")\n"+commands+"\nuntil test $("+countStarts+") -gt $starts || journalctl -u weir | grep /CGROUP; do sleep 1; done")
	d.Run(t, "systemctl is-active weir; test -z \"$(journalctl -u weir | grep /CGROUP)\"")
}

func (d *debian) until(t *testing.T, condition string) {
	t.Helper()
	d.Run(t, "until "+condition+"; do sleep 1; done")
}

// limitedTemplate returns a template main. limits is in YAML's flow style, as are the further fields of the container.
func limitedTemplate(image, limits, commands string, fields ...string) string {
	return fmt.Sprintf("{name: main, container: {image: %q, command: [sh, -c, %q], resources: {requests: {cpu: 1m}, limits: %s}, %s}}", image, commands, limits, strings.Join(fields, ", "))
}

// task returns a workflow of one container, for the client that now runs.
func (d *debian) task(image, limits, commands string, fields ...string) string {
	return workflow(d.affinity(), limitedTemplate(image, limits, commands, fields...))
}

func (d *debian) affinity() string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [" + d.node + "]}]}]}}}"
}

func (d *debian) submit(t *testing.T, workflow string) (name string) {
	t.Helper()
	d.Write(t, "next.yaml", workflow)
	return d.Run(t, "weir submit next.yaml -o name 2>/dev/null")
}

// finish waits for a workflow, and returns its status and its log.
func (d *debian) finish(t *testing.T, name string) string {
	t.Helper()
	return d.Run(t, fmt.Sprintf("timeout 150 weir wait %s >/dev/null 2>&1 || true; weir get %[1]s; weir logs %[1]s", name))
}

// release sends the signal that tasks wait for, and that others ignore, to every process in or below a cgroup.
func (d *debian) release(t *testing.T, cgroup string) {
	t.Helper()
	d.Run(t, "for pid in $(find "+cgroup+" -name cgroup.procs -exec cat {} +); do kill -WINCH $pid || true; done")
}

// checkLimits starts a limited task under each driver, and checks that the kernel holds it to its limits throughout some restarts.
func (d *debian) checkLimits(t *testing.T, restarts ...string) {
	const groups = "$(find /sys/fs/cgroup -name 'weir-task-*')"
	var holders []string
	for _, image := range driverImages {
		name := d.submit(t, d.task(image, `{memory: 32Mi, cpu: 100m}`, holderScript))
		d.until(t, fmt.Sprintf("weir logs %s | grep holding || { weir get %[1]s | grep -E '^Status: +(Failed|Error)' && weir get %[1]s && exit 1; }", name))
		holders = append(holders, name)
	}
	for _, how := range restarts {
		d.replaceAgent(t, how)
		got := d.Run(t, `for g in `+groups+`; do
	before=$(grep nr_throttled $g/cpu.stat); while grep -qx "$before" $g/cpu.stat; do sleep 0.1; done
	cat $g/cpu.max $g/memory.max
done`)
		if want := strings.Repeat("10000 100000\n33554432\n", len(holders)); got+"\n" != want {
			t.Fatalf("after %q the throttled groups have the limits:\n%s", how, got)
		}
	}
	d.release(t, groups)
	for i, image := range driverImages {
		wantAllIn(t, d.finish(t, holders[i]), "OOMKilled")
		wantAllIn(t, d.finish(t, d.submit(t, d.task(image, `{memory: 32Mi}`, hogScript))), "OOMKilled")
		wantAllIn(t, d.finish(t, d.submit(t, d.task(image, `{memory: 128Mi}`, hogScript))), "Succeeded")
	}
	d.until(t, `test -z "`+groups+`"`)
}

// checkEndsOfARun ends alice's `weir run` in several ways, once its supervisor has left her login for a scope of its own.
// systemd removes a scope only when it is empty, so that shows that the supervisor and its task have gone.
func (d *debian) checkEndsOfARun(t *testing.T) {
	d.Write(t, "/tmp/sleeper.yaml", workflow("", limitedTemplate(pageImage, `{memory: 32Mi}`, "echo begun; exec sleep 9999")))
	for _, end := range []string{"kill -INT $pid", "kill -HUP $pid", "kill -KILL $pid", "loginctl terminate-session $session", "loginctl terminate-user alice"} {
		d.Run(t, `rm -f log; su - alice -c 'mkdir -p tmp; echo $$ $XDG_SESSION_ID >ids; TMPDIR=~/tmp exec weir run /tmp/sleeper.yaml' >log 2>&1 &`)
		d.until(t, "grep begun log")
		d.Run(t, `test -n "`+ownScopes+`"; read pid session <~alice/ids; `+end)
		d.until(t, `test -z "`+ownScopes+`$(ls -A ~alice/tmp)" && test ! -e /proc/$(cut -d' ' -f1 ~alice/ids)`)
	}
}

// checkUsers runs containers that need more than one user.
func (d *debian) checkUsers(t *testing.T) {
	const app = `echo "$(id -u):$(id -g) in $(stat -c %u:%g /home/app)"; touch /home/app/file; test ! -e /removed && ! touch /bin/file`
	wantAllIn(t, d.finish(t, d.submit(t, d.task(pageImage, "{}", app, "securityContext: {runAsUser: 1000, runAsGroup: 2000}"))), "Succeeded", "1000:2000 in 1000:2000")
	const root = `touch /file; chown 7:8 /file; stat -c owner=%u:%g /file; su -s /bin/sh -c id nobody; echo max=$(cat /sys/fs/cgroup/memory.max)`
	wantAllIn(t, d.finish(t, d.submit(t, d.task(pageImage, "{memory: 32Mi}", root))), "Succeeded", "owner=7:8", "uid=65534", "max=33554432")
}

// checkNetwork has a step ask a daemon, each in a network namespace of its own.
func (d *debian) checkNetwork(t *testing.T) {
	const serve = `{name: serve, daemon: true, container: {image: %[1]q, command: [sh, -c, "echo served >/tmp/index.html; exec httpd -f -p 80 -h /tmp"],
		resources: {requests: {cpu: 1m}}, readinessProbe: {timeoutSeconds: 30, exec: {command: [wget, -qO-, "http://127.0.0.1/"]}}}}`
	const ask = `{name: ask, inputs: {parameters: [{name: ip}]}, container: {image: %[1]q, command: [wget, -qO-, "http://{{inputs.parameters.ip}}/"]}}`
	const steps = `{name: main, steps: [[{name: serve, template: serve}], [{name: ask, template: ask, arguments: {parameters: [{name: ip, value: "{{steps.serve.ip}}"}]}}]]}`
	wantAllIn(t, d.finish(t, d.submit(t, workflow(d.affinity(), steps, fmt.Sprintf(serve, pageImage), fmt.Sprintf(ask, pageImage)))), "Succeeded", "served")
}

func wantAllIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

package driver_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	osexec "os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/oci"
	"github.com/weirflow/weir/client/driver/view"
	"github.com/weirflow/weir/client/image"
	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/network"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

const testImage = "localhost/box:1"

// newImageHost returns the oci driver, with an image of BusyBox and further entries for all jobs.
func newImageHost(t testing.TB, config imagetest.Config, more ...imagetest.Entry) *host {
	h := newFolders(t)
	store := image.NewStore(userns.Mapping(), reaper)
	t.Cleanup(store.Close)
	must(t, store.Configure(image.Settings{Dir: h.data + "/images"}))
	h.image = testImage
	slot := datadir.Slot{Root: h.data}
	must(t, os.Mkdir(slot.Run(), 0o700))
	networks := network.NewNode(slot)
	var err error
	h.Driver, err = oci.New(driver.Setup{
		TasksDir: h.data + "/tasks", Dir: h.data + "/oci", Reaper: reaper, Images: store, Networks: networks,
	})
	if err != nil {
		testenv.Lacks(t, "the oci driver", err)
	}
	probe, err := networks.Open(0)
	if err != nil {
		testenv.Lacks(t, "a network for a container", err)
	}
	must(t, probe.Close(true))
	_, err = store.Load(t.Context(), bytes.NewReader(imagetest.Save(t, testImage, imagetest.Build(t, config, imagetest.BusyBoxLayer(t), more))), "")
	must(t, err)
	return h
}

// hasOneID reports whether a container can have only one user.
func hasOneID() bool { return len(userns.Mapping().UIDMaps) == 1 }

func (h *host) secured(script string, context spec.SecurityContext, binds ...driver.Bind) *driver.Job {
	job := h.job(script, binds...)
	job.Task.Security = &structs.Security{SecurityContext: context}
	return job
}

// The other run without root has no subordinate IDs. This one gets them from files that only its mount namespace has.
func TestImagesAgainWithSubordinateIDs(t *testing.T) {
	testenv.NeedsRoot(t)
	if _, err := osexec.LookPath("newuidmap"); err != nil {
		testenv.Lacks(t, "newuidmap", err)
	}
	ranges := t.TempDir() + "/ranges"
	must(t, os.WriteFile(ranges, fmt.Appendf(nil, "%d:700000:65536\n", testenv.OtherUser), 0o644))
	runAgain(t, testenv.OtherUser, "-test.run=^TestOCI", wantsManyIDs+"=1", func() error {
		return errors.Join(view.Unshare("", 0), unix.Mount(ranges, "/etc/subuid", "", unix.MS_BIND, ""), unix.Mount(ranges, "/etc/subgid", "", unix.MS_BIND, ""))
	})
}

const wantsManyIDs = "WEIR_TEST_MANY_IDS"

func TestOCIFollowsTheImage(t *testing.T) {
	h := newImageHost(t, imagetest.Config{Entrypoint: []string{"echo", "entry"}, Cmd: []string{"default"}, Env: []string{"A=image", "V=image"}, WorkingDir: "/app/new"})
	equal(t, "the surroundings", h.prints(h.job(`echo $A $PWD $HOME $HOSTNAME $(hostname) $(umask); test $V != image; hostname -i >/dev/null`)), "image /app/new /root step step 0022")
	for want, change := range map[string]func(*structs.Task){
		"entry default":              func(*structs.Task) {},
		"entry given":                func(task *structs.Task) { task.Args = []string{"given"} },
		"own":                        func(task *structs.Task) { task.Command = []string{"echo", "own"} },
		"script":                     func(task *structs.Task) { task.Command, task.Script = []string{"sh"}, "echo script" },
		"entry " + driver.ScriptPath: func(task *structs.Task) { task.Script = "unused" },
	} {
		job := h.job("")
		job.Task.Command = nil
		change(job.Task)
		equal(t, "the command", h.prints(job), want)
	}
}

func TestOCIMakesTheImagesVolumesWritable(t *testing.T) {
	h := newImageHost(t, imagetest.Config{Volumes: map[string]struct{}{"/new": {}, "/data": {}, "/": {}, "/dev": {}}}, imagetest.File("data/old", 0o644, "old"))
	job := h.secured(`touch /new/a /data/b; echo $(ls /new /data); test -c /dev/null; touch /c 2>/dev/null || echo read-only`, spec.SecurityContext{ReadOnlyRootFilesystem: new(true)})
	equal(t, "what it sees", h.prints(job), "/data: b old /new: a read-only")
}

func TestOCISaysWhyACommandCannotRun(t *testing.T) {
	h := newImageHost(t, imagetest.Config{}, imagetest.File("text", 0o755, "words"), imagetest.File("script", 0o755, "#!/none\n"))
	for want, command := range map[string][]string{
		"nor its image has a command": nil, "not found in the task's PATH": {"none"}, "neither a program": {"/text"},
		"its interpreter": {"/script"}, "NUL byte": {"echo", "\x00"}, "more than the system takes": {"echo", strings.Repeat("x", 200<<10)},
	} {
		job := h.job("")
		job.Task.Command = command
		_, err := h.try(job)
		_, isTasks := errors.AsType[*driver.CommandError](err)
		mentions(t, err, want)
		equal(t, want+" is the task's own failure", isTasks, true)
	}
	left, _ := os.ReadDir(h.data + "/tasks")
	equal(t, "the folders that are left", len(left), 0)
}

func TestOCIRootsArePrivateAndGiveOutputsAnywhere(t *testing.T) {
	h := newImageHost(t, imagetest.Config{}, imagetest.File("etc/kept", 0o644, "image"), imagetest.Dir("var/gone", 0o755), imagetest.File("var/gone/old", 0o644, ""))
	r := h.succeed(h.job(`echo mine >/etc/kept; rm -r /var/gone; mkdir -p /var/gone /a/b; echo deep >/a/b/c; ln -s /a /link; echo x >>/etc/hosts; ln -s /proc/version /kernel; echo v >/vol/f`,
		driver.Bind{Host: h.volume("volume"), Path: "/vol"}))
	r.exports(t, "/etc/kept", "kept=mine")
	r.exports(t, "/link", "link/ link/b/ link/b/c=deep")
	r.exports(t, "/var/gone", "gone/")
	r.exports(t, "/vol/f", "f=v")
	_, err := r.sandbox.Open("/kernel")
	mentions(t, err, "lies in /proc")
	equal(t, "the next task", h.prints(h.job(`cat /etc/kept; echo; ls /var/gone; test ! -e /a`)), "image old")
}

func TestOCIShowsNothingOfTheHost(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	volume := driver.Bind{Host: h.volume("volume"), Path: "/vol"}
	for script, want := range map[string]string{
		`echo /proc/[0-9]*; cat /proc/1/comm`:                            "/proc/1 /proc/2 weir-init",
		`exec ls /proc/self/fd`:                                          "0 1 2 3",
		`grep -E 'CapEff|CapBnd|CapAmb|Seccomp:' /proc/self/status`:      "CapEff: 00000000a80425fb CapBnd: 00000000a80425fb CapAmb: 0000000000000000 Seccomp: 2",
		`cat /proc/self/oom_score_adj; ls /sys/class/net | grep -x 'lo'`: "1000 lo",
		`ls /dev`: "fd full mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero",
		`test ! -e $V; cut -d: -f3 /proc/self/cgroup | sort -u`:                      "/",
		`grep -v ' /vol ' /proc/1/mountinfo | grep -c weir-test- || :`:               "0",
		`ls /sys/firmware; cat /proc/kcore /proc/keys 2>/dev/null || :; echo .`:      ".",
		`env | grep -v '^\(PATH\|HOME\|HOSTNAME\|APT_CONFIG\|PWD\|SHLVL\|V\)=' || :`: "",
	} {
		equal(t, script, h.prints(h.job(script, volume)), want)
	}
	for _, script := range []string{
		`mount -t tmpfs x /tmp`, `unshare -U true`, `hostname other`, `chmod 600 /dev/null`, `echo other >/proc/sys/kernel/domainname`, `ls /proc/1/root/`,
		`mknod /disk c 1 5; head -c1 /disk`, `mknod /dev/disk c 1 5; head -c1 /dev/disk`, `mknod /vol/disk c 1 5; head -c1 /vol/disk`,
	} {
		equal(t, script, strings.Contains(h.prints(h.job(`sh -ec '`+script+`' || echo refused`, volume)), "refused"), true)
	}
}

// Both paths lead to the supervisor's own files for as long as its child has not run another program.
func TestOCIStartsNothingOfTheSupervisors(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	job := h.job("")
	job.Task.Command = []string{"/proc/self/exe", "-test.list=."}
	r := h.start(job)
	r.Wait()
	equal(t, "what /proc/self/exe prints", read(t, r.log), "")

	folder, err := os.Open(h.visible)
	must(t, err)
	defer folder.Close()
	job = h.job("true")
	job.Task.WorkingDir = fmt.Sprint("/proc/self/fd/", folder.Fd())
	_, err = h.try(job)
	mentions(t, err, "entering the working directory")
}

func TestOCIFollowsAnImagesLinksOnlyInsideIt(t *testing.T) {
	outside := t.TempDir()
	h := newImageHost(t, imagetest.Config{},
		imagetest.Symlink("proc", outside), imagetest.Symlink("dev", outside), imagetest.Symlink("etc/hosts", outside+"/hosts"),
		imagetest.Symlink("absolute", outside+"/a"), imagetest.Symlink("relative", "../../../../../../.."+outside+"/r"),
		imagetest.Symlink("magic", "/proc/1/root"+outside+"/m"), imagetest.Symlink("top", "/"))
	h.file("volume/f", "seen")
	job := h.job(`cat /absolute/f; echo; cat /relative/f; test -c /dev/null; test -d /proc/1`)
	for _, path := range []string{"/absolute", "/relative", "/magic"} {
		job.Binds = append(job.Binds, driver.Bind{Host: h.data + "/volume", Path: path})
	}
	equal(t, "the volume", h.prints(job), "seen seen")
	made, _ := os.ReadDir(outside)
	equal(t, "what was made on the host", len(made), 0)
	_, err := h.try(h.job("true", driver.Bind{Host: h.data + "/volume", Path: "/top"}))
	mentions(t, err, "cannot mount /top: it is a link to the root")
}

func TestOCIEndsEverythingInAContainer(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	job := h.job("")
	job.Task.Command = []string{"sleep", "60"}
	r := h.start(job)
	r.Terminate()
	equal(t, "a plain sleep after SIGTERM", r.Wait(), 143)

	// The pipe ends only when its last writer has gone.
	for script, want := range map[string]int{`setsid sleep 60 & echo up`: 0, `trap '' TERM; setsid sleep 60 & echo up; wait`: 137} {
		sandbox, err := h.Prepare(t.Context(), h.job(script))
		must(t, err)
		out, in, err := os.Pipe()
		must(t, err)
		running, err := sandbox.Start(driver.Stdio{In: out, Out: in, Err: in})
		must(t, errors.Join(err, in.Close()))
		_, err = io.ReadFull(out, make([]byte, len("up\n")))
		must(t, err)
		if want != 0 {
			running.Terminate()
			running.Kill()
		}
		equal(t, script, running.Wait(), want)
		_, err = io.ReadAll(out)
		must(t, errors.Join(err, out.Close(), sandbox.Close()))
	}
	h.prints(h.job(`orphan=$(sh -c 'sleep 0.01 & echo $!'); while test -e /proc/$orphan; do sleep 0.01; done`))
}

func TestOCIRunsAsTheUserThatIsAskedFor(t *testing.T) {
	if os.Getenv(wantsManyIDs) != "" && hasOneID() {
		t.Fatal("the subordinate IDs are not mapped")
	}
	h := newImageHost(t, imagetest.Config{User: "app"},
		imagetest.File("etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\napp:x:1000:100::/home/app:/bin/sh\n"), imagetest.File("etc/group", 0o644, "staff:x:50:app\n"),
		imagetest.Dir("home/app", 0o700).OwnedBy(1000, 100))
	const who = `echo $(id -u) $(id -g) $HOME; touch /argo/progress; echo >/dev/null; `
	job := h.job(who+`touch ~/mine /vol/mine; cat /input; echo; cat /secret; grep CapEff /proc/self/status`,
		driver.Bind{Host: h.file("input", "input"), Path: "/input"}, driver.Bind{Host: h.volume("volume"), Path: "/vol"})
	job.Task.Mounts = []structs.Mount{{Path: "/secret", Files: []structs.MountedFile{{Mode: 0o400, Data: "secret\n"}}}}
	equal(t, "the image's user", h.prints(job), "1000 100 /home/app input secret CapEff: 0000000000000000")
	equal(t, "an unknown user", h.prints(h.secured(who, spec.SecurityContext{Identity: spec.Identity{RunAsUser: new(int64(1_000_660_000))}})), "1000660000 0 /")
	equal(t, "a group", h.prints(h.secured(who, spec.SecurityContext{Identity: spec.Identity{RunAsGroup: new(int64(7)), RunAsNonRoot: new(true)}})), "1000 7 /home/app")
	_, err := h.try(h.secured(who, spec.SecurityContext{Identity: spec.Identity{RunAsUser: new(int64(0)), RunAsNonRoot: new(true)}}))
	mentions(t, err, "would run as root")

	h.notes = nil
	job = h.secured(`id -G; stat -c %g /vol; stat -c %u /bin; touch /etc/new 2>/dev/null || echo refused`, spec.SecurityContext{}, driver.Bind{Host: h.volume("shared"), Path: "/vol"})
	job.Task.Security.FSGroup = new(int64(60))
	if got := h.prints(job); hasOneID() {
		mentions(t, h.notes, "not in group 60")
		equal(t, "a change of owner", h.prints(h.job(`touch ~/f; chown 5:6 ~/f; stat -c %u ~/f; cut -d' ' -f1 $APT_CONFIG`)), "1000 APT::Sandbox::User")
	} else {
		equal(t, "groups and owners", got, "100 50 60 60 0 refused")
		equal(t, "root changes owners", h.prints(h.secured(`touch /f; chown 5:6 /f; stat -c %u:%g /f`, spec.SecurityContext{Identity: spec.Identity{RunAsUser: new(int64(0))}})), "5:6")
	}

	_, err = newImageHost(t, imagetest.Config{User: "none"}).try(h.job("true"))
	mentions(t, err, `the image's user "none"`)
}

func TestOCIHandsAnInputInAVolumeFromOneUserToTheNext(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	volume := driver.Bind{Host: h.volume("volume"), Path: "/vol"}
	h.file("volume/repo/file", "")
	for _, uid := range []int64{11, 22, 0} {
		job := h.secured(`echo >>/vol/repo/file; stat -c %u /vol/repo /vol/repo/file`, spec.SecurityContext{Identity: spec.Identity{RunAsUser: &uid}}, volume)
		job.Shared, job.Inputs = true, []driver.Bind{{Host: volume.Host + "/repo", Path: "/vol/repo"}, {Host: volume.Host + "/gone/too", Path: "/vol/gone/too"}}
		equal(t, "the owners", h.prints(job), fmt.Sprint(uid, uid))
	}
}

func TestOCILeavesAPartOfAVolumeToItsOwner(t *testing.T) {
	h := newImageHost(t, imagetest.Config{User: "1000"})
	file := h.file("volume/part/file", "")
	h.prints(h.job("true", driver.Bind{Host: h.data + "/volume/part", Path: "/vol", Volume: true, ReadOnly: true}))
	var stat unix.Stat_t
	must(t, unix.Stat(file, &stat))
	equal(t, "the owner", int(stat.Uid), os.Geteuid())
}

func TestOCINestsMountsByWhereTheyLead(t *testing.T) {
	h := newImageHost(t, imagetest.Config{}, imagetest.Dir("run", 0o755), imagetest.Symlink("var/run", "/run"))
	h.file("inner/file", "inner")
	equal(t, "the inner volume", h.prints(h.job("cat /run/app/file", driver.Bind{Host: h.volume("outer"), Path: "/var/run"}, driver.Bind{Host: h.data + "/inner", Path: "/run/app"})), "inner")
}

func TestOCIStartsInAFolderThatItsUserCannotReach(t *testing.T) {
	h := newImageHost(t, imagetest.Config{User: "1000", WorkingDir: "/closed/app"},
		imagetest.Dir("closed", 0o700), imagetest.Dir("closed/app", 0o755), imagetest.File("closed/app/run", 0o755, "#!/bin/sh\necho $0\n"))
	job := h.secured("", spec.SecurityContext{Capabilities: &spec.Capabilities{Drop: []string{"ALL"}}})
	job.Task.Command = []string{"./run"}
	equal(t, "the script", h.prints(job), "./run")
}

func TestOCIStreamsDoNotLeadToTheHostsDevices(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	r := h.start(h.job("exec sleep 60"))
	// A probe's streams are all /dev/null. The mode is the one that it has, should this go wrong.
	must(t, r.probe(t.Context(), `echo >/dev/stdout; chmod 666 /dev/stdin 2>&1 | grep Read-only`))
}

// A probe that is stopped before its exec holds up its launch. That happens in most runs, and the container is then killed.
func TestOCIIsNotHeldUpByAContainerThatStopsItsProbes(t *testing.T) {
	testenv.Slow(t)
	h := newImageHost(t, imagetest.Config{})
	r := h.start(h.job(`while :; do kill -STOP -1 2>/dev/null || :; done`))
	var probed atomic.Bool
	go func() {
		defer probed.Store(true)
		for range 20 {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			_ = r.probe(ctx, "true")
			cancel()
		}
	}()
	eventually(t, "all probes have returned", func() bool {
		runtime.GC()
		return probed.Load()
	})
	equal(t, "the next task", h.prints(h.job("echo runs")), "runs")
}

func TestOCIAppliesASecurityContext(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	status := func(field string) string { return `grep ` + field + `: /proc/self/status | cut -f2` }
	for _, c := range []struct {
		context      spec.SecurityContext
		script, want string
	}{
		{spec.SecurityContext{Capabilities: &spec.Capabilities{Drop: []string{"ALL"}, Add: []string{"NET_BIND_SERVICE"}}}, status("CapBnd"), "0000000000000400"},
		{spec.SecurityContext{Capabilities: &spec.Capabilities{Drop: []string{"CHOWN"}, Add: []string{"SYS_ADMIN"}}}, status("CapEff") + `; unshare -u true`, "00000000a82425fa"},
		{spec.SecurityContext{AllowPrivilegeEscalation: new(false)}, status("NoNewPrivs"), "1"},
		{spec.SecurityContext{}, status("NoNewPrivs"), "0"},
		{spec.SecurityContext{Identity: spec.Identity{SeccompProfile: &spec.SecurityProfile{Type: "Unconfined"}}}, status("Seccomp"), "0"},
		{spec.SecurityContext{Privileged: new(true)}, status("Seccomp") + `; unshare -m mount -t tmpfs x /tmp; grep -c ' /proc/' /proc/mounts || :`, "0 0"},
		{spec.SecurityContext{ReadOnlyRootFilesystem: new(true)}, `touch /vol/f /dev/shm/f; touch /tmp/f 2>/dev/null || echo refused`, "refused"},
	} {
		equal(t, c.script, h.prints(h.secured(c.script, c.context, driver.Bind{Host: h.volume("volume"), Path: "/vol"})), c.want)
	}
	for want, context := range map[string]spec.SecurityContext{
		"Localhost":     {Identity: spec.Identity{SeccompProfile: &spec.SecurityProfile{Type: "Localhost"}}},
		"no capability": {Capabilities: &spec.Capabilities{Add: []string{"FLY"}}},
		"not the ID":    {Identity: spec.Identity{RunAsUser: new(int64(-1))}},
	} {
		_, err := h.try(h.secured("true", context))
		mentions(t, err, want)
	}
}

func TestOCIContainersOfATaskShareOnlyTheirPod(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	const namespaces = `for kind in net ipc; do readlink /proc/self/ns/$kind; done; `
	first, second := h.job(namespaces+`echo shared >/dev/shm/f; touch /tmp/own`), h.job(namespaces+`test ! -e /tmp/own; test -s /dev/shm/f`)
	first.Shared, second.Shared, second.ID = true, true, first.ID
	release := h.Driver.(driver.NetworkHolder).HoldNetwork(first.ID)
	shared := h.prints(first)
	equal(t, "the second container's namespaces", h.prints(second), shared)
	for other := range strings.FieldsSeq(h.prints(h.job(namespaces + `test ! -e /dev/shm/f`))) {
		equal(t, "another task has "+other, strings.Contains(shared, other), false)
	}
	must(t, release())

	own, err := os.Readlink("/proc/self/ns/net")
	must(t, err)
	job := h.job(`readlink /proc/self/ns/net; hostname -i; test -d /sys/class/net`)
	job.Task.HostNetwork = true
	equal(t, "the host's network", h.prints(job), own+" 127.0.0.1")
}

func TestOCIProbesRunInTheContainer(t *testing.T) {
	h := newImageHost(t, imagetest.Config{User: "65534", Env: []string{"A=b"}, WorkingDir: "/tmp"})
	const self = `(id -u; echo $A; hostname; grep -E 'CapBnd|Seccomp:' /proc/self/status; for kind in mnt pid net ipc user; do readlink /proc/self/ns/$kind; done)`
	for _, onHost := range []bool{false, true} {
		job := h.job(self + ` >self; touch ready; exec sleep 60`)
		job.Task.HostNetwork = onHost
		r := h.start(job)
		eventually(t, "it is ready", func() bool { return r.probe(t.Context(), `test -e ready`) == nil })
		must(t, r.probe(t.Context(), `test "$(cat self)" = "$( `+self+` )"`))
		mentions(t, r.probe(t.Context(), `exit 3`), "exited with 3")
		r.close()
		mentions(t, r.probe(t.Context(), `true`), "the task has ended")
	}
}

// Each fork briefly has all files that other launches have open, which must not get in their way.
func TestOCIStartsManyAtOnce(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	input := driver.Bind{Host: h.file("input", ""), Path: "/in/put"}
	var starts sync.WaitGroup
	for range 8 {
		starts.Go(func() {
			for range 5 {
				job := h.secured("", spec.SecurityContext{ReadOnlyRootFilesystem: new(true)}, input)
				job.Task.Command, job.Task.Script = nil, "#!/bin/sh\n"
				r, err := h.try(job)
				if err != nil || r.Wait() != 0 {
					t.Errorf("it did not run: %v", err)
					return
				}
				r.close()
			}
		})
	}
	starts.Wait()
}

func TestOCIAppliesAndShowsLimits(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	r := limited(t, h, `cd /sys/fs/cgroup; cat memory.max 2>/dev/null || cat memory/memory.limit_in_bytes; exec dd if=/dev/zero of=/dev/null bs=64M count=1`, structs.Resources{"memory": 16 << 20})
	equal(t, "the exit code", r.Wait(), 137)
	equal(t, "the detail", r.Process.(driver.Explainer).Explain().Detail, "OOMKilled")
	equal(t, "the limit that it sees", read(t, r.log), fmt.Sprint(16<<20))
}

func TestOCIGivesDevicesThroughCDI(t *testing.T) {
	h := newImageHost(t, imagetest.Config{})
	usual := cdi.DefaultSpecDirs
	t.Cleanup(func() { cdi.DefaultSpecDirs = usual })
	cdi.DefaultSpecDirs = []string{h.volume("cdi")}
	withDevices := func(script string, devices map[string][]int) *driver.Job {
		job := h.job(script)
		job.Task.Devices, job.Task.Env = devices, []string{"CUDA_VISIBLE_DEVICES=1"}
		return job
	}
	_, err := h.try(withDevices("true", map[string][]int{"nvidia.com/gpu": {1}}))
	mentions(t, err, "nvidia-ctk cdi generate")

	// The hook finds the root as NVIDIA's does: by way of the state on its input, and the bundle's config.json. Those mount there too.
	const hook = `bundle=$(sed 's/.*"bundle":"\([^"]*\).*/\1/'); root=$(sed 's/.*"path":"\([^"]*\).*/\1/' $bundle/config.json); test -s $root/lib/driver.so; ln -s driver.so $root/lib/linked; /bin/busybox mount -t tmpfs x $root/tmp`
	h.file("cdi/gpu.json", fmt.Sprintf(`{"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu",
		"devices": [{"name": "0", "containerEdits": {"deviceNodes": [{"path": "/dev/gpu0", "hostPath": "/dev/null"}],
				"hooks": [{"hookName": "createContainer", "path": "/bin/sh", "args": ["sh", "-c", "echo broken; exit 4"]}]}},
			{"name": "1", "containerEdits": {"deviceNodes": [{"path": "/dev/gpu1", "hostPath": "/dev/zero"}]}}],
		"containerEdits": {"env": ["FROM_CDI=yes"], "mounts": [{"hostPath": %q, "containerPath": "/lib/driver.so", "options": ["ro", "bind"]}],
			"hooks": [{"hookName": "createContainer", "path": "/bin/sh", "args": ["sh", "-ec", %q], "env": ["PATH=/usr/bin:/bin"]}]}}`, h.file("driver.so", "library\n"), hook))
	equal(t, "the container", h.prints(withDevices(`echo $FROM_CDI $CUDA_VISIBLE_DEVICES /dev/gpu*; head -c3 /dev/gpu1 | wc -c; cat /lib/linked; test ! -w /lib/driver.so || ! touch /lib/driver.so 2>/dev/null`,
		map[string][]int{"nvidia.com/gpu": {1}, "example.com/seat": {3}})), "yes 0 /dev/gpu1 3 library")
	_, err = h.try(withDevices("true", map[string][]int{"nvidia.com/gpu": {0}}))
	mentions(t, err, "it exited with 4: broken")
}

func BenchmarkStart(b *testing.B) {
	for name, h := range map[string]*host{"exec": newHost(b, "exec"), "oci": newImageHost(b, imagetest.Config{})} {
		b.Run(name, func(b *testing.B) {
			null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
			must(b, err)
			defer null.Close()
			for b.Loop() {
				job := h.job("")
				job.Task.Command = []string{"/bin/true"}
				sandbox, err := h.Prepare(b.Context(), job)
				must(b, err)
				running, err := sandbox.Start(driver.Stdio{In: null, Out: null, Err: null})
				must(b, err)
				running.Wait()
				must(b, sandbox.Close())
			}
		})
	}
}

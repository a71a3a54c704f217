package docker

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func (n *node) jobOf(image string, pull structs.Pull) *driver.Job {
	job := n.shell("true")
	job.Task.Image, job.Task.Pull = image, &pull
	return job
}

// try prepares a job and closes its sandbox.
func (n *node) try(ctx context.Context, job *driver.Job) error {
	s, err := n.Prepare(ctx, job)
	if err != nil {
		return err
	}
	return s.Close()
}

func TestTheImagesSettingsApplyAsInKubernetes(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	server := n.serve(&imageServer{}, `{"Entrypoint":["echo","entry"],"Cmd":["default"],"Env":["PATH=/bin","A=image","B=image"],"WorkingDir":"/bin","User":"77"}`)
	for _, c := range []struct {
		command, args []string
		script, want  string
	}{
		{want: "entry default\n"},
		{args: []string{"given"}, want: "entry given\n"},
		{command: []string{"echo", "own"}, want: "own\n"},
		{script: "text", want: "entry " + driver.ScriptPath + "\n"},
		{command: []string{"sh", "-c"}, args: []string{"echo $A $B $PWD $(id -u)"}, want: "image task /bin 77\n"},
	} {
		job := n.jobOf(server.repository+":v1", structs.Pull{})
		job.Task.Command, job.Task.Args, job.Task.Script, job.Task.Env = c.command, c.args, c.script, []string{"B=task"}
		job.Task.Security = &structs.Security{SecurityContext: spec.SecurityContext{Identity: spec.Identity{RunAsNonRoot: new(true)}}}
		check(t, n.start(job).ends(0, c.want).Close())
	}
}

func TestThePolicyDecidesWhetherToPull(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	server := n.serve(&imageServer{}, "{}")
	wantError(t, n.try(t.Context(), n.jobOf(server.repository, structs.Pull{Policy: pulls.Never})), "is not on the node, and imagePullPolicy is Never")
	for _, c := range []struct {
		suffix, policy string
		pulls          bool
	}{
		{":v1", "", true},
		{":v1", "", false},
		{":v1", pulls.Always, true},
		{":v1", pulls.Never, false},
		{"@" + digestOf(server.manifest), "", false},
		{"", pulls.IfNotPresent, true},
		{"", pulls.IfNotPresent, false},
		{"", "", true},
		{":latest", "", true},
	} {
		before := server.visits.Load()
		check(t, n.try(t.Context(), n.jobOf(server.repository+c.suffix, structs.Pull{Policy: c.policy})))
		if pulled := server.visits.Load() > before; pulled != c.pulls {
			t.Errorf("%+v: pulled is %v", c, pulled)
		}
	}
	wantError(t, n.try(t.Context(), n.jobOf(server.repository+":v2", structs.Pull{})), `cannot pull the image "`+server.repository+`:v2"`, "manifest unknown")
	wantError(t, n.try(t.Context(), n.jobOf("Not An Image", structs.Pull{})), `the image name "Not An Image" is not valid`)
	wantError(t, n.try(t.Context(), n.jobOf("", structs.Pull{})), "needs `image`")
}

func TestAnImageBuiltOnTheNodeIsNotReplaced(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	server := n.serve(&imageServer{}, "{}")
	name := server.repository
	if n.isPodman() {
		name = "localhost/built-here"
	}
	must(n.api.ImageTag(t.Context(), client.ImageTagOptions{Source: dockertest.Image, Target: name}))
	defer func() { must(n.api.ImageRemove(t.Context(), name, client.ImageRemoveOptions{})) }()
	job := n.jobOf(name, structs.Pull{})
	job.ReportWait = func(message string) { t.Errorf("the job is told %q", message) }
	check(t, n.try(t.Context(), job))
	if visits := server.visits.Load(); visits > 0 {
		t.Errorf("the registry had %d visits", visits)
	}
}

func TestPullSecretsAreTriedInTurn(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	server := n.serve(&imageServer{password: "right:one"}, "{}")
	host, _, _ := strings.Cut(server.repository, "/")
	secret := func(password string) string {
		return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ada:"+password)))
	}
	try := func(configs ...string) error {
		return n.try(t.Context(), n.jobOf(server.repository, structs.Pull{Configs: configs}))
	}
	noLogin := "no basic auth credentials"
	if n.isPodman() {
		noLogin = "unauthorized"
	}
	wantError(t, try(), "cannot pull the image", noLogin)
	wantError(t, try(secret("guess")), "cannot pull the image", "wrong password")
	wantError(t, try("ada:right:one"), "is not in the form of Docker's config.json")
	check(t, try(secret("guess"), secret("right:one")))
	check(t, try(fmt.Sprintf(`{"http://%s/v1/":{"username":"ada","password":"right:one"}}`, host)))
}

func TestTasksShareAPullAndHearOfItsProgress(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	server := n.serve(&imageServer{held: make(chan struct{})}, "{}")
	begin := func() (context.CancelFunc, chan error) {
		ctx, cancel := context.WithCancel(t.Context())
		job, messages, result := n.jobOf(server.repository, structs.Pull{}), &told{}, make(chan error, 1)
		job.ReportWait = messages.add
		go func() { result <- n.try(ctx, job) }()
		messages.await(t, "pulling the image "+server.repository+":latest: ")
		return cancel, result
	}
	cancel, first := begin()
	visits := server.visits.Load()
	_, second := begin()
	cancel()
	wantError(t, <-first, "canceled")
	close(server.held)
	check(t, <-second)
	if more := server.visits.Load() - visits; more != 0 {
		t.Errorf("the second task made %d more visits to the registry", more)
	}
}

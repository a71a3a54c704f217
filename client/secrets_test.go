package client_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

const token = "correct-horse-battery"

func withToken(task *structs.Task) *structs.Task {
	task.Env, task.Secrets = []string{"TOKEN=" + token}, []string{token}
	return task
}

func (n *node) expectNotOnDisk(secret string) {
	n.Helper()
	// Files that come and go are passed over.
	_ = filepath.WalkDir(n.config.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			equal(n, path+" holds the secret", strings.Contains(string(content), secret), false)
		}
		return nil
	})
}

func TestSecretsAreMaskedInTheLog(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		// The second line is split in the middle of the secret.
		task := withToken(shell(`echo "<$TOKEN>" >&2; head -c %d /dev/zero | tr '\0' . >&2; printf "$TOKEN" >&2`, limits.LogLineBytes-10))
		task.WantsResult = false
		id := n.place(with(task, initial("first", withToken(shell(`printf "$TOKEN"`)))))
		equal(t, "log", strings.ReplaceAll(strings.Join(n.lines(id), "|"), ".", ""), "[first] ***|<***>|***")
		n.expectNotOnDisk(token[:10])

		task = withOutputs(withToken(shell(`echo "$TOKEN" | tee out`)), "out")
		const archived = 1000
		task.Log = new(held(archived, structs.LogArtifact, ""))
		end := n.end(n.order(structs.Allocation{ID: archived, Task: task}))
		equal(t, "result and output", end.Result+" "+end.Outputs[0].Value, token+" "+token)
		path := filepath.Join(t.TempDir(), "log")
		equal(t, "the archived log", n.succeed(loading(shell("cat %s", path), path, end.Artifacts[0].Artifact)).Result, "***")
	})
}

func TestCredentialsAreMaskedToo(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	task := loading(shell("echo for-the-bucket for-images ann"), filepath.Join(t.TempDir(), "in"), raw("x"))
	task.Inputs[0].Credentials = structs.Credentials{"s3/key": "for-the-bucket"}
	task.Pull = &structs.Pull{Configs: []string{`{"auths": {"example.com": {"auth": "YW5uOmZvci1pbWFnZXM="}}}`}}
	equal(t, "log", n.firstLine(n.place(task)), "*** *** ann")
}

func TestSecretsAreMaskedInMessages(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	escaping := withToken(mounting(shell("true"), structs.Volume{}, filepath.Join(t.TempDir(), "v"), "../"+token))
	contains(t, "an error of the node's", n.run(escaping).Error, "../*** leads out")

	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "http://%zz/"+r.Header.Get("X-Key"))
		w.WriteHeader(http.StatusFound)
	})
	request := &structs.HTTPRequest{URL: server.URL, Headers: []spec.Header{{Name: "X-Key", Value: token}}}
	contains(t, "a request's error", n.run(withToken(&structs.Task{Request: request})).Detail, "%zz/***")
	n.expectNotOnDisk(token)
}

func TestASecretHeaderFollowsNoRedirectToAnotherHost(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if host := r.URL.Query().Get("to"); host != "" {
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", host, 1), http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Header.Get("X-Plain"), r.Header.Get("X-Key"))
	})
	for host, want := range map[string]string{"127.0.0.1": "plain" + token, "localhost": "plain"} {
		request := &structs.HTTPRequest{URL: server.URL + "?to=" + host, Headers: []spec.Header{{Name: "X-Key", Value: token}, {Name: "X-Plain", Value: "plain"}}}
		equal(t, "what "+host+" got", n.run(withToken(&structs.Task{Request: request})).Result, want)
	}
}

func TestAResumedContainersLogIsMasked(t *testing.T) {
	n := startDockerNode(t, "docker", "raw_exec")
	task := withToken(boxed("echo before $TOKEN; until [ -e /gate/open ]; do usleep 10000; done; echo after $TOKEN"))
	id := n.place(mounting(task, structs.Volume{HostPath: n.shared}, "/gate", ""))
	equal(t, "the first line", n.firstLine(id), "before ***")
	n.expectNotOnDisk(token)

	n.killSupervisor()
	must(t, os.WriteFile(filepath.Join(n.shared, "open"), nil, 0o644))
	equal(t, "result", n.end(id).Result, "before "+token+"\nafter "+token)
	equal(t, "log", strings.Join(n.lines(id), "|"), "before ***|after ***")
}

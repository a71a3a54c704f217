package format

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

var write = flag.Bool("write", false, "write the fixtures of this binary's format, which must have none")

// listedRoutes are recorded. None of them shows anything that depends on when it is asked.
var listedRoutes = []string{
	"/v1/workflows?namespace=*", "/v1/archive?namespace=*", "/v1/locks", "/v1/nodes", "/v1/allocations", "/v1/acl/tokens", "/v1/operator/scheduler",
	"/v1/workflow/midway", "/v1/workflow/midway/steps", "/v1/workflow/midway/artifacts", "/v1/workflow/queued", "/v1/workflow/finished", "/v1/workflow/sharing",
	"/v1/workflow/served/steps?namespace=third",
	"/v1/archive/broken", "/v1/archive/broken/steps", "/v1/archive/wide?nodes=false",
	"/v1/configmaps?namespace=*", "/v1/configmap/config", "/v1/secrets", "/v1/template/library", "/v1/cluster-template/shared", "/v1/cron/leap-day", "/v1/claim/store",
}

// TestWrite leaves a cluster whose scheduling is paused, so that no timer changes it before it has been compared with its listing.
// Its server was killed, with entries in a snapshot, in bolt and in the journal. Its client was killed while midway's task
// "down" ran, which then ended, as did a daemon and its users. A second client, with the oci driver, has loaded an image and left.
func TestWrite(t *testing.T) {
	testenv.OnRequest(t, *write, "-write")
	folder := filepath.Join("testdata", fmt.Sprint(fsm.FormatVersion))
	if _, err := os.Stat(folder); err == nil {
		t.Fatalf("%s exists, and stands for the data that users have; remove it only if its format was never released", folder)
	}
	s := newWorkspace(t)
	gate, server := s.Gate("gate"), s.startServerWithToken()
	// A restore puts the parts of a backup into the log.
	server.Run(0, "operator", "snapshot", "save", "empty.backup")
	server.Run(0, "operator", "snapshot", "restore", "empty.backup")
	server.Run(0, "operator", "scheduler", "resume")
	s.leaveNodeWithImage(server)
	client := s.startClient()
	server.fill(t)
	s.AwaitLines("notes", 1)
	server.awaitStep(t, "midway", "down", api.Running)
	client.Process.Kill()
	gate.Pass(5)
	harness.Until(t, "the supervisor has kept the result and gone", func() bool { return len(harness.ProcessesUsing(s.path("client"))) == 0 })
	// The node cannot confirm this clean-up.
	server.Run(0, "delete", "deleted")

	// Four megabytes of log bring on a snapshot.
	for _, letter := range "abcde" {
		server.Run(0, "apply", s.File("filler.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: filler}, data: {a: "+strings.Repeat(string(letter), 900_000)+"}}"))
	}
	harness.Until(t, "there is a snapshot", func() bool {
		whole, _ := filepath.Glob(s.path("server/server/snapshots/*[0-9]"))
		return len(whole) > 0
	})
	server.Run(0, "configmap", "delete", "filler")
	server.Stop()
	server.Restart()
	server.Run(0, "acl", "create", "reader", "--read", "*", "--ttl", "1752000h")
	server.Run(0, "operator", "scheduler", "pause")
	server.Run(0, "operator", "snapshot", "save", backupFile)
	listed := listing{}
	for _, route := range listedRoutes {
		listed[route] = server.show(t, route)
	}
	server.Run(0, "operator", "check")
	server.Process.Kill()

	text, err := json.MarshalIndent(listed, "", " ")
	harness.Must(t, err)
	backup, err := os.ReadFile(s.path(backupFile))
	harness.Must(t, err)
	files := map[string][]byte{serverFile: compress(t, s.pack("server")), clientFile: compress(t, s.pack("client")), listingFile: compress(t, text), backupFile: backup}
	for name, data := range files {
		s.expectNothingOfThisMachine(name, data)
	}
	harness.Must(t, os.MkdirAll(folder, 0o755))
	for name, data := range files {
		harness.Must(t, os.WriteFile(filepath.Join(folder, name), data, 0o644))
	}
}

func (s *workspace) startServerWithToken() server {
	server := s.startServer()
	anybody, err := api.New(api.Config{Addresses: []string{server.Address}})
	harness.Must(s.t, err)
	_, err = anybody.BootstrapToken(s.t.Context(), api.BootstrapOptions{Secret: secret})
	harness.Must(s.t, err)
	return server
}

func (s *workspace) leaveNodeWithImage(server server) {
	agent := s.Agent("-client", "-name", "images", "-data-dir", "images", "-servers", s.rpc, "-driver", "oci", "-resource", "cpu=1", "-resource", "memory=1Gi",
		"-label", "kubernetes.io/hostname=images", "-label", "beta.kubernetes.io/hostname=images")
	agent.AwaitReady()
	image := imagetest.Build(s.t, imagetest.Config{}, imagetest.Layer{imagetest.File("file", 0o644, "")})
	server.Run(0, "image", "load", s.File("image.tar", string(imagetest.Save(s.t, "localhost/tool:1", image))))
	agent.Stop()
}

func input(name string) string {
	return harness.Path("e2e", "format", "testdata", "input", name+".yaml")
}

// certified has a task whose large Secret is stored apart from it while it runs.
const certified = `{apiVersion: v1, kind: Secret, metadata: {name: certificate}, stringData: {PEM: %s}}
---
metadata: {name: certified}
spec: {entrypoint: main, templates: [{name: main, container: {command: [at-gate], envFrom: [{secretRef: {name: certificate}}]}}]}
`

// fill gives each table a row, but for the jumps of the clock.
func (s server) fill(t *testing.T) {
	s.Run(0, "apply", input("objects"))
	s.Run(0, "apply", input("cache"))
	s.Run(0, "submit", input("wide"), "--wait")
	s.Run(1, "submit", input("broken"), "--wait")
	s.Run(1, "retry", "broken", "-p", "word=again", "--wait")
	s.Run(0, "system", "gc")
	s.Run(0, "submit", input("finished"), "--wait")
	s.Run(0, "submit", input("sharing"), "--wait")
	s.Run(0, "submit", input("deleted"), "--wait")
	s.Run(0, "submit", "-n", "other", s.File("certified.yaml", fmt.Sprintf(certified, strings.Repeat("c", structs.SharedBytes))))
	other := s
	other.api = s.api.InNamespace("other")
	other.awaitStep(t, "certified", "certified", api.Running)
	s.Run(0, "submit", "-n", "third", input("served"))
	other.api = s.api.InNamespace("third")
	other.awaitStep(t, "served", "user(1:2)", api.Running)
	s.submitMidway(t)
	s.Run(0, "submit", input("queued"))
}

func (s server) submitMidway(t *testing.T) *api.Workflow {
	file, err := os.ReadFile(input("midway"))
	harness.Must(t, err)
	workflow, err := s.api.Submit(t.Context(), file, api.SubmitOptions{WriteOptions: api.WriteOptions{IdempotencyKey: request}})
	harness.Must(t, err)
	return workflow
}

func (s server) awaitStep(t *testing.T, workflow, name string, phase api.Phase) {
	harness.Until(t, name+" is "+string(phase), func() bool {
		steps, _, err := s.api.Steps(t.Context(), workflow, api.StepListOptions{})
		harness.Must(t, err)
		return slices.ContainsFunc(steps, func(step api.Step) bool { return step.DisplayName == name && step.Phase == phase })
	})
}

// pack returns a tarball of a data folder, without times or owners.
func (s *workspace) pack(name string) []byte {
	var packed bytes.Buffer
	out := tar.NewWriter(&packed)
	harness.Must(s.t, fs.WalkDir(os.DirFS(s.Dir), name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: 0o700}))
		}
		if entry.Type() == fs.ModeSocket {
			return nil
		}
		data, err := os.ReadFile(s.path(path))
		if path == "client/cluster" {
			data = bytes.ReplaceAll(data, []byte(s.rpc), []byte(serverAddress))
		}
		err = errors.Join(err, out.WriteHeader(&tar.Header{Name: path, Mode: 0o600, Size: int64(len(data))}))
		if err == nil {
			_, err = out.Write(data)
		}
		return err
	}))
	harness.Must(s.t, out.Close())
	return packed.Bytes()
}

func compress(t *testing.T, data []byte) []byte {
	var packed bytes.Buffer
	out, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, err := out.Write(data)
	harness.Must(t, errors.Join(err, out.Close()))
	return packed.Bytes()
}

func (s *workspace) expectNothingOfThisMachine(name string, compressed []byte) {
	in, err := gzip.NewReader(bytes.NewReader(compressed))
	harness.Must(s.t, err)
	data, err := io.ReadAll(in)
	harness.Must(s.t, err)
	host, err := os.Hostname()
	harness.Must(s.t, err)
	for _, text := range []string{filepath.Dir(s.Dir), harness.Path(), "weir-e2e-", host} {
		// A very short name turns up by chance.
		if at := bytes.Index(data, []byte(text)); at >= 0 && len(text) > 3 {
			s.t.Fatalf("%s has %q, in %q", name, text, data[max(at-60, 0):min(at+100, len(data))])
		}
	}
}

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
)

// marked returns an image whose file /mark has a text.
func marked(t *testing.T, text string) imagetest.Image {
	return imagetest.BusyBox(t, imagetest.Layer{imagetest.File("mark", 0o644, text+"\n")})
}

// savedImage writes an archive of a marked image, and returns its path.
func savedImage(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), "image.tar")
	harness.Must(t, os.WriteFile(path, imagetest.Save(t, name, marked(t, text)), 0o644))
	return path
}

// markReader is a workflow that prints its image's mark and its node.
func markReader(image, policy string) string {
	return workflow("", fmt.Sprintf(`{name: main, container: {image: %q, imagePullPolicy: %s, command: [sh, -c, "echo $(cat /mark) on $NODE"],`+
		` env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}}`, image, policy))
}

// requireLogin has a registry refuse all but one login, and returns a Docker config that has it.
func requireLogin(registry *imagetest.Registry) string {
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "opensesame" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		registry.Handler.ServeHTTP(w, r)
	})
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, registry.Host, base64.StdEncoding.EncodeToString([]byte("ada:opensesame")))
}

// awaitNoImageInUse is needed because a node reports a task's end before it removes its container.
func awaitNoImageInUse(t *testing.T, s *harness.Shell) {
	t.Helper()
	harness.Until(t, "no image is in use", func() bool { return !strings.Contains(s.Run(0, "image", "list").Stdout, "in use") })
}

func TestImagesArePulledLoadedListedAndPruned(t *testing.T) {
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	registry, f := imagetest.NewRegistry(t), newFleet(t)
	f.join("plain", "-driver", "raw_exec")
	f.Run(1, "image", "list").Says("no connected node has the oci driver")
	f.join("a", "-driver", "oci")
	b := f.join("b", "-driver", "oci", "-image-budget", "1Gi")
	f.Run(0, "image", "list").Prints("a: 0 images", "b: 0 images, 0 of a budget of 1Gi")
	if _, err := os.Stat(filepath.Join(f.Dir, "a", "client", "images")); err == nil {
		t.Error("the cache was made before any image came")
	}

	pulled, local := registry.Push("app:1", marked(t, "pulled")), registry.Host+"/tool:1"
	f.Run(1, "image", "pull", registry.Host+"/absent:1", pulled).Prints("a: pulled "+pulled, "b: pulled "+pulled).Says("a: cannot pull", "absent", "b: cannot pull")
	archive := imagetest.Save(t, local, marked(t, "loaded"))
	f.StartWith(func(c *exec.Cmd) { c.Stdin = bytes.NewReader(archive) }, "image", "load", "-").Wait(0).Prints("a: loaded "+local, "b: loaded "+local)
	f.StartWith(func(c *exec.Cmd) { c.Stdin = bytes.NewReader(archive[:len(archive)/2]) }, "image", "load", "-", "--node", "a").Wait(1).Says("a: cannot load")
	f.Run(1, "image", "load", f.File("notes.txt", strings.Repeat("no archive\n", 300_000))).Says("a: cannot load", "b: cannot load")
	f.Run(1, "image", "load", f.Dir).Says("is a folder")
	f.Run(0, "image", "list", "-o", "name").Is(pulled + "\n" + local + "\n")
	listed := harness.JSON[[]render.NodeImages](f.Run(0, "image", "list", "--node", "b", "-o", "json"))
	if len(listed) != 1 || listed[0].Node != "b" || len(listed[0].Images) != 2 || listed[0].Images[0].Loaded || !listed[0].Images[1].Loaded || listed[0].Bytes == 0 {
		t.Errorf("the list is %+v", listed)
	}
	completes(t, f.Shell, map[string]string{"image prune ": pulled + " " + local})

	busy := f.Submit(workflow("", `{name: main, container: {image: "`+pulled+`", command: [sleep, "600"]}}`))
	f.AwaitSteps(busy, 1, func(s api.Step) bool { return s.Template == "main" && s.Phase == "Running" })
	f.Run(1, "image", "prune", pulled).Prints("removed " + pulled).Says("a task runs in the image")
	f.Run(1, "image", "prune", local, "Tool 1").Says(`the image name "Tool 1" is not valid`).Lacks("removed")
	f.Run(0, "image", "prune").Lacks(pulled, local)
	f.Run(0, "image", "list").Prints(pulled, "in use")
	f.Run(0, "terminate", busy)
	f.Run(1, "wait", busy)
	awaitNoImageInUse(t, f.Shell)
	f.Run(0, "image", "prune").Prints("removed " + pulled).Lacks(local)
	f.Run(0, "image", "prune", "--node", "a", listed[0].Images[1].ID[len("sha256:"):][:12]).Prints("a: removed " + local)
	f.Run(0, "image", "prune", "--all").Prints("a: removed nothing", "b: removed "+local)

	f.Run(1, "image", "list", "--node", "plain").Says("the node plain keeps no images")
	f.Run(1, "image", "list", "--node", "nowhere").Says("not found")
	b.Stop()
	f.Run(1, "image", "list", "--node", "b").Says("the node b is away")
	f.Run(0, "image", "list").Prints("a: 0 images").Says("away: b")
}

func TestATaskGoesToTheNodeThatHasItsImage(t *testing.T) {
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	f, name := newFleet(t), imagetest.NewRegistry(t).Host+"/tool:1"
	f.join("a", "-driver", "oci")
	f.join("b", "-driver", "oci")
	archive := savedImage(t, name, "loaded")
	// Whichever node wins a tie, one of the two rounds goes against it.
	for _, node := range []string{"a", "b"} {
		awaitNoImageInUse(t, f.Shell)
		f.Run(0, "image", "prune", "--all")
		f.Run(0, "image", "load", archive, "--node", node)
		f.Run(0, "logs", "-f", f.Submit(markReader(name, "Never"))).Prints("loaded on " + node)
	}
}

func TestALaptopNeedsNeitherARegistryNorAnAgent(t *testing.T) {
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	s, name := harness.NewShell(t), imagetest.NewRegistry(t).Host+"/tool:1"
	archive, cache := savedImage(t, name+"-built", "loaded"), filepath.Join(s.Dir, ".cache", "weir", "images")
	s.Run(3, "image", "load", archive).Says("`weir image load --local`")
	s.Run(2, "image", "list", "--local", "--node", "a").Says("no cluster")
	s.Run(2, "image", "list", "--image-cache", "x").Says("go with --local")
	s.Run(0, "image", "list", "--local").Prints("0 images")
	if _, err := os.Stat(filepath.Dir(cache)); err == nil {
		t.Error("the cache was made before any image came")
	}
	s.Run(0, "image", "load", "--local", archive, "--name", name).Prints("loaded " + name).Says("`-driver oci`")
	s.Run(0, "run", "-driver", "oci", s.File("w.yaml", markReader(name, "Never"))).Prints("loaded on")
	s.Run(0, "image", "list", "--local", "--image-cache", "other").Prints("0 images")

	// The cache must lie outside /tmp to test this, since exec tasks have their own.
	outside, err := os.MkdirTemp("/var/tmp", "weir-")
	harness.Must(t, err)
	defer os.RemoveAll(outside)
	s.Run(0, "image", "load", "--local", archive, "--image-cache", filepath.Join(outside, "images"))
	harness.Must(t, os.WriteFile(filepath.Join(outside, "beside"), nil, 0o644))
	look := s.File("look.yaml", workflow("", script("main", "echo seen: $(cd "+outside+"; find . -mindepth 1 | sort).")))
	s.Run(0, "run", "-driver", "exec", "-image-cache", filepath.Join(outside, "images"), look).Prints("seen: ./beside ./images.").Says("only `-driver oci` uses them")
	s.Run(0, "image", "prune", "--local", "--all").Prints("removed " + name)
}

func TestANodeUsesItsMirrorsAndAuthorities(t *testing.T) {
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	s, origin, mirror := harness.NewShell(t), imagetest.NewRegistry(t), imagetest.NewRegistry(t)
	mirror.Push("hub/app:1", marked(t, "mirrored"))
	secured := httptest.NewTLSServer(mirror)
	defer secured.Close()
	ca := s.File("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secured.Certificate().Raw})))
	rule, file := origin.Host+"="+secured.Listener.Addr().String()+"/hub", s.File("w.yaml", markReader(origin.Host+"/app:1", "Always"))

	s.Run(1, "run", "-driver", "oci", "-registry-mirror", rule, file).Prints("certificate")
	s.Run(0, "run", "-driver", "oci", "-registry-mirror", rule, "-registry-ca", ca, file).Prints("mirrored on")
	a := s.Agent("-dev", "-config", s.File("agent.hcl", fmt.Sprintf("driver = \"oci\"\nregistry_mirrors = [%q]\nregistry_cas = [%q]\nimage_cache = \"own\"\n", rule, ca)))
	a.AwaitReady()
	a.Run(0, "image", "pull", origin.Host+"/app:1").Prints("pulled")
	if _, err := os.Stat(filepath.Join(s.Dir, "own")); err != nil {
		t.Error(err)
	}
	s.Run(2, "agent", "-dev", "-registry-mirror", "nowhere").Says("REGISTRY=HOST")
	s.Run(2, "agent", "-dev", "-registry-ca", file).Says("no certificate")
	s.Run(2, "agent", "-server", "-data-dir", "d", "-image-budget", "1Gi").Says("describe a node")
}

func TestOnlyConsentOrASecretOpensAPrivateRegistry(t *testing.T) {
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	registry, f := imagetest.NewRegistry(t), newFleet(t)
	name, config := registry.Push("app:1", marked(t, "private")), requireLogin(registry)
	f.File(".docker/config.json", config)
	f.join("plain", "-driver", "oci")
	f.join("trusting", "-driver", "oci", "-allow-docker-logins")
	f.Run(1, "image", "pull", name).Prints("trusting: pulled").Says("plain: cannot pull")

	f.Run(0, "apply", "-n", "team", f.File("secrets.yaml", fmt.Sprintf(
		"{kind: Secret, metadata: {name: login}, stringData: {.dockerconfigjson: %q}}\n---\n{kind: Secret, metadata: {name: other}, stringData: {a: b}}\n", config)))
	f.Run(1, "image", "pull", name, "--node", "plain", "--secret", "login").Says("login", "not found")
	f.Run(1, "image", "pull", name, "--node", "plain", "--secret", "other", "-n", "team").Says("no key .dockerconfigjson")
	f.Run(0, "image", "pull", name, "--node", "plain", "--secret", "login", "-n", "team").Prints("plain: pulled").Lacks("opensesame")
	f.Run(0, "image", "list", "--node", "plain").Prints("pulled with a Secret")

	file := f.File("w.yaml", markReader(name, "Always"))
	f.Run(1, "run", "-driver", "oci", "-allow-docker-logins=false", file).Prints("cannot pull")
	f.Run(0, "run", "-driver", "oci", file).Prints("private on")
}

func TestAPullShowsItsProgressAndEndsWithItsCommand(t *testing.T) {
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	registry, f := imagetest.NewRegistry(t), newFleet(t)
	f.join("a", "-driver", "oci")
	name := registry.Push("app:1", marked(t, "slow"))
	asked, givenUp := make(chan struct{}, 100), make(chan struct{}, 100)
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/blobs/") {
			registry.Handler.ServeHTTP(w, r)
			return
		}
		asked <- struct{}{}
		<-r.Context().Done()
		givenUp <- struct{}{}
	})
	pull := f.Start("image", "pull", name)
	pull.Await("a: pulling")
	harness.Until(t, "the node has asked for a blob", func() bool { return len(asked) > 0 })
	pull.Kill()
	harness.Until(t, "the node has given the pull up", func() bool { return len(givenUp) == len(asked) })
	registry.Intercept(nil)
	f.Run(0, "image", "pull", name).Prints("a: pulled")
}

func TestTheRoutesForImagesKeepToTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	registry := imagetest.NewRegistry(t)
	c := newContract(t, harness.Dev(t, "-name", "w", "-driver", "oci"))
	c.all("GET /v1/node/{name}/images")
	c.ok("POST /v1/node/{name}/images/pull?namespace=default", fmt.Sprintf(`{"image": %q}`, registry.Push("app:1", marked(t, "pulled"))))
	c.ok("POST /v1/node/{name}/images/load?image=tool", string(imagetest.Save(t, "built:1", marked(t, "loaded"))))
	c.all("GET /v1/node/{name}/images")
	c.ok("POST /v1/node/{name}/images/prune", `{"all": true}`)
	c.expect(http.StatusBadRequest, "POST /v1/node/{name}/images/pull", `{"image": "Not A Name"}`)
}

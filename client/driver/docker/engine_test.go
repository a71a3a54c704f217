package docker

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

func TestFindTakesTheFirstEngineThatAnswers(t *testing.T) {
	root := must(os.MkdirTemp("", "weir-")) // a socket's path is short
	defer os.RemoveAll(root)
	env := map[string]string{"HOME": root + "/h", "XDG_RUNTIME_DIR": root + "/x"}
	look := func() (string, error) { return find(t.Context(), func(name string) string { return env[name] }, root) }
	listen := func(socket, version string) string {
		socket = filepath.Join(root, socket)
		check(t, os.MkdirAll(filepath.Dir(socket), 0o700))
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", version) })}
		listener := must(net.Listen("unix", socket))
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
		return "unix://" + socket
	}

	_, err := look()
	wantError(t, err, "DOCKER_HOST is not set", root+"/var/run/docker.sock", root+"/h/.colima/default/docker.sock", root+"/x/podman/podman.sock")
	listen("var/run/docker.sock", "")
	_, err = look()
	wantError(t, err, "docker.sock (what answers is not an engine)")
	for _, socket := range []string{"run/podman/podman.sock", "x/podman/podman.sock", "h/.colima/default/docker.sock", "h/.docker/run/docker.sock"} {
		want := listen(socket, "1.41")
		if got, err := look(); got != want {
			t.Errorf("found %q, %v; want %q", got, err, want)
		}
	}

	env["DOCKER_HOST"] = listen("own.sock", "1.41")
	if got, err := look(); got != env["DOCKER_HOST"] {
		t.Errorf("found %q, %v; want DOCKER_HOST", got, err)
	}
	env["DOCKER_HOST"] = "unix://" + root + "/absent.sock"
	_, err = look()
	wantError(t, err, "no container engine answers at DOCKER_HOST, "+env["DOCKER_HOST"])
	env["DOCKER_HOST"] = root + "/own.sock"
	_, err = look()
	wantError(t, err, "must start with unix:// or tcp://")
}

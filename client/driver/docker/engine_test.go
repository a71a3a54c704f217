package docker

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/weirflow/weir/client/driver"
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

	use := func(name, host string) {
		meta := fmt.Sprintf("%s/h/.docker/contexts/meta/%x/meta.json", root, sha256.Sum256([]byte(name)))
		check(t, driver.WriteMounted(meta, fmt.Sprintf(`{"Name":%q,"Metadata":{},"Endpoints":{"docker":{"Host":%q,"SkipTLSVerify":false}}}`, name, host), 0o600))
		check(t, os.WriteFile(root+"/h/.docker/config.json", fmt.Appendf(nil, `{"auths":{},"currentContext":%q}`, name), 0o600))
	}
	wantFound := func(what, want string) {
		t.Helper()
		if got, err := look(); got != want {
			t.Errorf("%s: found %q, %v; want %q", what, got, err, want)
		}
	}
	usual, chosen := "unix://"+root+"/h/.docker/run/docker.sock", listen("chosen.sock", "1.41")
	use("remote", "ssh://127.0.0.1:1")
	wantFound("with a remote context", usual)
	use("stopped", "unix://"+root+"/absent.sock")
	wantFound("with a context that is not running", usual)
	use("chosen", chosen)
	wantFound("with a current context", chosen)
	env["DOCKER_CONFIG"] = root + "/elsewhere"
	wantFound("with other settings", usual)
	env["DOCKER_CONFIG"], env["DOCKER_CONTEXT"] = "", "default"
	wantFound("with the default context", usual)
	use("another", usual)
	env["DOCKER_CONTEXT"] = "chosen"
	wantFound("with DOCKER_CONTEXT", chosen)
	for name, want := range map[string]string{"stopped": "absent.sock", "remote": "must start with", "unknown": `cannot read the context "unknown"`} {
		env["DOCKER_CONTEXT"] = name
		_, err = look()
		wantError(t, err, "DOCKER_CONTEXT", want)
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

// Package format opens, with the built binary, the data that each stored format's first release wrote.
// The data of a released format is never changed. write_test.go says what is in it, and adds a new format's.
package format

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// The files of a format's folder in testdata.
const (
	serverFile  = "server.tar.gz"
	clientFile  = "client.tar.gz"
	backupFile  = "weir.backup"
	listingFile = "listing.json.gz"
)

const (
	// secret is that of the first token, and request the ID under which the workflow midway was submitted.
	secret  = "THEFIRSTTOKENOFTHEFIXTURES"
	request = "submit-midway"
	// serverAddress stands, in a client's file of its cluster, for a port that some other program may have by now.
	serverAddress = "SERVER_ADDRESS"
)

// workspace is a folder for a server and a client. Tasks reach the test through commands on the PATH, so the stored state holds no path.
type workspace struct {
	*harness.Shell
	t   *testing.T
	rpc string
}

func newWorkspace(t *testing.T) *workspace {
	shell := harness.NewShell(t)
	s := &workspace{t: t, rpc: harness.ClosedAddress(t)}
	s.Shell = shell.With("PATH="+filepath.Join(shell.Dir, "bin")+string(filepath.ListSeparator)+os.Getenv("PATH"), "WEIR_TOKEN="+secret)
	for name, script := range map[string]string{
		"note":      `echo "$*" >> "$DIR/notes"`,
		"at-gate":   `read -r _ < "$DIR/gate"`,
		"is-mended": `test -e "$DIR/mended"`,
	} {
		harness.Must(t, os.Chmod(s.path(s.File("bin/"+name, "#!/bin/sh\n"+script+"\n")), 0o755))
	}
	return s
}

func (s *workspace) path(parts ...string) string {
	return filepath.Join(s.Dir, filepath.Join(parts...))
}

// serverFlags keep every workflow from expiring, and every node from being counted as lost.
func (s *workspace) serverFlags() []string {
	return []string{
		"-server", "-name", "server", "-data-dir", "server", "-bootstrap-expect", "1", "-rpc-addr", s.rpc, "-serf-addr", "127.0.0.1:0",
		"-retention-age", "0", "-archive-age", "0", "-disconnect-after", "1h", "-lost-after", "1h",
	}
}

// server is an agent, with a client that has the first token.
type server struct {
	*harness.Agent
	api *api.Client
}

func (s *workspace) startServer() server {
	agent := s.Agent(s.serverFlags()...)
	agent.AwaitReady()
	client, err := api.New(api.Config{Addresses: []string{agent.Address}, Token: secret})
	harness.Must(s.t, err)
	return server{agent, client}
}

func (s *workspace) startClient() *harness.Agent {
	agent := s.Agent("-client", "-name", "node", "-data-dir", "client", "-servers", s.rpc, "-driver", "raw_exec",
		"-resource", "cpu=2", "-resource", "memory=1Gi", "-resource", "example.com/device=1", "-taint", "spare=yes:PreferNoSchedule",
		"-label", "kubernetes.io/hostname=node", "-label", "beta.kubernetes.io/hostname=node")
	agent.AwaitReady()
	return agent
}

// unpack puts a data folder in place. Its files get the present time, so no log is removed for its age.
func (s *workspace) unpack(archive string) {
	files := tar.NewReader(gunzip(s.t, archive))
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		harness.Must(s.t, err)
		if header.Typeflag == tar.TypeDir {
			harness.Must(s.t, os.MkdirAll(s.path(header.Name), 0o700))
			continue
		}
		data, err := io.ReadAll(files)
		harness.Must(s.t, err)
		if header.Name == "client/cluster" {
			data = []byte(strings.ReplaceAll(string(data), serverAddress, s.rpc))
		}
		harness.Must(s.t, os.WriteFile(s.path(header.Name), data, 0o600))
	}
}

func gunzip(t *testing.T, path string) io.Reader {
	file, err := os.Open(path)
	harness.Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	plain, err := gzip.NewReader(file)
	harness.Must(t, err)
	return plain
}

// only returns the one file that matches a pattern.
func (s *workspace) only(pattern string) string {
	s.t.Helper()
	paths, _ := filepath.Glob(s.path(pattern))
	if len(paths) != 1 {
		s.t.Fatalf("%s matches %v", pattern, paths)
	}
	return paths[0]
}

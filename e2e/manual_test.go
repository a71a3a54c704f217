package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
)

// The blocks of docs/operate/cluster.md that need real machines, by their beginnings. machine.start stands in for them.
const (
	copyBlock    = "for host in s1 s2 s3; do scp "
	installBlock = "role=server "
	startBlock   = "sudo systemctl enable "
	ubuntuBlock  = "weir apparmor "
)

// clusterSteps returns the blocks of the page that every reader follows.
func clusterSteps(t *testing.T) []codeBlock {
	return slices.DeleteFunc(codeBlocks(t, "operate/cluster.md"), func(b codeBlock) bool { return strings.HasPrefix(b.text, ubuntuBlock) })
}

func TestTheClusterPageLeadsToASecuredCluster(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	var printed []string
	for _, b := range clusterSteps(t) {
		r.unused = slices.DeleteFunc(r.unused, func(name string) bool { return b.language == "sh" && strings.Contains(b.text, name) })
		switch {
		case b.language != "sh":
			r.save(b)
		case strings.HasPrefix(b.text, copyBlock):
			r.copied = r.skip(b)
		case strings.HasPrefix(b.text, installBlock):
			for _, m := range r.machines {
				m.start(r, r.skip(b))
			}
			// On loopback the servers would start without -acl too, but the page's would not.
			r.sh(1, "WEIR_CACERT=tls/ca.pem WEIR_ADDR="+r.machines[0].http+" weir server members").Says("needs a token and has none yet")
		case strings.HasPrefix(b.text, "sudo "):
			r.skip(b)
		default:
			printed = append(printed, r.sh(0, r.localize(b.text)).Stdout)
		}
	}
	if len(r.unused) > 0 {
		t.Errorf("nothing on the page uses %v", r.unused)
	}
	if all := strings.Join(printed, ""); strings.Count(all, "hello from data") != 4 {
		t.Errorf("the page's commands printed:\n%s", all)
	}

	r.sh(1, "weir list -n default").Says("data-team lacks read rights")
	r.sh(1, "WEIR_TOKEN= weir list").Says("needs a token")
	r.sh(0, `export WEIR_TOKEN="$(cat admin.token)"; weir operator check`)
	harness.Until(t, "three voters are healthy and two nodes ready", func() bool {
		peers := harness.JSON[[]api.Server](r.sh(0, "weir operator raft list-peers -o json"))
		peers = slices.DeleteFunc(peers, func(s api.Server) bool { return !s.Healthy || s.Role == api.RoleNonVoter })
		nodes := harness.JSON[[]api.Node](r.sh(0, "weir node status -o json"))
		nodes = slices.DeleteFunc(nodes, func(n api.Node) bool { return n.Status != api.NodeReady })
		return len(peers) == 3 && len(nodes) == 2
	})
	r.followOperatorPages()
	for _, m := range slices.Backward(r.machines) {
		m.agent.Signal(syscall.SIGTERM)
		m.agent.Wait(0).Prints("https://" + m.http)
	}
}

// followOperatorPages runs the commands of the pages that work on a running cluster and need no real machine.
func (r *reader) followOperatorPages() {
	r.t.Helper()
	for _, page := range []string{"servers", "nodes", "settings", "security", "tokens", "monitoring", "recovery", "troubleshooting", "releases", "backups"} {
		for _, b := range codeBlocks(r.t, "operate/"+page+".md") {
			switch {
			case b.language == "sh":
				// s4 is a server that a page adds to the certificate. It is never dialled.
				r.sh(0, r.localize(strings.ReplaceAll(b.text, "s4.example.com", "localhost")))
			case fileName.MatchString(b.text):
				r.save(b)
			}
		}
	}
}

type codeBlock struct{ language, text string }

func codeBlocks(t *testing.T, page string) (blocks []codeBlock) {
	t.Helper()
	text, err := os.ReadFile(harness.Path("docs", page))
	if err != nil {
		t.Fatal(err)
	}
	for i, part := range strings.Split(string(text), "```") {
		if i%2 == 1 {
			language, code, _ := strings.Cut(part, "\n")
			blocks = append(blocks, codeBlock{language, code})
		}
	}
	return blocks
}

// reader follows the manual in one shell, with every machine on loopback.
type reader struct {
	*harness.Shell
	t        *testing.T
	machines []*machine
	// drivers and image stand in for the page's. The image is on loopback, or is empty if oci does not work here.
	drivers, image string
	// files are those that the page has shown so far. unused has the ones that no command has named yet.
	files  map[string]string
	unused []string
	// copied is the block that brings files to the machines.
	copied string
}

func newReader(t *testing.T) *reader {
	r := &reader{Shell: harness.NewShell(t), t: t, files: map[string]string{}}
	for _, name := range []string{"s1", "s2", "s3", "c1", "c2"} {
		m := &machine{name: name, role: "client", http: harness.ClosedAddress(t)}
		if name[0] == 's' {
			m.role, m.rpc, m.gossip = "server", harness.ClosedAddress(t), harness.ClosedAddress(t)
		}
		r.machines = append(r.machines, m)
	}
	r.File("variables", "")
	// The page tells those who cannot have exec to take raw_exec.
	r.drivers = r.sh(0, fmt.Sprintf(`weir run -driver exec '%s' >&2 && printf '"exec"' || printf '"raw_exec"'`, harness.Path("examples", "hello.yaml"))).Stdout
	// A subtest can be skipped by itself, and the reader then does without images.
	t.Run("the machine can run images", func(probe *testing.T) {
		harness.NeedsDriver(probe, "oci")
		r.drivers, r.image = pageDrivers, imagetest.NewRegistry(t).Push(pageImage, imagetest.BusyBox(probe))
	})
	return r
}

// These are what the cluster page gives its clients, and what its workflow names.
const pageDrivers, pageImage = `"oci", "exec"`, "busybox:1.37"

var imageField = regexp.MustCompile(`\bimage: \S+`)

// sh runs commands until one fails. What they export stays set for the next ones.
func (r *reader) sh(code int, commands string) harness.Result {
	r.t.Helper()
	return r.StartWith(func(cmd *exec.Cmd) {
		script := fmt.Sprintf(". ./variables\nPATH='%s':$PATH\n%s\nexport -p > variables", filepath.Dir(cmd.Path), commands)
		cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-ec", script}
	}).Wait(code)
}

// save writes a block to the file that its first line names.
func (r *reader) save(b codeBlock) {
	r.t.Helper()
	name := r.find(fileName.String(), b.text)
	r.files[name], r.unused = b.text, append(r.unused, name)
	r.File(name, imageField.ReplaceAllLiteralString(b.text, fmt.Sprintf("image: %q", r.image)))
}

var installing = regexp.MustCompile(`^(for host in [\w ]+; do scp |role=|rm -r |sudo (useradd|usermod|apt-get install|install|systemctl) )`)

// skip returns the text of a block that is not run, after checking that it only installs.
func (r *reader) skip(b codeBlock) string {
	r.t.Helper()
	for line := range strings.Lines(b.text) {
		if !installing.MatchString(line) {
			r.t.Fatalf("this line is in a block that is not run: %s", line)
		}
	}
	return b.text
}

func (r *reader) find(pattern, text string) string {
	r.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		r.t.Fatalf("nothing matches %s in this block:\n%s", pattern, text)
	}
	return match[1]
}

// foreign is what must not be left in anything that is run.
var foreign = regexp.MustCompile(`\.example\.com|0\.0\.0\.0|(^|[\s"=])/(etc|var|usr)/|\b(sudo|scp|ssh|systemctl|useradd)\b`)

// localize puts loopback addresses in place of the page's hosts. Where the page relies on a default port, the key says which it is.
func (r *reader) localize(text string) string {
	r.t.Helper()
	var local strings.Builder
	for line := range strings.Lines(text) {
		key, _, _ := strings.Cut(line, " ")
		for _, m := range r.machines {
			host, address := m.name+".example.com", map[string]string{"join": m.gossip, "servers": m.rpc}[key]
			line = strings.NewReplacer(host+":2746", m.http, host, cmp.Or(address, "127.0.0.1"), "0.0.0.0", "127.0.0.1").Replace(line)
		}
		local.WriteString(line)
	}
	if word := foreign.FindString(local.String()); word != "" {
		r.t.Fatalf("%q needs a real machine, and this block is not listed as doing so:\n%s", word, text)
	}
	return local.String()
}

// machine is one of the page's hosts: a folder that stands for its root, and ports of its own.
type machine struct {
	name, role        string
	http, rpc, gossip string
	agent             *harness.Process
}

// start puts the machine's files where the page's install commands do, and runs the unit's command.
func (m *machine) start(r *reader, install string) {
	r.t.Helper()
	// An agent starts in the reader's folder, so these paths lead into the machine's.
	rooted := strings.NewReplacer("/etc/", m.name+"/etc/", "/var/", m.name+"/var/").Replace
	sources := strings.Fields(r.find(`\b`+m.name+`\b.*; do scp -r (.*) \$host`, r.copied))
	if want := []string{"weir", "weir.service", m.role + ".hcl", "tls/" + m.role}; !slices.Equal(sources, want) {
		r.t.Fatalf("the page copies %v to %s, want %v", sources, m.name, want)
	}
	tlsDir := filepath.Join(r.Dir, rooted(r.find(`-t (\S+) \$role/\*`, install)))
	if err := os.CopyFS(tlsDir, os.DirFS(filepath.Join(r.Dir, "tls", m.role))); err != nil {
		r.t.Fatal(err)
	}
	config := strings.ReplaceAll(r.files[m.role+".hcl"], pageDrivers, r.drivers)
	r.File(rooted(r.find(`\$role\.hcl (\S+)`, install)), r.localize(rooted(config)))

	unit := r.files["weir.service"]
	if mode := r.find(`(?m)^KillMode=(.*)`, unit); mode != "process" {
		r.t.Errorf("under KillMode=%s a restart kills the tasks", mode)
	}
	program := regexp.QuoteMeta(r.find(`install -m 755 weir (\S+)`, install))
	args := strings.Fields(rooted(r.find(`(?m)^ExecStart=`+program+` (.*)`, unit)))
	args = append(args, "-name", m.name, "-http-addr", m.http)
	if m.role == "server" {
		args = append(args, "-rpc-addr", m.rpc, "-serf-addr", m.gossip)
	}
	m.agent = r.Start(args...)
	m.agent.Await("has started")
}

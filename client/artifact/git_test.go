package artifact

import (
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

// gitServer serves "repo", to those with the password. Its branch "local" has a submodule that is a path on the host.
func gitServer(t *testing.T) (dir, url string) {
	binary, err := exec.LookPath("git")
	if err != nil {
		testenv.Lacks(t, "git", err)
	}
	dir = t.TempDir()
	sh(t, dir, `commit() { echo $1 > file; git add -A; git commit -qm $1; }
		git init -qb main sub; cd sub; commit inner
		git init -qb main ../repo; cd ../repo; ln -s file link; commit one; git tag v1
		git checkout -q --detach; commit proposed; git update-ref refs/pull/1/head HEAD
		git checkout -qb side main; commit side
		git checkout -q main; git -c protocol.file.allow=always submodule -q add ../sub; commit two
		git checkout -qb local; git config -f .gitmodules submodule.sub.url "$PWD/../sub"; commit local; git checkout -q main`)
	backend := &cgi.Handler{Path: binary, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
	return dir, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !hasPassword(r) {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}) + "/repo"
}

func gitInput(source spec.GitArtifact) *structs.ArtifactInput {
	return input(structs.Artifact{Location: structs.Location{Git: &source}})
}

func TestGitChecksOut(t *testing.T) {
	testenv.Slow(t)
	dir, url := gitServer(t)
	s := Open(t.TempDir())
	startAgent(t, s, nil)
	const look = `cat link; git rev-list --count HEAD; git for-each-ref --format='%(refname:lstrip=-1)' refs/remotes/origin/side refs/pull; cat sub/file 2>/dev/null || :; git status -s`
	for _, c := range []struct {
		source spec.GitArtifact
		want   string
	}{
		{spec.GitArtifact{}, "two 2 side inner"},
		{spec.GitArtifact{Depth: new(int64(1)), DisableSubmodules: true}, "two 1 side"},
		{spec.GitArtifact{Branch: "main", SingleBranch: true}, "two 2 inner"},
		{spec.GitArtifact{Revision: "side"}, "side 2 side"},
		{spec.GitArtifact{Revision: "v1"}, "one 1 side"},
		{spec.GitArtifact{Revision: sh(t, dir+"/repo", "git rev-parse --short v1")}, "one 1 side"},
		{spec.GitArtifact{Revision: "refs/pull/1/head"}, "proposed 2 side"},
		{spec.GitArtifact{Fetch: []string{"refs/pull/*:refs/pull/*"}, Revision: "pull/1/head"}, "proposed 2 head side"},
	} {
		c.source.Repo, c.source.UsernameSecret, c.source.PasswordSecret = url, userRef, passwordRef
		if got := sh(t, must(load(t, s, gitInput(c.source)))+"/in", look); got != c.want {
			t.Errorf("%+v gave %q, want %q", c.source, got, c.want)
		}
	}
	inURL := strings.Replace(url, "//", "//key:hush-hush@", 1)
	if got := sh(t, must(load(t, s, gitInput(spec.GitArtifact{Repo: inURL}))), "cat in/file; grep -rl hush . || :"); got != "two" {
		t.Errorf("a password in the URL gave %q", got)
	}
	wantRefusal(t, s, gitInput(spec.GitArtifact{Repo: url}), "could not read Username")
	wantRefusal(t, s, gitInput(spec.GitArtifact{Repo: inURL, Revision: "nothing"}), `no revision "nothing"`)
	wantRefusal(t, s, gitInput(spec.GitArtifact{Repo: inURL, Branch: "local"}), "transport 'file' not allowed")
	wantTree(t, s.dir+"/git")
}

func TestGitGivesSSHOnlyTheOrdersKey(t *testing.T) {
	dir, _ := gitServer(t)
	bin := t.TempDir()
	const ssh = `#!/bin/sh
case "$*" in "-F $HOME/ssh_config -i "*"StrictHostKeyChecking=yes"*) ;; *) exit 1;; esac
grep -qx hush-hush "$4" || { echo "Permission denied" >&2; exit 1; }
for last; do :; done; exec sh -c "$last"`
	check(os.WriteFile(filepath.Join(bin, "ssh"), []byte(ssh), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	s := Open(t.TempDir())
	startAgent(t, s, nil)
	source := spec.GitArtifact{Repo: "git@127.0.0.1:" + dir + "/repo"}
	wantRefusal(t, s, gitInput(source), "Permission denied")
	source.SSHPrivateKeySecret = passwordRef
	if got := sh(t, must(load(t, s, gitInput(source))), "cat in/file in/sub/file"); got != "two inner" {
		t.Errorf("the checkout has %q", got)
	}
}

func TestGitLogsInAsGitUnlessTheAddressNamesAUser(t *testing.T) {
	binary, err := exec.LookPath("ssh")
	if err != nil {
		testenv.Lacks(t, "ssh", err)
	}
	// With -G, the real ssh prints the settings that it would connect with, and does not connect.
	bin := t.TempDir()
	check(os.WriteFile(filepath.Join(bin, "ssh"), []byte("#!/bin/sh\n"+binary+` -G "$@" | grep '^user ' >&2; exit 1`), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	s := Open(t.TempDir())
	startAgent(t, s, nil)
	for repo, user := range map[string]string{
		"ssh://127.0.0.1/repo": "git", "ssh://127.0.0.1:2222/a@b": "git", "127.0.0.1:repo": "git",
		"ssh://ada@127.0.0.1/repo": "ada", "ada@127.0.0.1:repo": "ada",
	} {
		wantRefusal(t, s, gitInput(spec.GitArtifact{Repo: repo}), "user "+user+" ")
	}
}

func TestGitRefusesWhatIsNotARemoteRepository(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	s, dir := Open(t.TempDir()), t.TempDir()
	startAgent(t, s, nil)
	for _, repo := range []string{"", dir, "./a:b", "file://" + dir, "ext::true", "--upload-pack=true", "-oOption=1:a", "ssh://-oOption=1/a", "a@-b:c"} {
		wantRefusal(t, s, gitInput(spec.GitArtifact{Repo: repo}), "git.repo must be")
	}
	const repo = "http://127.0.0.1/repo"
	wantRefusal(t, s, gitInput(spec.GitArtifact{Repo: repo, Fetch: []string{"--upload-pack=true"}}), "dash")
	wantRefusal(t, s, gitInput(spec.GitArtifact{Repo: repo, SingleBranch: true}), "needs git.branch")
	wantRefusal(t, s, gitInput(spec.GitArtifact{Repo: repo}), "needs git on the node")
}

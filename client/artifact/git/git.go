// Package git is the store of artifacts that are checkouts of a git repository. It can only be read.
// Start with Relay, which makes the checkout.
package git

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/artifact/relay"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
)

type remote struct{ backend.Base }

func Open(base backend.Base) (backend.Backend, error) { return &remote{base}, nil }

func checkoutsIn(dir string) string { return filepath.Join(dir, "git") }

// RemoveCheckouts removes those that a killed agent has left in dir. Any that stay are in nobody's way.
func RemoveCheckouts(dir string) { _ = driver.RemoveAll(checkoutsIn(dir)) }

// Get has the agent make the checkout, because the supervisor cannot wait for a command of its own.
// The read cannot resume, since no two checkouts are the same byte for byte.
func (r *remote) Get(ctx context.Context, _ string) (backend.Content, error) {
	return backend.Content{ReadCloser: relay.NewReader(ctx, r.Base, false), Entries: true}, nil
}

// Relay makes a fresh checkout, and writes its entries as a plain tarball.
func (r *remote) Relay(ctx context.Context, _ transport.Caller, w io.Writer) (err error) {
	const frameBytes = 128 << 10
	defer func() {
		if disk.IsFull(err) {
			err = driver.FileError("making a checkout", err)
		}
	}()
	if err := checkOptions(r.Request.Git); err != nil {
		return err
	}
	if err := os.MkdirAll(checkoutsIn(r.Dir), 0o700); err != nil {
		return err
	}
	home, err := os.MkdirTemp(checkoutsIn(r.Dir), "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, driver.RemoveAll(home)) }()
	g, err := r.newRunner(home)
	if err != nil {
		return err
	}
	if err := g.checkOut(ctx, r.Request.Git); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, frameBytes)
	archive := tar.NewWriter(buffered)
	if err := archive.AddFS(os.DirFS(g.workTree)); err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func checkOptions(source *spec.GitArtifact) error {
	for _, word := range append([]string{source.Revision, source.Branch}, source.Fetch...) {
		if strings.HasPrefix(word, "-") {
			return fmt.Errorf("git.revision, git.branch and git.fetch cannot begin with a dash, as %.80q does", word)
		}
	}
	if source.SingleBranch && source.Branch == "" {
		return errors.New("git.singleBranch needs git.branch")
	}
	if source.Depth != nil && *source.Depth < 0 {
		return errors.New("git.depth cannot be negative")
	}
	return nil
}

// checkOut clones the repository into the work tree, and then fetches and checks out what the source asks for.
func (g *runner) checkOut(ctx context.Context, source *spec.GitArtifact) error {
	var depth []string
	if source.Depth != nil && *source.Depth > 0 {
		depth = []string{"--depth=" + strconv.FormatInt(*source.Depth, 10)}
	}
	fetch := func(refspecs ...string) error {
		return g.run(ctx, "fetch", append(depth, "--update-head-ok"), append([]string{"origin"}, refspecs...)...)
	}
	options := append([]string{"--no-single-branch"}, depth...)
	if source.SingleBranch {
		options[0] = "--single-branch"
	}
	if source.Branch != "" {
		options = append(options, "--branch="+source.Branch)
	}
	if source.Revision != "" {
		options = append(options, "--no-checkout")
	}
	if err := g.run(ctx, "clone", options, g.repo, "."); err != nil {
		return err
	}
	if len(source.Fetch) > 0 {
		if err := fetch(source.Fetch...); err != nil {
			return err
		}
	}
	if source.Revision != "" {
		commit := g.resolve(ctx, source.Revision, "origin/"+source.Revision)
		if commit == "" {
			// The clone lacks a revision that is beyond its depth, or on no branch.
			if err := fetch(source.Revision); err != nil {
				return fmt.Errorf("the repository has no revision %.80q: %w", source.Revision, err)
			}
			commit = "FETCH_HEAD"
		}
		if err := g.run(ctx, "checkout", []string{"--force", "--detach", commit}); err != nil {
			return err
		}
	}
	if _, err := os.Lstat(filepath.Join(g.workTree, ".gitmodules")); err != nil || source.DisableSubmodules {
		return nil
	}
	return g.run(ctx, "submodule", []string{"update", "--init", "--recursive"})
}

// resolve returns the commit of the first name that has one, or nothing.
func (g *runner) resolve(ctx context.Context, names ...string) string {
	for _, name := range names {
		if commit, err := g.output(ctx, "rev-parse", "--verify", "--quiet", name+"^{commit}"); err == nil {
			return commit
		}
	}
	return ""
}

var (
	protocols = []string{"https", "http", "ssh", "git"}
	// shortSSH matches [user@]host:path. A second colon would name a remote helper, as in ext::command.
	shortSSH = regexp.MustCompile(`^(\w[\w.+-]*@)?\w[\w.-]*:[^:-]`)
	// inheritedVariables are all that git gets of the agent's environment.
	inheritedVariables = []string{
		"PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO",
		"http_proxy", "https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY",
	}
)

// credentialHelper gives git the password from the environment. printf is built into the shell, so no command line shows it.
const credentialHelper = `!f() { printf 'username=%s\npassword=%s\n' "$WEIR_GIT_USERNAME" "$WEIR_GIT_PASSWORD"; }; f`

// runner runs the host's git in a home folder of its own, with none of the host's configuration, keys or repositories.
type runner struct {
	repo, workTree string
	env            []string
	// secret is kept out of messages: the password, or a user name that is a token.
	secret string
}

// parseRepo checks a repository's address. For HTTP it returns repo without the user and password, and web with them.
func parseRepo(given string) (repo string, web *url.URL, err error) {
	if !strings.Contains(given, "://") && shortSSH.MatchString(given) {
		return given, nil, nil
	}
	address, err := url.Parse(given)
	if err != nil || !slices.Contains(protocols, address.Scheme) || address.Host == "" || address.Host[0] == '-' {
		return "", nil, errors.New("git.repo must be an https, http, ssh or git URL, or user@host:path")
	}
	if !strings.HasPrefix(address.Scheme, "http") {
		if _, has := address.User.Password(); has {
			return "", nil, errors.New("git.repo can have a password only over http or https")
		}
		return given, nil, nil
	}
	bare := *address
	bare.User = nil
	return bare.String(), address, nil
}

// newRunner sets up home with the configuration of git and ssh, the SSH key and an empty work tree.
func (r *remote) newRunner(home string) (*runner, error) {
	source := r.Request.Git
	repo, web, err := parseRepo(source.Repo)
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("git"); err != nil {
		return nil, errors.New("a git artifact needs git on the node, and there is none on the agent's PATH")
	}
	user, password := r.SecretLine(source.UsernameSecret), r.SecretLine(source.PasswordSecret)
	if web != nil && user == "" && password == "" {
		user = web.User.Username()
		password, _ = web.User.Password()
	}
	if strings.ContainsAny(user+password, "\r\n\x00") {
		return nil, errors.New("git's user name and password must each be one line")
	}
	hostKeys := "-o StrictHostKeyChecking=yes"
	if source.InsecureIgnoreHostKey {
		hostKeys = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
	}
	g := &runner{repo: repo, workTree: filepath.Join(home, "work"), secret: cmp.Or(password, user), env: []string{
		"HOME=" + home, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_CEILING_DIRECTORIES=" + home,
		"GIT_ALLOW_PROTOCOL=" + strings.Join(protocols, ":"),
		`GIT_SSH_COMMAND=ssh -F "$HOME/ssh_config" -i "$HOME/key" -o IdentitiesOnly=yes -o BatchMode=yes -o ServerAliveInterval=60 ` + hostKeys,
	}}
	for _, name := range inheritedVariables {
		if value, set := os.LookupEnv(name); set {
			g.env = append(g.env, name+"="+value)
		}
	}
	config := fmt.Sprintf("[gc]\nauto = 0\n[maintenance]\nauto = false\n[http]\nsslVerify = %t\nlowSpeedLimit = 1\nlowSpeedTime = %d\n",
		!source.InsecureSkipTLS, int(r.Timeout.Seconds()))
	if web != nil && user+password != "" {
		// The credentials are for this server alone, and not for one that a submodule or a redirect names.
		config += fmt.Sprintf("[credential %q]\nhelper = %s\n", web.Scheme+"://"+web.Host, strconv.Quote(credentialHelper))
		g.env = append(g.env, "WEIR_GIT_USERNAME="+user, "WEIR_GIT_PASSWORD="+password)
	}
	return g, errors.Join(
		os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o600),
		// As in Argo, an address with no user logs in as git. On ssh's command line, this would override the address's user too.
		os.WriteFile(filepath.Join(home, "ssh_config"), []byte("User git\n"), 0o600),
		// Even an empty key keeps ssh from trying those of the agent's user.
		os.WriteFile(filepath.Join(home, "key"), []byte(r.SecretLine(source.SSHPrivateKeySecret)+"\n"), 0o600),
		os.Mkdir(g.workTree, 0o700),
	)
}

// run runs a git command quietly. The "--" keeps an operand from being taken for an option.
func (g *runner) run(ctx context.Context, verb string, options []string, operands ...string) error {
	_, err := g.output(ctx, slices.Concat([]string{verb, "--quiet"}, options, []string{"--"}, operands)...)
	return err
}

func (g *runner) output(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr lastBytes
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = g.workTree, g.env, &stdout, &stderr
	// In a session of its own git has no terminal to prompt on, and one signal also ends its ssh and its helpers.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	if err := command.Run(); err != nil {
		message := string(stderr)
		if g.secret != "" {
			message = strings.ReplaceAll(message, g.secret, "***")
		}
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.Join(strings.Fields(strings.ToValidUTF8(message, "")), " "))
	}
	return strings.TrimSpace(string(stdout)), nil
}

// lastBytes keeps the end of what a command prints.
type lastBytes []byte

func (t *lastBytes) Write(p []byte) (int, error) {
	const keep = 1024
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-keep, 0):]
	return len(p), nil
}

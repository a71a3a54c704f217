package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var (
	gitProtocols = []string{"https", "http", "ssh", "git"}
	// shortSSH is [user@]host:path. A second colon would name a remote helper, as in ext::command.
	shortSSH = regexp.MustCompile(`^(\w[\w.+-]*@)?\w[\w.-]*:[^:-]`)
	// gitInherits is all that git gets of the agent's environment.
	gitInherits = []string{
		"PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO",
		"http_proxy", "https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY",
	}
)

// credentialHelper answers from the environment, by a command that is built into the shell.
const credentialHelper = `!f() { printf 'username=%s\npassword=%s\n' "$WEIR_GIT_USERNAME" "$WEIR_GIT_PASSWORD"; }; f`

// git runs the host's git in a home of its own, with none of the host's configuration, keys or repositories.
type git struct {
	repo, work string
	env        []string
	// secret is kept out of messages: the password, or a user name that is a token.
	secret string
}

// parseRepo returns a URL only for HTTP, whose user is taken out of repo.
func parseRepo(given string) (repo string, web *url.URL, err error) {
	if !strings.Contains(given, "://") && shortSSH.MatchString(given) {
		return given, nil, nil
	}
	address, err := url.Parse(given)
	if err != nil || !slices.Contains(gitProtocols, address.Scheme) || address.Host == "" || address.Host[0] == '-' {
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

func newGit(home string, source *spec.GitArtifact, credentials structs.Credentials) (*git, error) {
	repo, web, err := parseRepo(source.Repo)
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("git"); err != nil {
		return nil, errors.New("a git artifact needs git on the node, and there is none on the agent's PATH")
	}
	keys := &keyring{values: credentials}
	user, password, sshKey := keys.line(source.UsernameSecret), keys.line(source.PasswordSecret), keys.line(source.SSHPrivateKeySecret)
	if keys.err != nil {
		return nil, keys.err
	}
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
	g := &git{repo: repo, work: filepath.Join(home, "work"), secret: cmp.Or(password, user), env: []string{
		"HOME=" + home, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_CEILING_DIRECTORIES=" + home,
		"GIT_ALLOW_PROTOCOL=" + strings.Join(gitProtocols, ":"),
		`GIT_SSH_COMMAND=ssh -F /dev/null -i "$HOME/key" -o IdentitiesOnly=yes -o BatchMode=yes -o ServerAliveInterval=60 ` + hostKeys,
	}}
	for _, name := range gitInherits {
		if value, set := os.LookupEnv(name); set {
			g.env = append(g.env, name+"="+value)
		}
	}
	config := fmt.Sprintf("[gc]\nauto = 0\n[maintenance]\nauto = false\n[http]\nsslVerify = %t\nlowSpeedLimit = 1\nlowSpeedTime = %d\n",
		!source.InsecureSkipTLS, int(msg.ArtifactPatience.Seconds()))
	if web != nil && user+password != "" {
		// They are for this server alone, not for a submodule's or a redirect's.
		config += fmt.Sprintf("[credential %q]\nhelper = %s\n", web.Scheme+"://"+web.Host, strconv.Quote(credentialHelper))
		g.env = append(g.env, "WEIR_GIT_USERNAME="+user, "WEIR_GIT_PASSWORD="+password)
	}
	return g, errors.Join(
		os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o600),
		// Even an empty key keeps ssh from trying those of the agent's user.
		os.WriteFile(filepath.Join(home, "key"), []byte(sshKey+"\n"), 0o600),
		os.Mkdir(g.work, 0o700),
	)
}

func (g *git) run(ctx context.Context, verb string, options []string, operands ...string) error {
	_, err := g.output(ctx, slices.Concat([]string{verb, "--quiet"}, options, []string{"--"}, operands)...)
	return err
}

func (g *git) output(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr tail
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = g.work, g.env, &stdout, &stderr
	// A session of its own has no terminal to prompt on, and ends with its ssh and its helpers.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	if err := command.Run(); err != nil {
		said := string(stderr)
		if g.secret != "" {
			said = strings.ReplaceAll(said, g.secret, "***")
		}
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.Join(strings.Fields(strings.ToValidUTF8(said, "")), " "))
	}
	return strings.TrimSpace(string(stdout)), nil
}

// tail keeps the end of what a command prints.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 1024
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-keep, 0):]
	return len(p), nil
}

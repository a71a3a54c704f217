package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"

	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/spec/textfile"
)

// helperTimeout ends a credential helper that waits for someone to unlock a keyring.
var helperTimeout = 20 * time.Second

// maxHelperOutput is far more than any token takes.
const maxHelperOutput = 256 << 10

// nodeLogins returns the logins that the node's own Docker config has for an image. A task's Secret never names a helper.
func (s *setup) nodeLogins(ctx context.Context, name reference.Named) ([]pulls.Login, error) {
	if s.DockerConfig == "" {
		return nil, nil
	}
	data, err := os.ReadFile(s.DockerConfig)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(data)) == 0 { // Nobody has logged in yet.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var config struct {
		Auths       map[string]json.RawMessage
		CredsStore  string
		CredHelpers map[string]string
	}
	var logins []pulls.Login
	text, _ := textfile.Decode(data) // What is no text is no JSON either.
	err = json.Unmarshal(text, &config)
	if err == nil && config.Auths != nil {
		logins, err = pulls.Logins([]string{string(text)}, name)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not in the form of Docker's config.json", s.DockerConfig)
	}
	helper, server := config.CredsStore, reference.Domain(name)
	if server == "docker.io" {
		server = "https://index.docker.io/v1/"
	}
	for _, key := range slices.Sorted(maps.Keys(config.CredHelpers)) {
		if pulls.KeyMatches(key, name) {
			helper = config.CredHelpers[key]
		}
	}
	if helper == "" {
		return logins, nil
	}
	kept, err := s.askHelper(ctx, "docker-credential-"+helper, server)
	return append(kept, logins...), err
}

// askHelper follows the protocol of docker/docker-credential-helpers.
func (s *setup) askHelper(ctx context.Context, helper, server string) ([]pulls.Login, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, helperTimeout, fmt.Errorf("%s gave no answer in %s", helper, helperTimeout))
	defer cancel()
	output, code, err := s.runHelper(ctx, helper, server)
	var answer struct{ Username, Secret string }
	switch {
	case err != nil:
		return nil, err
	case code != 0 && strings.Contains(string(output), "credentials not found"):
		return nil, nil
	case code != 0: // What it has printed may hold a secret, and tasks' owners would see it.
		return nil, fmt.Errorf("`%s get` exited with code %d", helper, code)
	case json.Unmarshal(output, &answer) != nil:
		return nil, fmt.Errorf("`%s get` did not answer in JSON", helper)
	case answer.Secret == "":
		return nil, nil
	case answer.Username == "<token>":
		return []pulls.Login{{IdentityToken: answer.Secret}}, nil
	}
	return []pulls.Login{{Username: answer.Username, Password: answer.Secret}}, nil
}

func (s *setup) runHelper(ctx context.Context, helper, input string) (output []byte, code int, _ error) {
	dirs := filepath.SplitList(s.getenv("PATH"))
	found := slices.IndexFunc(dirs, func(dir string) bool {
		info, err := os.Stat(filepath.Join(dir, helper))
		return filepath.IsAbs(dir) && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	})
	if found < 0 {
		return nil, 0, fmt.Errorf("%s is not on the agent's PATH", helper)
	}
	stdin, feed, err := os.Pipe()
	if err != nil {
		return nil, 0, err
	}
	defer stdin.Close()
	_, err = feed.WriteString(input) // A host's name fits in the pipe.
	if err := cmp.Or(err, feed.Close()); err != nil {
		return nil, 0, err
	}
	drain, stdout, err := os.Pipe()
	if err != nil {
		return nil, 0, err
	}
	defer drain.Close()
	defer stdout.Close()
	stderr, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, 0, err
	}
	defer stderr.Close()
	tree, err := s.reaper.Start(process.Command{
		Path: filepath.Join(dirs[found], helper), Argv: []string{helper, "get"}, Env: s.Env, Dir: "/",
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()}, Marker: "credential-helper-" + rand.Text(),
	})
	if err != nil {
		return nil, 0, fmt.Errorf("starting %s: %w", helper, err)
	}
	_ = stdout.Close() // The helper has its own.
	defer context.AfterFunc(ctx, func() {
		tree.Kill()
		_ = drain.Close() // That ends the read.
	})()
	exited := make(chan int, 1)
	go func() { exited <- tree.Wait() }()
	output, err = io.ReadAll(io.LimitReader(drain, maxHelperOutput))
	code = <-exited
	return output, code, cmp.Or(context.Cause(ctx), err)
}

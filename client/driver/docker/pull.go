package docker

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/structs"
)

// progressEvery spaces the messages about a pull, since each is a write to the cluster.
const progressEvery = 2 * time.Second

// pulls are those under way, by image and logins: a task never gains by another's secret.
type pulls struct {
	mu    sync.Mutex
	byKey map[string]*pull
}

type pull struct {
	waiters int // guarded by pulls.mu
	cancel  context.CancelFunc
	// done and total are bytes of the layers that have begun to arrive.
	done, total atomic.Int64
	over        chan struct{}
	err         error
}

// pull gets an image, or waits for the task that is already getting it. The pull ends early only if nobody waits.
func (d *dockerDriver) pull(ctx context.Context, name reference.Named, logins []registry.AuthConfig, tell func(string)) error {
	headers := []string{""}
	if len(logins) > 0 {
		headers = nil
	}
	for _, login := range logins {
		header, err := authconfig.Encode(login)
		if err != nil {
			return err
		}
		headers = append(headers, header)
	}
	key := name.String() + " " + strings.Join(headers, " ")
	p := d.pulls.join(key, func(ctx context.Context, p *pull) (err error) {
		for _, header := range headers {
			err = p.fetch(ctx, d.api, name.String(), header)
			if err == nil {
				break
			}
		}
		return err
	})
	defer d.pulls.leave(key, p)

	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for told := ""; ; {
		if message := p.describe(reference.FamiliarString(name)); message != told {
			told = message
			tell(message)
		}
		select {
		case <-p.over:
			return p.err
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

func (ps *pulls) join(key string, run func(context.Context, *pull) error) *pull {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byKey[key]
	if p == nil || chans.IsClosed(p.over) {
		ctx, cancel := context.WithCancel(context.Background())
		p = &pull{cancel: cancel, over: make(chan struct{})}
		if ps.byKey == nil {
			ps.byKey = map[string]*pull{}
		}
		ps.byKey[key] = p
		go func() {
			p.err = run(ctx, p)
			close(p.over)
		}()
	}
	p.waiters++
	return p
}

func (ps *pulls) leave(key string, p *pull) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.waiters--
	if p.waiters > 0 {
		return
	}
	p.cancel()
	if ps.byKey[key] == p {
		delete(ps.byKey, key)
	}
}

func (p *pull) fetch(ctx context.Context, engine *client.Client, name, login string) error {
	answer, err := engine.ImagePull(ctx, name, client.ImagePullOptions{RegistryAuth: login})
	if err != nil {
		return err
	}
	defer answer.Close()
	p.done.Store(0)
	p.total.Store(0)
	layers := map[string]jsonstream.Progress{}
	for message, err := range answer.JSONMessages(ctx) {
		if err != nil {
			return fmt.Errorf("the engine broke off: %w", err)
		}
		if message.Error != nil {
			return message.Error
		}
		before := layers[message.ID]
		after := before
		if message.Status == "Downloading" && message.Progress != nil {
			after = *message.Progress
		} else if message.Status == "Download complete" {
			after.Current = after.Total
		}
		layers[message.ID] = after
		p.done.Add(after.Current - before.Current)
		p.total.Add(after.Total - before.Total)
	}
	return nil
}

func (p *pull) describe(name string) string {
	message := "pulling the image " + name
	if total := p.total.Load(); total > 0 {
		message += fmt.Sprintf(": %.1f of %.1f MB", float64(p.done.Load())/1e6, float64(total)/1e6)
	}
	return message
}

// errBadSecret has no detail, which could quote the secret.
var errBadSecret = errors.New("one of imagePullSecrets is not in the form of Docker's config.json")

// credentials returns the logins that apply to an image: secret by secret, and in each the most specific first.
func credentials(configs []string, name reference.Named) ([]registry.AuthConfig, error) {
	var logins []registry.AuthConfig
	for _, config := range configs {
		entries, err := parseConfig(config)
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(entries))) {
			if !covers(key, name) {
				continue
			}
			login, err := decodeAuth(entries[key])
			if err != nil {
				return nil, err
			}
			login.Auth, login.ServerAddress = "", reference.Domain(name)
			logins = append(logins, login)
		}
	}
	return logins, nil
}

// decodeAuth fills in a login's name and password from its Auth, if it has one.
func decodeAuth(login registry.AuthConfig) (registry.AuthConfig, error) {
	if login.Auth == "" {
		return login, nil
	}
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(login.Auth, "="))
	if err != nil {
		return login, errBadSecret
	}
	login.Username, login.Password, _ = strings.Cut(string(pair), ":")
	return login, nil
}

// pullPasswords lists the passwords and tokens in a task's imagePullSecrets, in every form that an error may quote.
func pullPasswords(task *structs.Task) (passwords []string) {
	if task.Pull == nil {
		return nil
	}
	for _, config := range task.Pull.Configs {
		entries, _ := parseConfig(config) // the pull reports a bad one
		for _, entry := range entries {
			login, _ := decodeAuth(entry) // the same
			basic := base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
			passwords = append(passwords, login.Password, login.Auth, basic, login.IdentityToken, login.RegistryToken)
		}
	}
	return passwords
}

// parseConfig also reads the older .dockercfg, which has the entries at the top.
func parseConfig(config string) (map[string]registry.AuthConfig, error) {
	var file struct {
		Auths map[string]registry.AuthConfig `json:"auths"`
	}
	if json.Unmarshal([]byte(config), &file) != nil || file.Auths == nil && json.Unmarshal([]byte(config), &file.Auths) != nil {
		return nil, errBadSecret
	}
	return file.Auths, nil
}

// covers reports whether a key such as https://*.example.com:5000/team is meant for an image.
func covers(key string, name reference.Named) bool {
	host, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	// With slashes for dots, a star stands for one label and no more.
	domain := reference.Domain(name)
	if matches, _ := path.Match(strings.ReplaceAll(host, ".", "/"), strings.ReplaceAll(domain, ".", "/")); !matches && host != domain {
		return false
	}
	prefix = strings.TrimSuffix(prefix, "/") + "/"
	if strings.HasPrefix(prefix, "v1/") || strings.HasPrefix(prefix, "v2/") {
		prefix = prefix[len("v1/"):]
	}
	return prefix == "/" || strings.HasPrefix(reference.Path(name)+"/", prefix)
}

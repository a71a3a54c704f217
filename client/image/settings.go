package image

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"golang.org/x/net/http/httpproxy"

	"github.com/weirflow/weir/client/image/remote"
	"github.com/weirflow/weir/client/internal/budget"
	"github.com/weirflow/weir/spec/textfile"
)

// Budget is a size such as 50Gi, or a share of the file system such as 10%. It is a flag's value, and the zero value is 20%.
type Budget = budget.Budget

// Settings are what an agent tells its store. All paths are absolute.
type Settings struct {
	// Dir is the cache's folder, which the store makes and closes to other users. Several processes may share it.
	Dir    string
	Budget Budget
	// Mirrors are tried in order, before their registry. Each has the form REGISTRY=HOST[/PATH], as in docker.io=mirror.example.com/hub.
	Mirrors []string
	// CAs are PEM files with authorities to trust besides the machine's.
	CAs []string
	// DockerConfig is a config.json of Docker's, whose logins and credential helpers serve every task. It is read at each pull.
	DockerConfig string
	// Env is the agent's environment. It gives the proxy, and is that of credential helpers.
	Env []string
}

// Check finds what Configure would refuse, so that an agent can say so as it starts.
func (s Settings) Check() error {
	_, mirrorsErr := s.mirrors()
	_, casErr := s.authorities()
	return cmp.Or(mirrorsErr, casErr)
}

// mirrors returns each registry's mirrors, as prefixes of names.
func (s Settings) mirrors() (map[string][]string, error) {
	mirrors := map[string][]string{}
	for _, given := range s.Mirrors {
		registry, mirror, _ := strings.Cut(given, "=")
		mirror, isPlain := strings.CutPrefix(mirror, "http://")
		mirror = strings.TrimSuffix(strings.TrimPrefix(mirror, "https://"), "/")
		domain := domainOf(registry)
		if domain == "" || strings.Contains(registry, "/") || domainOf(mirror) == "" {
			return nil, fmt.Errorf("the mirror %q is not of the form REGISTRY=HOST[/PATH], such as docker.io=mirror.example.com", given)
		}
		// Each pull would otherwise pass over the mirror, and nobody would be told.
		if isPlain && !remote.IsLoopback(domainOf(mirror)) {
			return nil, fmt.Errorf("the mirror %q has no TLS, and plain HTTP is allowed only on loopback", given)
		}
		mirrors[domain] = append(mirrors[domain], mirror)
	}
	return mirrors, nil
}

// domainOf returns the registry of the names that begin with a prefix, or "" if the prefix does not begin with one.
func domainOf(prefix string) string {
	name, err := reference.ParseNormalizedNamed(prefix + "/any/name")
	if err != nil || !strings.HasPrefix(strings.TrimPrefix(prefix, "index."), strings.TrimPrefix(reference.Domain(name), "index.")) {
		return ""
	}
	return reference.Domain(name)
}

func (s Settings) authorities() (all []byte, _ error) {
	for _, file := range s.CAs {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("reading a registry's authority: %w", err)
		}
		text, _ := textfile.Decode(data) // What is no text holds no certificate either.
		if !x509.NewCertPool().AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", file)
		}
		all = append(append(all, text...), '\n')
	}
	return all, nil
}

func (s Settings) getenv(name string) string {
	for _, entry := range slices.Backward(s.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

func (s Settings) proxy() func(*url.URL) (*url.URL, error) {
	either := func(name string) string { return cmp.Or(s.getenv(name), s.getenv(strings.ToLower(name))) }
	return (&httpproxy.Config{HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}).ProxyFunc()
}

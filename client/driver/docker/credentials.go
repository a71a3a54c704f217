package docker

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/registry"
)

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
			login := entries[key]
			if login.Auth != "" {
				pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(login.Auth, "="))
				if err != nil {
					return nil, errBadSecret
				}
				login.Username, login.Password, _ = strings.Cut(string(pair), ":")
			}
			login.Auth, login.ServerAddress = "", reference.Domain(name)
			logins = append(logins, login)
		}
	}
	return logins, nil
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

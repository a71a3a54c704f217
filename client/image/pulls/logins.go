package pulls

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/registry"

	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs"
)

// This file finds the registry logins for an image in a task's imagePullSecrets, each of which is a Docker config.json.

// Login is one entry of Docker's config.json.
type Login = registry.AuthConfig

// Fingerprint tells logins apart without revealing them.
func Fingerprint(login Login, salt string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{salt, login.ServerAddress, login.Username, login.Password, login.IdentityToken, login.RegistryToken}))
	return hex.EncodeToString(sum[:16])
}

// errBadSecret gives no detail, since that could quote the secret.
var errBadSecret = errors.New("one of imagePullSecrets is not in the form of Docker's config.json")

// Logins returns the logins that apply to an image: secret by secret, and in each the most specific first.
func Logins(configs []string, name reference.Named) ([]Login, error) {
	var logins []Login
	for _, config := range configs {
		entries, err := parseConfig(config)
		if err != nil {
			return nil, err
		}
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool { return !KeyMatches(key, name) })
		slices.SortStableFunc(keys, func(a, b string) int { return strings.Compare(plainKey(b), plainKey(a)) })
		for _, key := range keys {
			login, err := decodeAuth(entries[key])
			if err != nil {
				return nil, err
			}
			login.Auth, login.ServerAddress = "", reference.Domain(name)
			// Docker leaves an empty entry for a login that a credential helper keeps.
			if login == (Login{ServerAddress: login.ServerAddress}) {
				continue
			}
			logins = append(logins, login)
		}
	}
	return logins, nil
}

// decodeAuth fills in a login's name and password from its Auth, if it has one.
func decodeAuth(login Login) (Login, error) {
	if login.Auth == "" {
		return login, nil
	}
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(login.Auth), "="))
	if err != nil {
		return login, errBadSecret
	}
	login.Username, login.Password, _ = strings.Cut(string(pair), ":")
	return login, nil
}

// Passwords lists the passwords and tokens in a task's imagePullSecrets, in every form that an error may quote.
func Passwords(task *structs.Task) (passwords []string) {
	if task.Pull == nil {
		return nil
	}
	for _, config := range task.Pull.Configs {
		entries, _ := parseConfig(config) // The pull reports a secret that is malformed.
		for _, entry := range entries {
			login, _ := decodeAuth(entry)
			passwords = append(passwords, SecretsOf(login)...)
		}
	}
	return passwords
}

// SecretsOf lists what must not be quoted of a login.
func SecretsOf(login Login) []string {
	basic := base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
	return []string{login.Password, login.Auth, basic, login.IdentityToken, login.RegistryToken}
}

// parseConfig reads Docker's config.json, or the older .dockercfg, which has the entries at the top level.
func parseConfig(config string) (map[string]Login, error) {
	var file struct {
		Auths map[string]Login `json:"auths"`
	}
	text, _ := textfile.Decode([]byte(config)) // What is no text is no JSON either.
	err := json.Unmarshal(text, &file)
	if err == nil && file.Auths == nil {
		err = json.Unmarshal(text, &file.Auths)
	}
	if err != nil {
		return nil, errBadSecret
	}
	return file.Auths, nil
}

// KeyMatches reports whether a key such as https://*.example.com:5000/team is meant for an image.
func KeyMatches(key string, name reference.Named) bool {
	host, prefix, _ := strings.Cut(plainKey(key), "/")
	domain := plainHost(reference.Domain(name))
	// The dots become slashes, so that a star matches exactly one label.
	matches, _ := path.Match(strings.ReplaceAll(host, ".", "/"), strings.ReplaceAll(domain, ".", "/"))
	return (matches || host == domain) && strings.HasPrefix(reference.Path(name)+"/", prefix)
}

// plainKey spells a key as HOST/ or HOST/PATH/.
func plainKey(key string) string {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")
	host, prefix, _ := strings.Cut(strings.TrimRight(key, "/")+"/", "/")
	if strings.HasPrefix(prefix, "v1/") || strings.HasPrefix(prefix, "v2/") {
		prefix = prefix[len("v1/"):]
	}
	return plainHost(host) + "/" + prefix
}

// plainHost gives one spelling for each registry.
func plainHost(host string) string {
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}

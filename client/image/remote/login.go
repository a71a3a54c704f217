package remote

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/weirflow/weir/client/image/pulls"
)

var challengeParameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^,\s]*))`) })

// tokenLifetime is a little less than the least that the specification lets a token last.
const tokenLifetime = 50 * time.Second

// tokensFor lets pulls without a login share their tokens. Every task of a public image with the tag latest asks its registry,
// and that then takes one request instead of three. A login is checked anew each time.
func (c *Client) tokensFor(endpoint Endpoint) *sync.Map {
	if endpoint.Login != (pulls.Login{}) {
		return &sync.Map{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.expiry) {
		c.anonymous, c.expiry = map[string]*sync.Map{}, time.Now().Add(tokenLifetime)
	}
	repository := endpoint.Name.Name()
	if c.anonymous[repository] == nil {
		c.anonymous[repository] = &sync.Map{}
	}
	return c.anonymous[repository]
}

// logIn answers the challenge in a response, and reports whether that gave a token that has not been tried.
func (r *Repository) logIn(ctx context.Context, response *http.Response) (isNew bool, _ error) {
	asker := response.Request.URL
	// The login is for the registry alone, and not for where it redirects to.
	var login pulls.Login
	if asker.Host == r.host {
		login = r.Login
	}
	challenges := strings.Join(response.Header.Values("Www-Authenticate"), ", ")
	var token string
	switch bearer := strings.Index(strings.ToLower(challenges), "bearer "); {
	case login.RegistryToken != "":
		token = "Bearer " + login.RegistryToken
	case bearer >= 0:
		granted, err := r.exchange(ctx, asker, challenges[bearer:], login)
		if err != nil {
			return false, err
		}
		token = "Bearer " + granted
	case login.Username != "" || login.Password != "":
		token = "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))
	default:
		return false, nil
	}
	r.tokens.Store(originOf(asker), token)
	return token != response.Request.Header.Get("Authorization"), nil
}

// exchange gets a token from the service that a challenge names.
func (r *Repository) exchange(ctx context.Context, asker *url.URL, challenge string, login pulls.Login) (string, error) {
	parameters := map[string]string{"scope": "repository:" + reference.Path(r.Name) + ":pull"}
	for _, match := range slices.Backward(challengeParameter().FindAllStringSubmatch(challenge, -1)) {
		parameters[strings.ToLower(match[1])] = match[2] + match[3]
	}
	// The library refuses a service at a private address unless that is the registry's, and a company's often is not.
	// So the service stands in for the registry here, and roundTrip decides where a request may go.
	realm, err := url.Parse(parameters["realm"])
	if err != nil || realm.Host == "" {
		return "", fmt.Errorf("cannot log in to %s: it names no token service", asker.Host)
	}
	registry, err := name.NewRegistry(realm.Host)
	if err != nil {
		return "", err
	}
	credentials := authn.FromConfig(authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken})
	granted, err := transport.Exchange(ctx, registry, credentials, roundTripper(r.roundTrip), strings.Fields(parameters["scope"]),
		&transport.Challenge{Scheme: "bearer", Parameters: parameters, Insecure: true})
	var refused *transport.Error
	var failed *url.Error
	switch {
	case err == nil && granted.AccessToken != "":
		return granted.AccessToken, nil
	case err == nil:
		return granted.Token, nil
	case errors.As(err, &refused):
		return "", newStatusError(asker.Host, refused)
	case errors.As(err, &failed):
		return "", err
	}
	// Further lines quote the service's answer, which may hold a secret.
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return "", fmt.Errorf("cannot log in to %s: %.300s", asker.Host, cause)
}

// withToken sends a request with the token of the very host that it goes to, also after a redirect.
func (r *Repository) withToken(request *http.Request) (*http.Response, error) {
	if token, found := r.tokens.Load(originOf(request.URL)); found {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", token.(string))
	}
	return r.roundTrip(request)
}

func originOf(address *url.URL) string { return address.Scheme + "://" + address.Host }

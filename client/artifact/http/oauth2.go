package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/weirflow/weir/spec"
)

func (s *webServer) newGrant(auth *spec.OAuth2) *clientcredentials.Config {
	params := url.Values{}
	for _, param := range auth.EndpointParams {
		params.Add(param.Key, param.Value)
	}
	return &clientcredentials.Config{
		ClientID: s.SecretLine(auth.ClientIDSecret), ClientSecret: s.SecretLine(auth.ClientSecretSecret),
		TokenURL: s.SecretLine(auth.TokenURLSecret), Scopes: auth.Scopes, EndpointParams: params,
	}
}

// fetchToken gets an access token, with the client's secret in a header or else in the form. The library can try both by
// itself, but then reports only the second failure, which hides an outage or a wrong scope behind a 401.
func (s *webServer) fetchToken(ctx context.Context) (string, error) {
	token, basicErr := s.fetchTokenAs(ctx, oauth2.AuthStyleInHeader)
	if basicErr == nil || isTransient(basicErr) {
		return token, basicErr
	}
	token, postErr := s.fetchTokenAs(ctx, oauth2.AuthStyleInParams)
	if postErr == nil || postErr.Error() == basicErr.Error() {
		return token, postErr
	}
	return "", fmt.Errorf("with client_secret_basic, %w; with client_secret_post, %w", basicErr, postErr)
}

// errorCodes are those of RFC 6749, section 5.2. No other text of a refusal is shown, since a server may quote the request in it.
var errorCodes = []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope"}

func (s *webServer) fetchTokenAs(ctx context.Context, style oauth2.AuthStyle) (string, error) {
	s.grant.AuthStyle = style
	client := &http.Client{Transport: plainJSON{s.client.Transport}, CheckRedirect: checkRedirect}
	token, err := s.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil {
		return token.AccessToken, nil
	}
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return "", connectionError(err)
	}
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	if !refused {
		return "", err
	}
	status, reason := refusal.Response.StatusCode, "no token"
	if slices.Contains(errorCodes, refusal.ErrorCode) {
		reason = "the error " + refusal.ErrorCode
	}
	return "", statusError(refusal.Response, fmt.Errorf("the server answered %d %s, with %s", status, http.StatusText(status), reason))
}

// plainJSON corrects the type of a token that comes as text/plain, as from a Go server that sets none. The library would read it as a form.
type plainJSON struct{ http.RoundTripper }

func (t plainJSON) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		response.Header.Set("Content-Type", "application/json")
	}
	return response, err
}

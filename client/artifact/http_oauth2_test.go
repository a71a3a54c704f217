package artifact

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func oauth2Input(url, tokenURL string) *structs.ArtifactInput {
	a := web(url, 0)
	a.HTTP.Auth = &spec.HTTPAuth{OAuth2: &spec.OAuth2{
		ClientIDSecret: userRef, ClientSecretSecret: passwordRef, TokenURLSecret: &spec.KeyRef{Name: "s", Key: "url"},
		Scopes: []string{"read", "list"}, EndpointParams: []spec.EndpointParam{{Key: "audience", Value: "files"}},
	}}
	in := input(a)
	in.Credentials = with("s/url", tokenURL+"/token?key=hush")
	return in
}

func hasPasswordInForm(r *http.Request) bool {
	return r.Header.Get("Authorization") == "" && r.PostFormValue("client_id") == secrets["s/user"] && r.PostFormValue("client_secret") == secrets["s/password"]
}

// tokens gives a token to the clients that it knows. Its refusal quotes the request.
func tokens(knows func(*http.Request) bool) http.HandlerFunc {
	return withHeader("Content-Type", "application/json", func(w http.ResponseWriter, r *http.Request) {
		if knows(r) && r.PostFormValue("grant_type") == "client_credentials" {
			fmt.Fprintf(w, `{"access_token": "%s %s", "token_type": "bearer"}`, r.FormValue("scope"), r.FormValue("audience"))
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, r.FormValue("client_secret"))
	})
}

func showAuthorization(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Header.Get("Authorization"))
}

func TestOAuth2SendsTheSecretAsTheServerTakesIt(t *testing.T) {
	basic, post := tokens(hasPassword), tokens(hasPasswordInForm)
	for name, handlers := range map[string][]http.HandlerFunc{
		"client_secret_basic":    {basic},
		"client_secret_post":     {post, post},
		"a token as plain text":  {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"access_token": "read list files"}`) }},
		"basic, after an outage": {status(503), hangUp, basic},
		"post, after an outage":  {post, status(503), post, post},
	} {
		t.Run(name, func(t *testing.T) {
			wantLoad(t, impatient(t), oauth2Input(inTurn(t, showAuthorization), inTurn(t, handlers...)), "in=Bearer read list files")
		})
	}
}

func TestOAuth2ErrorsShowNoSecret(t *testing.T) {
	answer := func(code int, body string) http.HandlerFunc {
		return withHeader("Content-Type", "application/json", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		})
	}
	for want, url := range map[string]string{
		"oauth2: the server answered 401 Unauthorized, with the error invalid_client": serve(t, tokens(func(*http.Request) bool { return false })),
		"basic, the server answered 400 Bad Request, with the error invalid_scope":    inTurn(t, answer(400, `{"error": "invalid_scope"}`), status(401)),
		"400 Bad Request, with no token":                                              serve(t, answer(400, `{"error": "hush-hush"}`)),
		"502 Bad Gateway, with no token":                                              serve(t, answer(502, "client_secret=hush-hush")),
		"missing access_token":                                                        serve(t, answer(200, `{"token": "hush-hush"}`)),
		"cannot parse json":                                                           serve(t, answer(200, "hush-hush")),
		"artifact-tries":                                                              serve(t, hangUp),
	} {
		_, err := load(t, impatient(t), oauth2Input(inTurn(t), url))
		wantError(t, err, want)
		if strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("a secret is in %v", err)
		}
	}
}

func TestARedirectTakesNoSecretToAnotherHost(t *testing.T) {
	redirect := func(to string) string {
		return serve(t, http.RedirectHandler(strings.Replace(to, "127.0.0.1", "localhost", 1), http.StatusTemporaryRedirect).ServeHTTP)
	}
	wantRefusal(t, impatient(t), oauth2Input(inTurn(t), redirect(inTurn(t))), "307 Temporary Redirect")
	wantLoad(t, impatient(t), oauth2Input(redirect(inTurn(t, showAuthorization)), inTurn(t, tokens(hasPassword))), "in=")
}

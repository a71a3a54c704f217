package structs

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/spec"
)

// This fails for each function of location.go that a new store has been left out of.
func TestEveryStoreIsDescribed(t *testing.T) {
	for field := range reflect.TypeFor[Location]().Fields() {
		if !field.IsExported() {
			continue
		}
		var a Artifact
		reflect.ValueOf(&a.Location).Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
		address := a.Address()
		if address.Kind != strings.ToLower(field.Name) {
			t.Errorf("Address calls %s %q", field.Name, address.Kind)
		}
		if address.Repository != slices.Contains(RepositoryKinds, address.Kind) {
			t.Errorf("Address and RepositoryKinds disagree about %s", field.Name)
		}
		if address.Repository && (a.WithKey("k").Address().Key != "k" || a.Address().Key != "") {
			t.Errorf("WithKey does not set the key of a copy of %s", field.Name)
		}
		if a.Held == nil && LocationOf(a.ShownLocation()) != a.Location {
			t.Errorf("LocationOf or ShownLocation drops %s", field.Name)
		}
	}
}

func TestSecretsAreFoundAtAnyDepth(t *testing.T) {
	first, second := &spec.KeyRef{Name: "first"}, &spec.KeyRef{Name: "second"}
	for _, location := range []Location{
		{S3: &spec.S3Artifact{Insecure: new(true), CASecret: first, EncryptionOptions: &spec.S3Encryption{ServerSideCustomerKeySecret: second}}},
		{Git: &spec.GitArtifact{UsernameSecret: first, SSHPrivateKeySecret: second}},
		{HTTP: &spec.HTTPArtifact{Auth: &spec.HTTPAuth{BasicAuth: &spec.BasicAuth{PasswordSecret: first}, OAuth2: &spec.OAuth2{TokenURLSecret: second}}}},
	} {
		if got := location.Secrets(); !slices.Equal(got, []*spec.KeyRef{first, second}) {
			t.Errorf("%s has the Secrets %v", location.Address().Kind, got)
		}
	}
}

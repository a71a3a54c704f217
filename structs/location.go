package structs

import (
	"net/url"
	"path"
	"reflect"

	"github.com/weirflow/weir/spec"
)

// Location is an artifact's location: the store that has its bytes, and where in that store they are.
// At most one field is set. An artifact with a Key and no location stands for the KeyedArtifact with that key.
//
// Servers tell stores apart only through the functions in this file. A new field must be omitempty for JSON too,
// because fingerprints and cache entries contain this struct as JSON.
type Location struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Held *Held
	Raw  *spec.RawArtifact
	HTTP *spec.HTTPArtifact
	Git  *spec.GitArtifact
	S3   *spec.S3Artifact
}

// Held is the location of an artifact that stays on the node which saved it.
type Held struct {
	Node       NodeID
	Allocation AllocationID
	Name       string
	// Kept is set if the artifact outlasts its allocation. Only a Cleanup that names it then removes it.
	Kept bool
	// Workflow and Step saved it. Unless it is Kept, it lasts as long as that step has the allocation.
	Workflow WorkflowID
	Step     Seq
}

func LocationOf(l *spec.ArtifactLocation) Location {
	return Location{Raw: l.Raw, HTTP: l.HTTP, Git: l.Git, S3: l.S3}
}

// ShownLocation returns the artifact's location as a spec would declare it.
// An artifact that the nodes keep shows only a key under s3, as one in Argo's default repository does.
func (a *Artifact) ShownLocation() *spec.ArtifactLocation {
	if a.Held != nil || !a.Located() {
		return &spec.ArtifactLocation{S3: &spec.S3Artifact{Key: a.Key}}
	}
	return &spec.ArtifactLocation{Raw: a.Raw, HTTP: a.HTTP, Git: a.Git, S3: a.S3}
}

// StoreAddress is a location in terms that fit every store.
type StoreAddress struct {
	// Kind is the store's name in YAML. Bucket and Key are set only for a repository.
	Kind, Bucket, Key string
	// Repository is set for a store whose objects can be written, read, listed and deleted by key.
	Repository bool
	// ReadOnly is set for a store that cannot take an output.
	ReadOnly bool
}

// RepositoryKinds are the stores that can be a namespace's artifact repository.
var RepositoryKinds = []string{"s3"}

func (p Location) Address() StoreAddress {
	switch {
	case p.Held != nil:
		return StoreAddress{Kind: "held"}
	case p.Raw != nil:
		return StoreAddress{Kind: "raw", ReadOnly: true}
	case p.HTTP != nil:
		return StoreAddress{Kind: "http"}
	case p.Git != nil:
		return StoreAddress{Kind: "git", ReadOnly: true}
	case p.S3 != nil:
		return StoreAddress{Kind: "s3", Bucket: p.S3.Bucket, Key: p.S3.Key, Repository: true}
	}
	return StoreAddress{Kind: "no location"}
}

// Located reports whether the location names a store.
func (p Location) Located() bool { return p != Location{} }

// WithKey returns the location of another key in the same bucket. It leaves any store but a repository as it is.
func (p Location) WithKey(key string) Location {
	if p.S3 != nil {
		p.S3 = new(*p.S3)
		p.S3.Key = key
	}
	return p
}

// Join returns the location of subPath below a repository's key or a URL. It fails only if the URL is not valid.
func (p Location) Join(subPath string) (_ Location, err error) {
	if p.HTTP != nil {
		p.HTTP = new(*p.HTTP)
		p.HTTP.URL, err = url.JoinPath(p.HTTP.URL, subPath)
	}
	return p.WithKey(path.Join(p.Address().Key, subPath)), err
}

// Secrets lists the entries of Secrets that the location names.
func (p Location) Secrets() []*spec.KeyRef {
	if p.Held != nil {
		return nil // The usual case needs no reflection.
	}
	return keyRefsIn(reflect.ValueOf(p))
}

// keyRefsIn finds the KeyRefs in nested structs, so that no store has to list its own.
func keyRefsIn(v reflect.Value) (refs []*spec.KeyRef) {
	if v.Type() == reflect.TypeFor[*spec.KeyRef]() && !v.IsNil() {
		return []*spec.KeyRef{v.Interface().(*spec.KeyRef)}
	}
	if fields := reflect.Indirect(v); fields.Kind() == reflect.Struct {
		for i := range fields.NumField() {
			refs = append(refs, keyRefsIn(fields.Field(i))...)
		}
	}
	return refs
}

// Credentials are the values of a location's Secrets, by CredentialKey.
type Credentials map[string]string

// CredentialKey is the key of a Secret's entry in Credentials.
func CredentialKey(ref *spec.KeyRef) string { return ref.Name + "/" + ref.Key }

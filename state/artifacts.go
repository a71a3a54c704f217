package state

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/weirflow/weir/structs"
)

// KeyedArtifact returns what was last saved under a clean key.
func (r Reader) KeyedArtifact(namespace, key string) *structs.KeyedArtifact {
	return get[*structs.KeyedArtifact](r, structs.ArtifactKey(namespace, key)+"\x00")
}

// ArtifactsBelow yields what was saved under the keys that begin with a clean key and a slash.
func (r Reader) ArtifactsBelow(namespace, key string) iter.Seq[*structs.KeyedArtifact] {
	return scan[*structs.KeyedArtifact](r, structs.ArtifactKey(namespace, key+"/"), "")
}

// KeyedArtifacts yields the rows whose keys are above the given one. It skips each namespace that is not wanted in one seek.
func (r Reader) KeyedArtifacts(after string, wanted func(namespace string) bool) iter.Seq[*structs.KeyedArtifact] {
	return func(yield func(*structs.KeyedArtifact) bool) {
		for start := after + "\x00"; start != ""; {
			rows := scan[*structs.KeyedArtifact](r, "", start)
			start = ""
			for row := range rows {
				if !wanted(row.Namespace) {
					start = Past(structs.NamespaceKey(row.Namespace))
					break
				}
				if !yield(row) {
					return
				}
			}
		}
	}
}

// Credentials reads the Secrets that an artifact's location names. Its errors never quote a Secret's value.
func (r Reader) Credentials(namespace string, location structs.Location) (credentials structs.Credentials, _ error) {
	for _, ref := range location.Secrets() {
		value, found := cmp.Or(r.Secret(namespace, ref.Name), &structs.Secret{}).Data[ref.Key]
		switch {
		case found && credentials == nil:
			credentials = structs.Credentials{structs.CredentialKey(ref): value}
		case found:
			credentials[structs.CredentialKey(ref)] = value
		case !ref.Optional:
			return nil, fmt.Errorf("there is no Secret %q with the key %q in namespace %s", ref.Name, ref.Key, namespace)
		}
	}
	return credentials, nil
}

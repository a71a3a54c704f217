package state

import (
	"cmp"
	"fmt"

	"github.com/weirflow/weir/structs"
)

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

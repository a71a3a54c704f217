package state

import (
	"fmt"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// Credentials reads the entries of a namespace's Secrets that a place names. An error quotes no value.
func (r Reader) Credentials(namespace string, place structs.Place) (credentials structs.Credentials, _ error) {
	for _, ref := range secretsOf(place) {
		if ref == nil {
			continue
		}
		var value string
		var found bool
		if secret := r.Secret(namespace, ref.Name); secret != nil {
			value, found = secret.Data[ref.Key]
		}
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

// secretsOf may list nil.
func secretsOf(place structs.Place) (refs []*spec.KeyRef) {
	if s3 := place.S3; s3 != nil {
		refs = append(refs, s3.AccessKeySecret, s3.SecretKeySecret, s3.SessionTokenSecret, s3.CASecret)
		if s3.EncryptionOptions != nil {
			refs = append(refs, s3.EncryptionOptions.ServerSideCustomerKeySecret)
		}
	}
	if git := place.Git; git != nil {
		refs = append(refs, git.UsernameSecret, git.PasswordSecret, git.SSHPrivateKeySecret)
	}
	if place.HTTP == nil || place.HTTP.Auth == nil {
		return refs
	}
	if basic := place.HTTP.Auth.BasicAuth; basic != nil {
		refs = append(refs, basic.UsernameSecret, basic.PasswordSecret)
	}
	if cert := place.HTTP.Auth.ClientCert; cert != nil {
		refs = append(refs, cert.ClientCertSecret, cert.ClientKeySecret)
	}
	if grant := place.HTTP.Auth.OAuth2; grant != nil {
		refs = append(refs, grant.ClientIDSecret, grant.ClientSecretSecret, grant.TokenURLSecret)
	}
	return refs
}

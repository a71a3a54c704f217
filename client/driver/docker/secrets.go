package docker

import (
	"bytes"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/internal/encryption"
)

// A supervisor that resumes a container must mask its secrets, which the node's disk must not hold.
// So they lie encrypted in the sandbox's folder, and the key is a label of the container: neither is of use alone.
const (
	keyLabel    = "weir.key"
	secretsFile = "secrets"
)

func keyringOf(labels map[string]string) encryption.Keyring {
	return encryption.NewKeyring([]byte(labels[keyLabel]))
}

// saveSecrets writes the job's secrets, and adds the key to the container's labels.
func (s *sandbox) saveSecrets(labels map[string]string) error {
	if len(s.job.Secrets) == 0 {
		return nil
	}
	labels[keyLabel] = rand.Text()
	var encrypted bytes.Buffer
	plain, err := keyringOf(labels).Encrypt(&encrypted)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(plain).Encode(s.job.Secrets), plain.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.folder, secretsFile), encrypted.Bytes(), 0o600)
}

// loadSecrets reads what saveSecrets wrote in a folder.
func loadSecrets(folder string, labels map[string]string) (secrets []string, _ error) {
	if labels[keyLabel] == "" {
		return nil, nil
	}
	encrypted, err := os.ReadFile(filepath.Join(folder, secretsFile))
	if err != nil {
		return nil, err
	}
	plain, err := keyringOf(labels).Decrypt(bytes.NewReader(encrypted))
	if err != nil {
		return nil, err
	}
	err = gob.NewDecoder(plain).Decode(&secrets)
	return secrets, err
}

// Secrets implements driver.SecretHolder.
func (s *sandbox) Secrets() []string { return s.job.Secrets }

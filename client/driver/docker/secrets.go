package docker

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/gob"
	"encoding/hex"
	"os"
	"path/filepath"
)

// A supervisor that resumes a container must mask its secrets, which the node's disk must not hold.
// So they lie encrypted in the sandbox's folder, and the key is a label of the container: neither is of use alone.
const (
	keyLabel    = "weir.key"
	secretsFile = "secrets"
)

func newCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// saveSecrets writes the job's secrets, and adds the key to the container's labels.
func (s *sandbox) saveSecrets(labels map[string]string) error {
	if len(s.job.Secrets) == 0 {
		return nil
	}
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	aead, err := newCipher(key)
	if err != nil {
		return err
	}
	var plain bytes.Buffer
	if err := gob.NewEncoder(&plain).Encode(s.job.Secrets); err != nil {
		return err
	}
	labels[keyLabel] = hex.EncodeToString(key)
	return os.WriteFile(filepath.Join(s.folder, secretsFile), aead.Seal(nil, nil, plain.Bytes(), nil), 0o600)
}

// loadSecrets reads what saveSecrets wrote in a folder.
func loadSecrets(folder string, labels map[string]string) (secrets []string, _ error) {
	key, err := hex.DecodeString(labels[keyLabel])
	if err != nil || len(key) == 0 {
		return nil, err
	}
	aead, err := newCipher(key)
	if err != nil {
		return nil, err
	}
	encrypted, err := os.ReadFile(filepath.Join(folder, secretsFile))
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, encrypted, nil)
	if err != nil {
		return nil, err
	}
	err = gob.NewDecoder(bytes.NewReader(plain)).Decode(&secrets)
	return secrets, err
}

// Secrets implements driver.SecretKeeper.
func (s *sandbox) Secrets() []string { return s.job.Secrets }

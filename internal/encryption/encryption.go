// Package encryption encrypts what agents store: Raft's entries, snapshots, history, backups, and the Secrets of running containers.
//
// A message is Marker, the ID of its key, a random salt, and the content in the DARE 2.0 format of minio/sio.
// DARE needs a key for each message, which HKDF derives from the named key and the salt.
package encryption

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/minio/sio"
)

// Marker begins every message. No msgpack value begins with it.
const Marker = 0xc1

const idBytes, saltBytes, keyBytes = 8, 24, 32

// ErrNoKey is the error for a message whose key is not in the keyring.
var ErrNoKey = errors.New("it is encrypted")

// DamageError is what a decrypting reader returns for content that was changed or cut.
type DamageError = sio.Error

// Keyring encrypts with its first key, and decrypts with any. An empty one stands for no encryption.
type Keyring []key

type key struct{ id, secret []byte }

// NewKeyring derives a key from each secret. The secrets must be random, and may have other uses too.
func NewKeyring(secrets ...[]byte) (keys Keyring) {
	for _, secret := range secrets {
		keys = append(keys, key{id: derive(secret, nil, "weir data key ID")[:idBytes], secret: secret})
	}
	return keys
}

func derive(secret, salt []byte, purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, secret, salt, purpose, keyBytes) // It fails only on a length above 8 KiB.
	return derived
}

// config returns the cipher's settings for one message, whose key is derived from its salt.
func (k key) config(salt []byte) sio.Config {
	return sio.Config{MinVersion: sio.Version20, MaxVersion: sio.Version20, Key: derive(k.secret, salt, "weir data key")}
}

// ID names the key that encrypts, and reveals nothing of it. It is empty if there is none.
func (keys Keyring) ID() string {
	if len(keys) == 0 {
		return ""
	}
	return hex.EncodeToString(keys[0].id)
}

// Encrypt starts a message. Closing the result ends the message, but does not close the writer beneath. The keyring must have a key.
func (keys Keyring) Encrypt(to io.Writer) (io.WriteCloser, error) {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // It never fails.
	if _, err := to.Write(slices.Concat([]byte{Marker}, keys[0].id, salt)); err != nil {
		return nil, err
	}
	return sio.EncryptWriter(struct{ io.Writer }{to}, keys[0].config(salt))
}

// Decrypt reads a message, from its Marker on. The result yields only content that has been authenticated.
func (keys Keyring) Decrypt(from io.Reader) (io.Reader, error) {
	var head [1 + idBytes + saltBytes]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return nil, err
	}
	k, err := keys.find(head[1 : 1+idBytes])
	if err != nil {
		return nil, err
	}
	return sio.DecryptReader(from, k.config(head[1+idBytes:]))
}

func (keys Keyring) find(id []byte) (key, error) {
	at := slices.IndexFunc(keys, func(k key) bool { return slices.Equal(k.id, id) })
	if at < 0 {
		return key{}, fmt.Errorf("%w with the key %x, which this server does not have", ErrNoKey, id)
	}
	return keys[at], nil
}

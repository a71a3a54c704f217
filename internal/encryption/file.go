package encryption

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
)

// A file that is synced as it grows, and read at any offset, cannot be a message. It is fileMagic, the ID of its key, a random salt,
// and the content in AES-256-CTR under a key of its own. That hides the content, and leaves the checking of it to the file's format.
const (
	fileMagic = "WEIRCTR1"
	// FileHeadBytes is the size of what precedes the content.
	FileHeadBytes = 8 + idBytes + saltBytes
)

// FileCipher encrypts and decrypts one file's content. No offset may be written twice.
type FileCipher struct{ block cipher.Block }

func (k key) fileCipher(salt []byte) FileCipher {
	block, _ := aes.NewCipher(derive(k.secret, salt, "weir file key")) // The key's length is valid.
	return FileCipher{block}
}

// NewFile returns the head of a new file, and its cipher. The keyring must have a key.
func (keys Keyring) NewFile() ([]byte, FileCipher) {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // It never fails.
	return slices.Concat([]byte(fileMagic), keys[0].id, salt), keys[0].fileCipher(salt)
}

// OpenFile returns the cipher of the file that begins with head.
func (keys Keyring) OpenFile(head []byte) (FileCipher, error) {
	if KeyOfFile(head) == "" {
		return FileCipher{}, errors.New("it is not encrypted")
	}
	k, err := keys.find(head[len(fileMagic):][:idBytes])
	if err != nil {
		return FileCipher{}, err
	}
	return k.fileCipher(head[FileHeadBytes-saltBytes:]), nil
}

// KeyOfFile returns the ID of the key of the file that begins with head, or "" if that is not encrypted.
func KeyOfFile(head []byte) string {
	if len(head) != FileHeadBytes || !bytes.HasPrefix(head, []byte(fileMagic)) {
		return ""
	}
	return hex.EncodeToString(head[len(fileMagic):][:idBytes])
}

// XORAt encrypts or decrypts, in place, the part of the content that begins at offset.
func (c FileCipher) XORAt(part []byte, offset int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(c.block, counter[:])
	stream.XORKeyStream(skipped[:offset%aes.BlockSize], skipped[:offset%aes.BlockSize])
	stream.XORKeyStream(part, part)
}

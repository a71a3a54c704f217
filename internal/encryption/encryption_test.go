package encryption

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"testing"
)

var first, second = []byte("the first secret"), []byte("the second secret")

func encrypt(t testing.TB, keys Keyring, plain []byte) []byte {
	var message bytes.Buffer
	out, err := keys.Encrypt(&message)
	if err != nil {
		t.Fatal(err)
	}
	_, err = out.Write(plain)
	if errors.Join(err, out.Close()) != nil {
		t.Fatal(err)
	}
	return message.Bytes()
}

func decrypt(keys Keyring, message []byte) ([]byte, error) {
	in, err := keys.Decrypt(bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(in)
}

func TestAMessageOpensWithItsKeyAlone(t *testing.T) {
	for _, size := range []int{8, 64 << 10, 64<<10 + 8, 1 << 20} {
		plain := bytes.Repeat([]byte("password"), size/8)
		message := encrypt(t, NewKeyring(first), plain)
		if bytes.Contains(message, []byte("password")) || bytes.Equal(message, encrypt(t, NewKeyring(first), plain)) {
			t.Error("the message shows its content, or is always the same")
		}
		if got, err := decrypt(NewKeyring(second, first), message); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("%d bytes came back as %d, %v", size, len(got), err)
		}
		for _, others := range []Keyring{nil, NewKeyring(second)} {
			if _, err := decrypt(others, message); !errors.Is(err, ErrNoKey) {
				t.Errorf("other keys gave %v", err)
			}
		}
	}
}

func TestAChangedOrCutMessageIsRefused(t *testing.T) {
	keys := NewKeyring(first)
	message := encrypt(t, keys, []byte("content"))
	for i := 1; i < len(message); i++ {
		changed := slices.Clone(message)
		changed[i] ^= 1
		for _, damaged := range [][]byte{changed, message[:i]} {
			if got, err := decrypt(keys, damaged); err == nil {
				t.Errorf("%x gave %q", damaged, got)
			}
		}
	}
	// This cut lies between two of DARE's packages.
	long := encrypt(t, keys, make([]byte, 64<<10+1))
	if _, err := decrypt(keys, long[:len(long)-33]); !errors.As(err, new(DamageError)) {
		t.Errorf("a message without its last package gave %v", err)
	}
}

func TestAStoredMessageKeepsOpening(t *testing.T) {
	stored, _ := hex.DecodeString("c1854f7ec112836b9b2c1ffcdc7b405b7ae7bf0d5ed106eec0bb0e59b16336651d" +
		"200006008f7a317046e9e685cdeb3c03bb76385c9038c9065fe09e01dd702d45a1f67d0998dd79")
	if got, err := decrypt(NewKeyring(first), stored); string(got) != "content" {
		t.Errorf("got %q, %v", got, err)
	}
}

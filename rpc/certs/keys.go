// Package certs makes and loads the files that secure a cluster: a CA, a certificate for its servers,
// one for its clients, and the gossip key. Init and Renew write the files, and Load reads one agent's.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weirflow/weir/internal/encryption"
)

// The names that tell a server's certificate from a client's, whatever their addresses.
const (
	ServerName = "server.weir"
	ClientName = "client.weir"
)

// The files of an agent's folder. Only a server's has the gossip key.
const (
	CAFile     = "ca.pem"
	CertFile   = "cert.pem"
	KeyFile    = "key.pem"
	GossipFile = "gossip.key"
	// OldGossipFile may list earlier gossip keys, one a line, so that the data which was encrypted under them still opens.
	OldGossipFile = "gossip.key.old"
)

const gossipKeyBytes = 32

// Keys are the certificates and keys of one agent.
type Keys struct {
	// Dir is the absolute path of the folder that they were loaded from.
	Dir string
	// Gossip is nil on a client, and so is Data, which encrypts what a server stores.
	Gossip []byte
	Data   encryption.Keyring
	ca     *x509.CertPool
	own    tls.Certificate
}

// Load reads an agent's folder, and refuses a certificate that its peers would refuse.
func Load(dir string, server bool) (*Keys, error) {
	k, err := load(dir, server)
	if err != nil {
		return nil, fmt.Errorf("the TLS folder %s: %w", dir, err)
	}
	return k, nil
}

func load(dir string, server bool) (*Keys, error) {
	if _, err := os.Stat(filepath.Join(dir, CAKeyFile)); err == nil {
		return nil, fmt.Errorf("it is the CA's; give an agent the folder %s or %s in it", ServerDir, ClientDir)
	}
	caPEM, err := os.ReadFile(filepath.Join(dir, CAFile))
	if err != nil {
		return nil, err
	}
	k := &Keys{ca: x509.NewCertPool()}
	if k.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	parsed := k.ca.AppendCertsFromPEM(caPEM)
	if !parsed {
		return nil, errors.New(CAFile + " holds no certificate")
	}
	if k.own, err = tls.LoadX509KeyPair(filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)); err != nil {
		return nil, fmt.Errorf("reading %s and %s: %w", CertFile, KeyFile, err)
	}
	if err := k.verify(); err != nil {
		return nil, fmt.Errorf("%s is not valid under %s: %w", CertFile, CAFile, err)
	}
	if !server {
		return k, nil
	}
	if !k.OfServer() {
		return nil, fmt.Errorf("%s is not a server's: it lacks the name %s", CertFile, ServerName)
	}
	if k.Gossip, err = ReadGossipKey(filepath.Join(dir, GossipFile)); err != nil {
		return nil, err
	}
	k.Data, err = LoadKeyring(dir)
	return k, err
}

// LoadKeyring derives the keys of a server's data from its gossip keys. They are the only secrets in its folder that a renewal keeps.
func LoadKeyring(dir string) (encryption.Keyring, error) {
	current, err := ReadGossipKey(filepath.Join(dir, GossipFile))
	if err != nil {
		return nil, err
	}
	secrets := [][]byte{current}
	path := filepath.Join(dir, OldGossipFile)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.FieldsSeq(string(text)) {
		old, err := parseGossipKey(path, line)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, old)
	}
	return encryption.NewKeyring(secrets...), nil
}

// verify checks that the agent's certificate is valid under the CA, both for dialling and for accepting.
func (k *Keys) verify() error {
	intermediates := x509.NewCertPool()
	for _, der := range k.own.Certificate[1:] {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		intermediates.AddCert(cert)
	}
	for _, usage := range agentUsages {
		if _, err := k.own.Leaf.Verify(x509.VerifyOptions{Roots: k.ca, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage}}); err != nil {
			return err
		}
	}
	return nil
}

// ReadGossipKey reads a key in base64.
func ReadGossipKey(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseGossipKey(path, strings.TrimSpace(string(text)))
}

func parseGossipKey(path, text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(key) != gossipKeyBytes {
		return nil, fmt.Errorf("%s does not hold %d bytes in base64", path, gossipKeyBytes)
	}
	return key, nil
}

func (k *Keys) OfServer() bool { return namesServer(k.own.Leaf) }

// Expires is when the agent's certificate expires.
func (k *Keys) Expires() time.Time { return k.own.Leaf.NotAfter }

// Dialing is the config for a connection to a server's RPC port.
func (k *Keys) Dialing() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: k.ca, ServerName: ServerName, Certificates: []tls.Certificate{k.own}}
}

// Accepting is the config of a server's RPC port.
func (k *Keys) Accepting() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ClientCAs: k.ca, ClientAuth: tls.RequireAndVerifyClientCert, Certificates: []tls.Certificate{k.own},
		SessionTicketsDisabled: true,
	}
}

// HTTP is the config of the HTTP port, whose users show tokens and no certificates.
func (k *Keys) HTTP() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{k.own}}
}

// IsServer reports whether the peer of a finished handshake has shown a server's certificate.
func IsServer(state tls.ConnectionState) bool {
	return len(state.VerifiedChains) > 0 && namesServer(state.VerifiedChains[0][0])
}

func namesServer(cert *x509.Certificate) bool { return cert.VerifyHostname(ServerName) == nil }

package certs

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The entries of the CA's folder, beside CAFile.
const (
	CAKeyFile = "ca-key.pem"
	ServerDir = "server"
	ClientDir = "client"
)

const (
	caLifetime = 20 * 365 * 24 * time.Hour
	// backdating allows for a clock that is behind the issuer's.
	backdating = time.Hour
)

var (
	// An agent both dials and serves.
	agentUsages   = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	loopbackHosts = []string{"localhost", "127.0.0.1", "::1"}
	dnsName       = regexp.MustCompile(`^(\*\.)?([A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}$`)
)

// Order says what the agents' certificates are valid for.
type Order struct {
	// ServerHosts and ClientHosts are the names and addresses at which users reach the HTTP API, besides loopback.
	ServerHosts, ClientHosts []string
	// Validity is how long the certificates are valid.
	Validity time.Duration
}

func (o Order) check() error {
	for _, host := range slices.Concat(o.ServerHosts, o.ClientHosts) {
		if net.ParseIP(host) == nil && !dnsName.MatchString(host) {
			return fmt.Errorf("%q is neither a host's name nor an IP address", host)
		}
		if strings.HasSuffix(strings.ToLower(host), ".weir") {
			return fmt.Errorf("%q is not allowed: names that end in .weir tell servers from clients", host)
		}
	}
	if o.Validity <= 0 {
		return errors.New("a certificate must be valid for some time")
	}
	return nil
}

// Init makes a CA in dir, and below it a folder for the servers and one for the clients. It replaces nothing.
func Init(dir string, o Order) error {
	if err := o.check(); err != nil {
		return err
	}
	for _, name := range []string{CAFile, CAKeyFile, ServerDir, ClientDir} {
		if _, err := os.Lstat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fmt.Errorf("%s exists, and a new CA would lock out the cluster that uses it; `weir tls renew` issues new certificates",
				filepath.Join(dir, name)))
		}
	}
	ca, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Weir CA " + rand.Text()[:8]}, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().Add(caLifetime),
	}, nil)
	if err != nil {
		return err
	}
	if err := save(ca, dir, CAFile, CAKeyFile); err != nil {
		return err
	}
	gossip := make([]byte, gossipKeyBytes)
	_, _ = rand.Read(gossip) // It never fails.
	if err := write(filepath.Join(dir, ServerDir, GossipFile), []byte(base64.StdEncoding.EncodeToString(gossip)+"\n"), 0o600); err != nil {
		return err
	}
	return Renew(dir, o)
}

// Renew issues the agents' certificates from the CA in dir. They keep the hosts that they have, and gain those of the order.
func Renew(dir string, o Order) error {
	if err := o.check(); err != nil {
		return err
	}
	ca, err := tls.LoadX509KeyPair(filepath.Join(dir, CAFile), filepath.Join(dir, CAKeyFile))
	if err != nil {
		return fmt.Errorf("%s is not a folder that `weir tls init` made: %w", dir, err)
	}
	return errors.Join(
		issue(&ca, filepath.Join(dir, ServerDir), ServerName, o.ServerHosts, o.Validity),
		issue(&ca, filepath.Join(dir, ClientDir), ClientName, o.ClientHosts, o.Validity))
}

// issue writes an agent's folder: its certificate, its key, and a copy of the CA's certificate.
func issue(ca *tls.Certificate, dir, name string, hosts []string, lifetime time.Duration) error {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: agentUsages, NotAfter: time.Now().Add(lifetime),
	}
	if template.NotAfter.After(ca.Leaf.NotAfter) {
		template.NotAfter = ca.Leaf.NotAfter
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(slices.Concat([]string{name}, loopbackHosts, hosts, hostsIn(dir))))) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	cert, err := sign(template, ca)
	if err != nil {
		return err
	}
	return errors.Join(save(cert, dir, CertFile, KeyFile), write(filepath.Join(dir, CAFile), certPEM(ca), 0o644))
}

// hostsIn lists the hosts of the certificate in dir, if there is one.
func hostsIn(dir string) []string {
	old, err := tls.LoadX509KeyPair(filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile))
	if err != nil {
		return nil
	}
	hosts := slices.DeleteFunc(old.Leaf.DNSNames, func(name string) bool { return name == ServerName || name == ClientName })
	for _, ip := range old.Leaf.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts
}

// sign makes a key and its certificate, which is self-signed if there is no CA.
func sign(template *x509.Certificate, ca *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-backdating)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func certPEM(cert *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})
}

func save(cert *tls.Certificate, dir, certFile, keyFile string) error {
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return err
	}
	if err := write(filepath.Join(dir, keyFile), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600); err != nil {
		return err
	}
	return write(filepath.Join(dir, certFile), certPEM(cert), 0o644)
}

func write(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, mode)
}

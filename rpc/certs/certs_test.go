package certs

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCA(t *testing.T) string {
	dir := t.TempDir()
	must(t, Init(dir, Order{ServerHosts: []string{"s1.example", "192.0.2.1"}, Validity: time.Hour}))
	return dir
}

func TestRenewKeepsTheCATheGossipKeyAndTheHosts(t *testing.T) {
	dir := newCA(t)
	old, err := Load(filepath.Join(dir, ServerDir), true)
	must(t, err)
	must(t, Renew(dir, Order{ServerHosts: []string{"s2.example"}, Validity: 48 * time.Hour}))
	renewed, err := Load(filepath.Join(dir, ServerDir), true)
	must(t, err)
	if !renewed.ca.Equal(old.ca) || !bytes.Equal(renewed.Gossip, old.Gossip) || !renewed.Expires().After(old.Expires()) {
		t.Error("the CA or the gossip key has changed, or the expiry has not")
	}
	for _, host := range []string{"s1.example", "192.0.2.1", "s2.example", "localhost", "::1", ServerName} {
		must(t, renewed.own.Leaf.VerifyHostname(host))
	}
	for _, name := range []string{CAKeyFile, "server/" + KeyFile, "server/" + GossipFile, "client/" + KeyFile} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	dir, other := newCA(t), newCA(t)
	must(t, os.Rename(filepath.Join(dir, CAFile), filepath.Join(other, ClientDir, CAFile)))
	must(t, os.WriteFile(filepath.Join(other, ServerDir, GossipFile), []byte("c2hvcnQ="), 0o600))
	load := func(dir string, server bool) error {
		_, err := Load(dir, server)
		return err
	}
	for want, err := range map[string]error{
		"would lock out":          Init(other, Order{Validity: time.Hour}),
		"tell servers from":       Init(t.TempDir(), Order{ClientHosts: []string{"*.weir"}, Validity: time.Hour}),
		"neither a host's name":   Init(t.TempDir(), Order{ServerHosts: []string{"s1:2746"}, Validity: time.Hour}),
		"`weir tls init` made":    Renew(t.TempDir(), Order{Validity: time.Hour}),
		"it is the CA's":          load(other, true),
		"is not a server's":       load(filepath.Join(dir, ClientDir), true),
		"is not valid under":      load(filepath.Join(other, ClientDir), false),
		"does not hold 32 bytes":  load(filepath.Join(other, ServerDir), true),
		"ca.pem: no such file or": load(t.TempDir(), false),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

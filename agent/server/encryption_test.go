package server_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const password = "correct-horse-battery"

// newTLSFolder makes a server's folder, with the gossip keys of some earlier ones.
func newTLSFolder(t *testing.T, earlier ...string) string {
	dir := t.TempDir()
	must(t, certs.Init(dir, certs.Order{Validity: time.Hour}))
	dir = filepath.Join(dir, certs.ServerDir)
	var lines []byte
	for _, folder := range earlier {
		key, err := os.ReadFile(filepath.Join(folder, certs.GossipFile))
		must(t, err)
		lines = append(lines, key...)
	}
	must(t, os.WriteFile(filepath.Join(dir, certs.OldGossipFile), lines, 0o600))
	return dir
}

func configWithKeys(t *testing.T, dataDir, tlsDir string) server.Config {
	config := configIn(t, dataDir)
	keys, err := certs.Load(tlsDir, true)
	must(t, err)
	config.Keys = keys
	return config
}

func startEncrypted(t *testing.T, dataDir, tlsDir string) *servertest.Cluster {
	c := servertest.Start(t, configWithKeys(t, dataDir, tlsDir))
	until(t, "the data is encrypted", func() bool { return c.Status().Data.Encrypted })
	return c
}

func putSecret(c *servertest.Cluster, name string) {
	secret := &structs.Secret{Namespace: "default", Name: name, Data: map[string]string{"k": password}}
	_, err := c.Write(c.T.Context(), msg.Write{Event: msg.ApplyEvent{Secrets: []*structs.Secret{secret}}})
	must(c.T, err)
}

func expectSecrets(c *servertest.Cluster, names ...string) {
	c.T.Helper()
	for _, name := range names {
		if secret := c.View().Secret("default", name); secret == nil || secret.Data["k"] != password {
			c.T.Errorf("the Secret %s is %+v", name, secret)
		}
	}
}

func filesWithPassword(t *testing.T, dir string) (names []string) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(password)) {
			names = append(names, entry.Name())
		}
		return err
	}))
	return names
}

func TestGainingKeysLeavesNothingInClear(t *testing.T) {
	t.Parallel()
	dir, tlsDir := t.TempDir(), newTLSFolder(t)
	c := startIn(t, dir)
	putSecret(c, "in-a-snapshot")
	compact(c)
	putSecret(c, "in-the-log")
	must(t, c.Shutdown())
	if found := filesWithPassword(t, dir); len(found) < 2 {
		t.Fatalf("without keys only %v have the value", found)
	}

	c = startEncrypted(t, dir, tlsDir)
	putSecret(c, "later")
	if found := filesWithPassword(t, dir); found != nil {
		t.Errorf("%v have the value", found)
	}
	must(t, c.Shutdown())
	expectRefusal(t, dir, "-tls-dir that it was written under")
	expectSecrets(startEncrypted(t, dir, tlsDir), "in-a-snapshot", "in-the-log", "later")
}

func TestAnOldKeyIsNeededOnlyOnceAndForItsBackups(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir, oldDir := t.TempDir(), newTLSFolder(t)
	c := startEncrypted(t, dir, oldDir)
	putSecret(c, "kept")
	restore := msg.RestoreRequest{Data: servertest.Call(c, transport.OperatorBackup, msg.QueryOptions{}).Data}
	must(t, c.Shutdown())

	_, err := server.Start(configWithKeys(t, dir, newTLSFolder(t)))
	expectError(t, err, certs.OldGossipFile)

	newDir := newTLSFolder(t, newTLSFolder(t), oldDir)
	c = startEncrypted(t, dir, newDir)
	servertest.Call(c, transport.OperatorRestore, restore)
	must(t, c.Shutdown())

	must(t, os.Remove(filepath.Join(newDir, certs.OldGossipFile)))
	c = startEncrypted(t, dir, newDir)
	expectSecrets(c, "kept")
	expectError(t, errorOf(t.Context(), c.Methods(), transport.OperatorRestore, restore), certs.OldGossipFile)
	if found := filesWithPassword(t, dir); found != nil {
		t.Errorf("%v have the value", found)
	}
}

func TestAScrubThatWasCutOffEndsWithoutAnotherEntry(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	keys, err := certs.Load(newTLSFolder(t), true)
	must(t, err)
	var pair []*member
	for _, id := range []string{"stays", "goes"} {
		config := memberConfig(t, id, 2, pair...)
		config.Keys = keys
		pair = append(pair, launch(t, config))
	}
	m := pair[0]
	encrypted := func() bool { return m.Status().Data.Encrypted }
	until(t, "the data is encrypted", encrypted)
	must(t, pair[1].Shutdown())
	compact(m.Cluster)
	must(t, m.ForgetScrub())
	must(t, m.Shutdown())

	m = launch(t, m.config)
	until(t, "the scrub has ended", encrypted)
}

func TestRecoveryFindsTheKeys(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir, tlsDir := t.TempDir(), newTLSFolder(t)
	c := startEncrypted(t, dir, tlsDir)
	putSecret(c, "kept")
	must(t, c.Shutdown())
	_, err := server.Recover(dir, "", true)
	must(t, err)

	moved := tlsDir + "-moved"
	must(t, os.Rename(tlsDir, moved))
	_, err = server.Recover(dir, "", false)
	expectError(t, err, "--tls-dir")
	_, err = server.Recover(dir, newTLSFolder(t), false)
	expectError(t, err, "--tls-dir")
	_, err = server.Recover(dir, moved, false)
	must(t, err)
	if found := filesWithPassword(t, dir); found != nil {
		t.Errorf("%v have the value", found)
	}
	expectSecrets(startEncrypted(t, dir, moved), "kept")
}

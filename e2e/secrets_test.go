package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

func TestASecretReachesItsTaskAndNothingElse(t *testing.T) {
	t.Parallel()
	const (
		value  = "hunter2-xyzzy"
		secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: " + value + "}}\n---\n"
		volume = "volumes: [{name: v, secret: {secretName: db}}]"
		given  = `env: [{name: ONE, valueFrom: {secretKeyRef: {name: db, key: password}}}], envFrom: [{prefix: ALL_, secretRef: {name: db}}], ` +
			`volumeMounts: [{name: v, mountPath: $DIR/mounted}]`
	)
	for _, driver := range []string{"exec", "raw_exec"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			harness.NeedsDriver(t, driver)
			f := newFleet(t, "-log-level", "trace")
			node := f.join("n", "-driver", driver, "-log-level", "trace")
			container := func(command string) string {
				return workflow(volume, "{name: main, container: {command: "+command+", "+given+"}}")
			}

			reader := f.Submit(secret + container(`[sh, -c, 'echo $ONE $ALL_password $(cat $DIR/mounted/password) | tr a-z A-Z']`))
			f.Run(0, "logs", "-f", reader).Prints(strings.ToUpper(value + " " + value + " " + value))
			f.Run(0, "wait", reader)
			mistake := f.Submit(container(`["$(ONE)"]`))
			f.Run(1, "wait", mistake)
			f.Run(0, "get", mistake).Prints(`cannot run "$(ONE)": not found`)

			for _, object := range [][]string{{"get", reader}, {"get", mistake}, {"secret", "get", "db"}, {"secret", "list"}, {"node", "status", "n"}} {
				f.Run(0, append(object, "-o", "json")...).Lacks(value)
			}
			node.Stop().Lacks(value)
			f.Stop().Lacks(value)
			harness.Until(t, "the node keeps no copy", func() bool { return !anyFileContains(filepath.Join(f.Dir, "n"), value) })
			if _, err := os.Lstat(filepath.Join(f.Dir, "mounted")); err == nil {
				t.Error("the mount is left on the host")
			}
		})
	}
}

// anyFileContains reports whether any file below a folder contains the text.
func anyFileContains(dir, text string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // it may just have been removed
			found = found || bytes.Contains(data, []byte(text))
		}
		return nil
	})
	return found
}

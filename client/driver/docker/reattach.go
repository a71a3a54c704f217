package docker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/encryption"
)

// These labels let a later supervisor find a container. The holder of a network has only the first two.
const (
	nodeLabel       = "weir.node"
	allocationLabel = "weir.allocation"
	markerLabel     = "weir.marker"
	folderLabel     = "weir.folder"
)

func (s *sandbox) labels() map[string]string {
	return map[string]string{nodeLabel: s.driver.Owner, allocationLabel: s.job.ID.String()}
}

// list returns this node's containers that have the labels, newest first.
func (d *dockerDriver) list(ctx context.Context, labels ...string) ([]container.Summary, error) {
	return d.listOfAnyNode(ctx, append(labels, nodeLabel+"="+d.Owner)...)
}

func (d *dockerDriver) listOfAnyNode(ctx context.Context, labels ...string) ([]container.Summary, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	filters := client.Filters{}.Add("label", labels...)
	found, err := d.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filters})
	if err != nil {
		return nil, d.wrapError("listing the node's containers", err)
	}
	return found.Items, nil
}

func (d *dockerDriver) Reattach(ctx context.Context, job *driver.Job, stdio driver.Stdio) (driver.Sandbox, driver.Process, error) {
	info, err := d.engineInfo(ctx)
	if err != nil {
		return nil, nil, err
	}
	all, err := d.list(ctx, markerLabel+"="+job.Marker)
	if err != nil {
		return nil, nil, err
	}
	started := slices.IndexFunc(all, func(c container.Summary) bool { return c.State != container.StateCreated })
	if started < 0 {
		for _, unused := range all {
			err = errors.Join(err, d.remove(unused.ID))
		}
		return nil, nil, errors.Join(fmt.Errorf("the task's container: %w", fs.ErrNotExist), err)
	}
	found, err := d.inspect(all[started].ID)
	if err != nil {
		return nil, nil, d.wrapError("looking at the container", err)
	}
	folder := found.Config.Labels[folderLabel]
	if markerOf(folder) != job.Marker || folder != filepath.Base(folder) || !filepath.IsLocal(folder) {
		return nil, nil, fmt.Errorf("the container %s has a wrong label %s", found.Name, folderLabel)
	}
	resumed := *job
	if resumed.Secrets, err = loadSecrets(filepath.Join(d.Dir, folder), found.Config.Labels); err != nil {
		return nil, nil, errors.New("the secrets to mask in its log cannot be read: " + err.Error())
	}
	out, err := newOutput(stdio)
	if err != nil {
		return nil, nil, err
	}
	out.until = time.Time{} // The whole of the engine's log is to be copied.
	s := d.newSandbox(info, &resumed, folder)
	s.id, s.dir = found.ID, cmp.Or(found.Config.WorkingDir, "/")
	s.user, s.uid = found.Config.User, (&settings{config: *found.Config}).uid()
	if mode := found.HostConfig.NetworkMode; mode.IsContainer() {
		s.network = d.joinNetwork(job.ID)
		s.network.mu.Lock()
		s.network.holder = mode.ConnectedContainer()
		s.network.mu.Unlock()
	}
	if found.State.Paused {
		d.unpauseWhenSafe(found.ID) // The last supervisor died while it had the container paused.
	}
	return s, s.watch(out, nil), nil
}

// markerOf returns the job's marker from the name of its sandbox's folder.
func markerOf(folder string) string { return strings.TrimSuffix(folder, filepath.Ext(folder)) }

// Sweep looks for containers more than once, since the engine may still be making one for the supervisor that died.
func (d *dockerDriver) Sweep(ctx context.Context, keep func(marker string) bool) error {
	// The files go first, because secrets must be removed even if the engine is unreachable.
	err := d.sweepFolders(keep)
	found, failed := d.sweepContainers(ctx, keep)
	if found {
		_, failed = d.sweepContainers(ctx, keep)
	}
	// Anything that this last sweep misses is left to the next supervisor.
	time.AfterFunc(d.outageTimeout, func() { _, _ = d.sweepContainers(context.WithoutCancel(ctx), keep) })
	return errors.Join(err, failed)
}

// sweepContainers removes the containers and network holders that nobody wants, and reports whether it found any.
func (d *dockerDriver) sweepContainers(ctx context.Context, keep func(marker string) bool) (found bool, _ error) {
	all, err := d.list(ctx)
	if err != nil {
		return false, err
	}
	// inUse has the allocations whose networks stay.
	inUse := map[string]bool{}
	d.mu.Lock()
	for id := range d.networks {
		inUse[id.String()] = true
	}
	d.mu.Unlock()
	var holders, removed []container.Summary
	for _, c := range all {
		switch marker, isTask := c.Labels[markerLabel]; {
		case !isTask:
			holders = append(holders, c)
		case keep(marker) || d.isOpen(c.Labels[folderLabel]):
			inUse[c.Labels[allocationLabel]] = true
		default:
			found = true
			removed, err = append(removed, c), errors.Join(err, d.remove(c.ID))
		}
	}
	for _, c := range removed {
		err = errors.Join(err, d.unlockAbandoned(ctx, c))
	}
	for _, holder := range holders {
		if !inUse[holder.Labels[allocationLabel]] {
			found = true
			err = errors.Join(err, d.remove(holder.ID))
		}
	}
	return found, err
}

func (d *dockerDriver) sweepFolders(keep func(marker string) bool) error {
	return driver.EachEntry(d.Dir, func(path string) error {
		if name := filepath.Base(path); keep(markerOf(name)) || d.isOpen(name) {
			return nil
		}
		return driver.RemoveAll(path)
	})
}

func (d *dockerDriver) isOpen(folder string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.openFolders[folder]
}

// A supervisor that resumes a container must know its secrets to mask them, but the node's disk must not hold them in clear.
// So they lie encrypted in the sandbox's folder, and the key is a label of the container. Neither is of use alone.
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

func (s *sandbox) Secrets() []string { return s.job.Secrets }

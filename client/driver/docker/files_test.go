package docker

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func asUser(uid int64) *structs.Security {
	return &structs.Security{SecurityContext: spec.SecurityContext{Identity: spec.Identity{RunAsUser: &uid}}}
}

func modeOf(path string) fs.FileMode { return must(os.Stat(path)).Mode().Perm() }

func TestAUserOtherThanRootCanUseWhatIsMounted(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell("cat /secret/a/key /secret/more/b /etc/one /in/file /work/deep/in; echo new > /work/deep/made; touch /secret/x || touch /in/file || echo read-only")
	job.Task.Security = asUser(4321)
	job.Task.Mounts = []structs.Mount{
		{Path: "/secret/more", Files: []structs.MountedFile{{Name: "b", Mode: 0o644, Data: "2"}}},
		{Path: "/secret", Files: []structs.MountedFile{{Name: "a/key", Mode: 0o400, Data: "1"}}},
		{Path: "/etc/one", Files: []structs.MountedFile{{Mode: 0o600, Data: "3"}}},
	}
	work, input, hostPath := n.volume(job, "/work"), filepath.Join(n.data, "input"), must(os.MkdirTemp(t.TempDir(), ""))
	check(t, os.WriteFile(input, []byte("4"), 0o600))
	check(t, os.Mkdir(work+"/deep", 0o700))
	check(t, os.WriteFile(work+"/deep/in", []byte("5"), 0o600))
	job.Binds = append(job.Binds, driver.Bind{Host: input, Path: "/in/file", ReadOnly: true}, driver.Bind{Host: hostPath, Path: "/host"})

	r := n.start(job).ends(0, "12345read-only\n")
	if made := string(must(os.ReadFile(filepath.Join(work, "deep/made")))); made != "new\n" {
		t.Errorf("the volume has %q", made)
	}
	if modeOf(r.folder) != 0o700 || modeOf(hostPath) != 0o700 {
		t.Errorf("the secrets' folder is %v and the hostPath %v, want both private", modeOf(r.folder), modeOf(hostPath))
	}
}

func TestFoldersAreOpenedForAnAgentThatIsNotRoot(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.uid = max(n.uid, 4321)
	job := n.shell("mkdir -p /work/a/b; echo kept > /work/a/b/file; chmod 700 /work/a /work/a/b; ln -s /etc /work/link")
	work := n.volume(job, "/work")
	check(t, os.Chmod(work, openMode))
	check(t, n.start(job).ends(0, "").Close())
	if a, b := modeOf(work+"/a"), modeOf(work+"/a/b"); a != 0o777 || b != 0o777 {
		t.Errorf("the folders are %v and %v", a, b)
	}
	if kept := string(must(os.ReadFile(work + "/a/b/file"))); kept != "kept\n" || must(os.Readlink(work+"/link")) != "/etc" {
		t.Errorf("the file has %q, or the link has changed", kept)
	}
}

func TestOutputsAreReadFromTheStoppedContainer(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell(`echo 1 > plain; echo 2 > /work/v; ln -s /work/v hop; ln -s hop chain; ln -s /work folder; ln -s nowhere dangling
		ln -s loop loop; mkfifo fifo; ln -s ` + n.data + ` host; mkdir tree; echo 3 > tree/a; ln tree/a tree/b; ln -s /etc tree/c; ln -s tree alias
		ln -s v /work/near; ln -s /out/plain /work/back; ln -s ../out/plain /work/up`)
	job.Task.WorkingDir = "/out"
	n.volume(job, "/work")
	r := n.start(job).ends(0, "")
	for path, want := range map[string]string{
		"plain": "1\n", "/out/plain": "1\n", "/work/v": "2\n", "chain": "2\n", "folder/v": "2\n",
		"/work/near": "2\n", "/work/back": "1\n", "folder/up": "1\n",
	} {
		if got, err := r.read(path); err != nil || got != want {
			t.Errorf("%s: %q, %v; want %q", path, got, err, want)
		}
	}
	for _, path := range []string{"missing", "dangling", "host", "plain/below"} {
		if _, err := r.Export(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v, want it missing", path, err)
		}
	}
	for path, want := range map[string]string{"tree": "it is a folder", "fifo": "not a regular file", "loop": "too many"} {
		_, err := r.read(path)
		wantError(t, err, want)
	}
	for path, want := range map[string]map[string]string{
		"chain":      {"chain": "2\n"},
		"/out/tree/": {"tree/": "", "tree/a": "3\n", "tree/b": "tree/a", "tree/c": "/etc"},
		"alias":      {"alias/": "", "alias/a": "3\n", "alias/b": "alias/a", "alias/c": "/etc"},
	} {
		if diff := cmp.Diff(want, entries(must(r.Export(path)))); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
	check(t, r.Close())
	if _, err := r.Export("plain"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with the container gone: %v, which must not pass for a missing file", err)
	}
}

func TestAnExportHasWhatIsMountedAtItAndBelow(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell("cd /out; echo 1 > plain; echo 2 > work/a; ln work/a work/b; echo 3 > work/deep/c")
	input := filepath.Join(n.data, "input")
	check(t, os.WriteFile(input, []byte("4"), 0o644))
	n.volume(job, "/out/work")
	n.volume(job, "/out/work/deep")
	job.Binds = append(job.Binds, driver.Bind{Host: input, Path: "/out/in"})
	r := n.start(job).ends(0, "")
	for path, want := range map[string]map[string]string{
		"/out/in":   {"in": "4"},
		"/out/work": {"work/": "", "work/a": "2\n", "work/b": "work/a", "work/deep/": "", "work/deep/c": "3\n"},
		"/out": {
			"out/": "", "out/plain": "1\n", "out/in": "4",
			"out/work/": "", "out/work/a": "2\n", "out/work/b": "out/work/a", "out/work/deep/": "", "out/work/deep/c": "3\n",
		},
	} {
		if diff := cmp.Diff(want, entries(must(r.Export(path)))); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestAMountedFileIsNotOpenedThroughALink(t *testing.T) {
	dir := driver.RealPath(t.TempDir())
	check(t, os.WriteFile(dir+"/file", nil, 0o644))
	check(t, os.Symlink("file", dir+"/last"))
	check(t, os.Symlink(".", dir+"/middle"))
	check(t, must(driver.OpenDirectToRead(dir+"/file")).Close())
	for _, name := range []string{"/last", "/middle/file"} {
		_, err := driver.OpenDirectToRead(dir + name)
		wantError(t, err, "too many")
	}
}

// entries returns the content or the link's target of each entry of a tarball.
func entries(tarball io.ReadCloser) map[string]string {
	defer tarball.Close()
	found, archive := map[string]string{}, tar.NewReader(tarball)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		// Docker ends a folder's name with a slash, and Podman does not.
		name := must(header, err).Name
		if header.Typeflag == tar.TypeDir {
			name = strings.TrimSuffix(name, "/") + "/"
		}
		found[name] = header.Linkname + string(must(io.ReadAll(archive)))
	}
}

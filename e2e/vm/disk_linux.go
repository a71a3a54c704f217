package vm

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

// recipe writes disk, kernel and initrd into the working folder. $1 is Debian's release.
// debootstrap mounts file systems and may leave daemons, so it gets namespaces of its own.
const recipe = `
unshare --mount --pid --fork debootstrap --variant=minbase \
	--include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,dbus-user-session,libpam-systemd,sudo,uidmap,apparmor "$1" root
cat > root/etc/systemd/system/test-shell.service <<END
[Unit]
Requires=dev-virtio\x2dports-shell.device
After=dev-virtio\x2dports-shell.device multi-user.target
[Service]
ExecStart=/bin/sh
Environment=HOME=/root
StandardInput=file:/dev/virtio-ports/shell
StandardOutput=file:/dev/virtio-ports/shell
END
cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
rm -f root/var/cache/apt/archives/*.deb root/etc/resolv.conf
mkfs.ext4 -q -d root disk 8G
rm -r --one-file-system root
`

// system returns the folder in cache that has what the recipe makes, and follows the recipe if there is none.
func system(t *testing.T, cache, release string) string {
	dir := filepath.Join(cache, fmt.Sprintf("%s-%.4x", release, sha256.Sum256([]byte(recipe))))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "root, to install Debian in "+dir, os.ErrPermission)
	}
	needs(t, "debootstrap", "mkfs.ext4")
	t.Log("installing Debian in", dir)
	partial := dir + ".partial"
	harness.Must(t, os.RemoveAll(partial))
	harness.Must(t, os.MkdirAll(partial, 0o755))
	run(t, partial, "sh", "-ec", recipe, "sh", release)
	harness.Must(t, os.Rename(partial, dir))
	return dir
}

func needs(t *testing.T, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Lacks(t, program, err)
		}
	}
}

func run(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	if printed, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command[0], err, printed)
	}
}

package task

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

func TestWithoutPinsOnlyASwappablePathOnANetworkIsRefused(t *testing.T) {
	const remoteEngine = "tcp://127.0.0.1:1"
	allowed := t.TempDir()
	bind := func(hostPath, subPath string) (swappable bool, _ error) {
		f := &files{}
		must(t, f.makeVolumes([]structs.Volume{{Name: "v", HostPath: hostPath}}, []string{allowed}))
		binds, err := f.volumeBinds([]structs.VolumeMount{{Volume: "v", Path: "/v", SubPath: subPath}}, remoteEngine)
		return err == nil && binds[0].Swappable, err
	}
	var stat unix.Statfs_t
	must(t, unix.Statfs(allowed, &stat))
	defer func(usual []uint32) { driver.SharedFileSystems = usual }(driver.SharedFileSystems)

	for _, shared := range [][]uint32{nil, {uint32(stat.Type)}} {
		driver.SharedFileSystems = shared
		if swappable, err := bind(allowed, ""); swappable || err != nil {
			t.Errorf("the allowed folder itself: swappable is %v, with %v", swappable, err)
		}
		for hostPath, subPath := range map[string]string{allowed: "sub", allowed + "/sub": ""} {
			swappable, err := bind(hostPath, subPath)
			if refused := strings.Contains(fmt.Sprint(err), "mount that folder itself"); refused != (shared != nil) || swappable == refused {
				t.Errorf("%s and %q: swappable is %v, with %v", hostPath, subPath, swappable, err)
			}
		}
	}
}

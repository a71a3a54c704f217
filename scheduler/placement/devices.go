package placement

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// CheckDevices refuses a task that asks for too many devices of one kind.
func CheckDevices(wanted structs.Resources) error {
	for _, name := range wanted.Devices() {
		if err := limits.TaskDevices.Check("the number of "+name, int(wanted[name])); err != nil {
			return err
		}
	}
	return nil
}

// FreeDevices returns, for each kind of device wanted, the lowest indexes that no allocation on a node uses.
func FreeDevices(r state.Reader, node structs.NodeID, wanted structs.Resources) (devices map[string][]int) {
	for _, name := range wanted.Devices() {
		taken := map[int]bool{}
		for allocation := range r.Allocations(node) {
			for _, index := range allocation.Devices[name] {
				taken[index] = true
			}
		}
		if devices == nil {
			devices = map[string][]int{}
		}
		for index := 0; int64(len(devices[name])) < wanted[name]; index++ {
			if !taken[index] {
				devices[name] = append(devices[name], index)
			}
		}
	}
	return devices
}

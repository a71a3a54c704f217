package scheduler

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

const (
	nvidiaGPU     = "nvidia.com/gpu"
	cudaVariable  = "CUDA_VISIBLE_DEVICES"
	imageVariable = "NVIDIA_VISIBLE_DEVICES"
)

func checkDevices(wanted structs.Resources) error {
	for _, name := range wanted.Devices() {
		if err := limits.TaskDevices.Check("the number of "+name, int(wanted[name])); err != nil {
			return err
		}
	}
	return nil
}

// freeDevices returns the lowest indexes that no live allocation of a node has, for each kind of device wanted.
func (p *pass) freeDevices(node structs.NodeID, wanted structs.Resources) (devices map[string][]int) {
	for _, name := range wanted.Devices() {
		taken := map[int]bool{}
		for allocation := range p.draft.Allocations(node) {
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

// tellDevices adds a task's devices to its environment. They replace what it sets itself, which would name another's.
func tellDevices(env []string, node *structs.Node, devices map[string][]int) []string {
	find := func(name string) int {
		return slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	}
	set := func(name, value string) {
		if at := find(name); at >= 0 {
			env[at] = name + "=" + value
		} else {
			env = append(env, name+"="+value)
		}
	}
	if node.Capacity[nvidiaGPU] > 0 && find(cudaVariable) < 0 {
		set(cudaVariable, "")
	}
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		var indexes []string
		for _, index := range devices[name] {
			indexes = append(indexes, strconv.Itoa(index))
		}
		list := strings.Join(indexes, ",")
		if set(deviceVariable(name), list); name == nvidiaGPU {
			set(cudaVariable, list)
			set(imageVariable, list)
		}
	}
	return env
}

func deviceVariable(resource string) string {
	return "WEIR_DEVICES_" + strings.ToUpper(variableSpelling.Replace(resource))
}

var variableSpelling = strings.NewReplacer(".", "_", "/", "_", "-", "_")

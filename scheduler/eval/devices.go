package eval

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/structs"
)

const (
	nvidiaGPU     = "nvidia.com/gpu"
	cudaVariable  = "CUDA_VISIBLE_DEVICES"
	imageVariable = "NVIDIA_VISIBLE_DEVICES"
)

var variableSpelling = strings.NewReplacer(".", "_", "/", "_", "-", "_")

// setDevices tells a task its devices, in variables that it cannot replace: its own values would name another task's.
func (e *environment) setDevices(node *structs.Node, devices map[string][]int) {
	if node != nil && node.Capacity[nvidiaGPU] > 0 {
		e.set(cudaVariable, "")
	}
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		var indexes []string
		for _, index := range devices[name] {
			indexes = append(indexes, strconv.Itoa(index))
		}
		list := strings.Join(indexes, ",")
		e.fix("WEIR_DEVICES_"+strings.ToUpper(variableSpelling.Replace(name)), list)
		if name == nvidiaGPU {
			e.fix(cudaVariable, list)
			e.fix(imageVariable, list)
		}
	}
}

package driver

import (
	"strconv"
	"strings"

	"github.com/weirflow/weir/structs"
)

// This file has what the drivers for images do alike.

const (
	hostNameBytes = 63

	// NvidiaGPU is the resource that CUDA's variable is about.
	NvidiaGPU = "nvidia.com/gpu"
)

// HostName is a task's name, cut to the length of a DNS label.
func HostName(task *structs.Task) string {
	return strings.TrimRight(task.Name[:min(len(task.Name), hostNameBytes)], "-.")
}

// RenumberedGPUs returns CUDA's variable for a container that sees only its own GPUs, which are then numbered from 0. It is empty if there are none.
func RenumberedGPUs(devices map[string][]int) (env []string) {
	var numbers []string
	for i := range devices[NvidiaGPU] {
		numbers = append(numbers, strconv.Itoa(i))
	}
	if len(numbers) == 0 {
		return nil
	}
	return []string{"CUDA_VISIBLE_DEVICES=" + strings.Join(numbers, ",")}
}

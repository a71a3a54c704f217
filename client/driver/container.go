package driver

import (
	"strconv"
	"strings"

	"github.com/weirflow/weir/structs"
)

// This file has what the drivers for images do alike.

const (
	hostNameBytes = 63

	// CUDAVariable tells a task which devices of the resource NvidiaGPU are its own.
	CUDAVariable, NvidiaGPU = "CUDA_VISIBLE_DEVICES", "nvidia.com/gpu"
)

// HostName is a task's name, cut to the length of a DNS label.
func HostName(task *structs.Task) string {
	return strings.TrimRight(task.Name[:min(len(task.Name), hostNameBytes)], "-.")
}

// RenumberGPUs returns the value of CUDAVariable for a container that sees only these GPUs, which are then numbered from 0.
func RenumberGPUs(indexes []int) string {
	numbers := make([]string, len(indexes))
	for i := range numbers {
		numbers[i] = strconv.Itoa(i)
	}
	return strings.Join(numbers, ",")
}

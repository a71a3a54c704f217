package nomad

import (
	"fmt"
	"strings"

	"github.com/weirflow/weir/spec"
)

// coreMHz is what Weir takes a core to be worth. Nomad measures each node's, and Weir's nodes only count theirs.
const coreMHz = 2500

func readResources(resources *block) spec.Resources {
	defer resources.refuseRest()
	requests := map[string]spec.Quantity{}
	cpu, cores := resources.attribute("cpu"), resources.attribute("cores")
	switch {
	case cpu != nil && cores != nil:
		resources.errorf(cores.at, "resources may have cpu or cores, but not both")
	case cpu != nil:
		requests["cpu"] = quantity((int64(cpu.number())*1000+coreMHz-1)/coreMHz, "m")
	case cores != nil:
		requests["cpu"] = quantity(int64(cores.number()), "")
	}
	if memory := resources.attribute("memory"); memory != nil {
		requests["memory"] = quantity(int64(memory.number()), "Mi")
	}
	if most := resources.attribute("memory_max"); most != nil {
		most.number() // only to report a value that is not a number
		resources.warn(most.at, "memory_max is ignored: memory is reserved, and not limited")
	}
	for _, device := range resources.blocks("device", false) {
		name, count := readDevice(device)
		if requests[name] != "" && name != "" {
			resources.errorf(device.at, "%s is there twice", device.title)
		}
		requests[name] = quantity(count, "")
	}
	return spec.Resources{Requests: requests}
}

func quantity(n int64, unit string) spec.Quantity { return spec.Quantity(fmt.Sprint(n, unit)) }

// readDevice turns "nvidia/gpu" into the resource nvidia.com/gpu.
func readDevice(device *block) (name string, count int64) {
	defer device.refuseRest()
	count = 1
	if v := device.attribute("count"); v != nil {
		count = int64(v.number())
	}
	vendor, kind, named := strings.Cut(device.label, "/")
	if !named {
		return "", count // its label has been refused
	}
	if !strings.Contains(vendor, ".") {
		vendor += ".com"
	}
	name = vendor + "/" + kind
	device.check(device.at, spec.ValidLabelKey(name))
	return name, count
}

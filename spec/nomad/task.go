package nomad

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/weirflow/weir/spec"
)

// readTask converts a task block to a container. job and group are the names of the blocks around it.
func readTask(job, group string, task *block) *spec.Container {
	defer task.refuseRest()
	c := &spec.Container{Env: []spec.EnvVar{
		{Name: "NOMAD_JOB_ID", Value: job},
		{Name: "NOMAD_JOB_NAME", Value: job},
		{Name: "NOMAD_GROUP_NAME", Value: group},
		{Name: "NOMAD_TASK_NAME", Value: task.label},
		{Name: "NOMAD_ALLOC_INDEX", Value: indexTag},
		{Name: "NOMAD_ALLOC_NAME", Value: job + "." + group + "[" + indexTag + "]"},
	}}
	known := map[string]bool{}
	for _, variable := range c.Env {
		known[variable.Name] = true
	}
	if env := task.only("env", false); env != nil {
		for _, v := range env.attributes() {
			if !variableName.MatchString(v.name) {
				task.errorf(v.at, "%q is not a valid name for a variable", v.name)
			}
			c.Env = append(c.Env, spec.EnvVar{Name: v.name, Value: v.interpolated(known)})
			known[v.name] = true
		}
		env.refuseRest()
	}
	if resources := task.only("resources", false); resources != nil {
		c.Resources = readResources(resources)
	}

	driver := task.required("driver")
	config := task.only("config", true)
	if driver == nil || config == nil {
		return c
	}
	name, ok := driver.literal()
	if name == "raw_exec" || name == "exec" || name == "docker" {
		readConfig(c, config, name == "docker", known)
	} else if ok {
		driver.refuse("Weir does not run the driver %q: use raw_exec, exec or docker", name)
	}
	return c
}

var variableName = regexp.MustCompile(`^[-_a-zA-Z0-9]+$`)

// readConfig sets a container's command, arguments and image. known has the variables that they may insert.
func readConfig(c *spec.Container, config *block, docker bool, known map[string]bool) {
	defer config.refuseRest()
	command := config.attribute("command")
	switch {
	case command != nil:
		c.Command = []string{command.interpolated(known)}
	case docker:
		config.warn(config.at, "without command the task runs only under a driver that reads images")
	default:
		config.required("command")
	}
	if args := config.attribute("args"); args != nil {
		for _, arg := range args.list() {
			c.Args = append(c.Args, arg.interpolated(known))
		}
	}
	if !docker {
		return
	}
	if image := config.required("image"); image != nil {
		text, _ := image.literal()
		c.Image = escapeTags.Replace(text)
	}
}

// coreMHz converts a job's cpu, in MHz, to cores. Nomad measures the speed of each node, but Weir's nodes only count their cores.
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

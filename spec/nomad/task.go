package nomad

import (
	"regexp"

	"github.com/weirflow/weir/spec"
)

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

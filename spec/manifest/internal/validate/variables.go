package validate

import (
	"fmt"
	"maps"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// variables is a tree of the dotted names that tags may use, with one level for each word. It never changes once built.
type variables struct {
	members members
	// isValue is set if the name itself has a value. Otherwise only an expression can use it, as a map.
	isValue bool
	// open is set if there may be more members than are known here.
	open bool
}

type members map[string]*variables

var (
	plainVariable = &variables{isValue: true}
	openVariable  = &variables{isValue: true, open: true}
)

func plainMembers(names ...string) members {
	m := make(members, len(names))
	for _, name := range names {
		m[name] = plainVariable
	}
	return m
}

// lookup follows a reference's name, without its first skip bytes, down the tree. It returns why that fails, or "".
func (v *variables) lookup(ref lang.Reference, skip int, at position) string {
	for skip < len(ref.Name) && !v.open {
		name, _, _ := strings.Cut(ref.Name[skip+1:], ".")
		member := v.members[name]
		if member == nil {
			return fmt.Sprintf("%s has no %q%s", ref.Name[:skip], name, at.Suggest(name, maps.Keys(v.members)))
		}
		v, skip = member, skip+1+len(name)
	}
	if skip == len(ref.Name) && !v.isValue && !ref.Expression && !ref.Dynamic {
		return "it is only the start of a name"
	}
	return ""
}

// parameterVariables returns a variable for each parameter. open is set if the list may be incomplete.
func parameterVariables(list []spec.Parameter, open bool) *variables {
	v := &variables{members: members{}, isValue: true, open: open}
	for _, p := range list {
		v.members[p.Name] = plainVariable
		v.open = v.open || p.Name == "" || lang.HasTag(p.Name)
	}
	return v
}

var artifactVariable = &variables{members: plainMembers("path"), isValue: true}

func artifactVariables(list []spec.Artifact, open bool) *variables {
	v := &variables{members: members{}, open: open}
	for _, a := range list {
		v.members[a.Name] = artifactVariable
		v.open = v.open || a.Name == "" || lang.HasTag(a.Name)
	}
	return v
}

func inputVariables(t *template) *variables {
	open := t.at.Field("inputs").Damaged()
	return &variables{members: members{
		"parameters": parameterVariables(t.effective.Inputs.Parameters, open),
		"artifacts":  artifactVariables(t.effective.Inputs.Artifacts, open),
	}}
}

// ownOutputVariables returns outputs.* as a template itself sees it. It knows only the paths of its outputs.
func ownOutputVariables(t *template) *variables {
	open := t.at.Field("outputs").Damaged()
	parameters := parameterVariables(t.effective.Outputs.Parameters, open)
	for name := range parameters.members {
		parameters.members[name] = &variables{members: plainMembers("path")}
	}
	return &variables{members: members{"parameters": parameters, "artifacts": artifactVariables(t.effective.Outputs.Artifacts, open)}}
}

var (
	nodeVariables      = &variables{members: plainMembers("name")}
	podVariables       = &variables{members: plainMembers("name")}
	lastRetryVariables = &variables{members: plainMembers("exitCode", "status", "duration", "message")}
	timestampVariables = &variables{
		members: plainMembers(strings.Fields("RFC3339 s Y y m d H I M S p a A b B Z z L")...), isValue: true,
	}
	workflowMembers = plainMembers("name", "namespace", "uid", "mainEntrypoint", "serviceAccountName", "priority", "duration",
		"status", "failures", "scheduledTime")
	callMembers = plainMembers("id", "status", "startedAt", "finishedAt", "ip", "hostNodeName", "exitCode")
)

func (w *workflow) workflowVariables() *variables {
	parameters := parameterVariables(w.merged.Arguments.Parameters, w.isStored || w.local == nil || w.at.Field("arguments").Damaged())
	parameters.members["json"] = plainVariable
	m := maps.Clone(workflowMembers)
	m["parameters"], m["outputs"], m["creationTimestamp"] = parameters, w.globalOutputs(), timestampVariables
	m["labels"], m["annotations"] = openVariable, openVariable
	return &variables{members: m}
}

// globalOutputs lists the names that the spec's templates publish.
func (w *workflow) globalOutputs() *variables {
	if w.isStored || w.spec.WorkflowTemplateRef != nil || w.at.Damaged() {
		return openVariable
	}
	parameters, artifacts := &variables{members: members{}}, &variables{members: members{}}
	publish := func(to *variables, name string) {
		if name != "" {
			to.members[name] = plainVariable
			to.open = to.open || lang.HasTag(name)
		}
	}
	var collect func(t *spec.Template)
	collect = func(t *spec.Template) {
		for _, p := range t.Outputs.Parameters {
			publish(parameters, p.GlobalName)
		}
		for _, a := range t.Outputs.Artifacts {
			publish(artifacts, a.GlobalName)
		}
		for c := range t.Calls {
			if c.Inline != nil {
				collect(c.Inline)
			}
			if c.TemplateRef != nil {
				parameters.open, artifacts.open = true, true
			}
		}
	}
	for _, t := range w.templates {
		collect(t.effective)
	}
	return &variables{members: members{"parameters": parameters, "artifacts": artifacts}}
}

// variables returns the variables under steps.NAME or tasks.NAME, which later calls can read.
func (c *call) variables() *variables {
	if c.cachedVariables != nil {
		return c.cachedVariables
	}
	m := maps.Clone(callMembers)
	m["outputs"] = openVariable
	if t := c.callee; t != nil && t.body != "" && !t.at.Field("outputs").Damaged() {
		outputs := members{
			"parameters": parameterVariables(t.effective.Outputs.Parameters, false),
			"artifacts":  artifactVariables(t.effective.Outputs.Artifacts, false),
		}
		// Only a loop has all its parameters as one value.
		outputs["parameters"].isValue = c.Looped()
		// Archived logs are artifacts that no template declares.
		outputs["artifacts"].members[spec.MainContainer+"-logs"] = plainVariable
		if !t.body.IsGroup() && t.body != spec.BodySuspend {
			outputs["result"] = plainVariable
		}
		m["outputs"] = &variables{members: outputs}
	}
	c.cachedVariables = &variables{members: m}
	return c.cachedVariables
}

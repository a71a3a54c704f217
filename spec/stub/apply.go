package stub

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// Object is a workflow or a stored template.
type Object struct {
	Metadata spec.ObjectMeta
	Spec     *spec.WorkflowSpec
}

// Apply replaces the objects' templates by their stubs, and returns the faults of the stubs.
func (s Set) Apply(objects []Object) (faults []error) {
	var names []string
	for _, object := range objects {
		for i := range object.Spec.Templates {
			t := &object.Spec.Templates[i]
			names = append(names, t.Name, qualified(object.Metadata, t.Name))
			if stub := s.For(object.Metadata, t.Name); stub != nil {
				replacement := stub.replacement(t)
				for _, fault := range stub.checkOutputs(replacement) {
					faults = append(faults, fmt.Errorf("%s: the stub %s %s", stub.Origin, qualified(object.Metadata, t.Name), fault))
				}
				*t = *replacement
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if !slices.Contains(names, name) {
			faults = append(faults, fmt.Errorf("%s: the files have no template %q%s", s[name].Origin, name, suggestTemplate(name, objects, names)))
		}
	}
	return faults
}

// suggestTemplate returns advice for a stub's name that is a misspelt template, or the name of a step.
func suggestTemplate(name string, objects []Object, templates []string) string {
	for _, object := range objects {
		for _, t := range object.Spec.Templates {
			for call := range t.Calls {
				if call.Name != name {
					continue
				}
				switch {
				case call.TemplateRef != nil:
					return fmt.Sprintf("; the step of that name runs %q", call.TemplateRef.Name+"/"+call.TemplateRef.Template)
				case call.Inline != nil:
					return fmt.Sprintf("; the step of that name has an inline template, which goes only with %q around it", t.Name)
				default:
					return fmt.Sprintf("; the step of that name runs %q", call.Template)
				}
			}
		}
	}
	return lang.Suggest(name, templates)
}

// OutputName returns the name of the output that a stubbed template declares at a path.
func OutputName(at string) string { return path.Base(path.Dir(at)) }

func outputPath(kind, name, file string) string { return path.Join("/stub", kind, name, file) }

// replacement returns the template that stands in for t. It keeps the fields that decide when and how often t runs, and the
// inputs and outputs that its callers see.
func (s *Stub) replacement(t *spec.Template) *spec.Template {
	r := &spec.Template{
		Name: t.Name, Annotations: t.Annotations, Inputs: spec.Inputs{Parameters: t.Inputs.Parameters}, Script: s.script(),
		RetryStrategy: t.RetryStrategy, Synchronization: t.Synchronization, Memoize: t.Memoize,
		Timeout: t.Timeout, PendingTimeout: t.PendingTimeout, ActiveDeadlineSeconds: t.ActiveDeadlineSeconds,
	}
	if t.Body().IsPod() {
		r.Daemon = t.Daemon
	}
	if hold, set := t.Metadata.Annotations[spec.AnnotationHoldLocks]; set {
		r.Metadata.Annotations = map[string]string{spec.AnnotationHoldLocks: hold}
	}
	for _, a := range t.Inputs.Artifacts {
		r.Inputs.Artifacts = append(r.Inputs.Artifacts, spec.Artifact{
			Name: a.Name, Path: cmp.Or(a.Path, "/stub/inputs/"+a.Name), Optional: a.Optional || a.Located(),
		})
	}
	for _, p := range t.Outputs.Parameters {
		output := spec.Parameter{Name: p.Name, GlobalName: p.GlobalName}
		text := defaultOutput(t, &p)
		given := slices.ContainsFunc(s.Attempts, func(a Attempt) bool { _, has := a.Parameters[p.Name]; return has })
		if p.Value != nil && text != nil && !given {
			// It stays a plain value, because a default would also stand in for a step that is skipped.
			output.Value = text
		} else {
			output.ValueFrom = &spec.ValueFrom{Path: outputPath("parameters", p.Name, "value"), Default: text}
		}
		r.Outputs.Parameters = append(r.Outputs.Parameters, output)
	}
	for _, a := range t.Outputs.Artifacts {
		output := spec.Artifact{Name: a.Name, GlobalName: a.GlobalName, Optional: a.Optional, Archive: a.Archive}
		file := path.Base(a.Path)
		if a.Path == "" || file == "/" || file == "." || lang.HasTag(a.Path) {
			file = a.Name
		}
		output.Path = outputPath("artifacts", a.Name, file)
		if t.Body().IsGroup() {
			// A group may pass on an artifact that is not packed, and a caller's subPath may depend on that.
			output.Archive = &spec.Archive{None: &spec.Empty{}}
		}
		// An S3 key without a bucket is kept, since later steps may find the artifact by it. Any other location is a real
		// server, which a test must not write to.
		if a.S3 != nil && a.S3.Bucket == "" {
			output.S3 = a.S3
		}
		r.Outputs.Artifacts = append(r.Outputs.Artifacts, output)
	}
	return r
}

// defaultOutput returns the value for an output that the stub does not give, or nil if only running the template would tell.
func defaultOutput(t *spec.Template, p *spec.Parameter) *spec.Text {
	text := p.Value
	if from := p.ValueFrom; from != nil {
		text = from.Default
		if from.Supplied != nil && spec.FindParameter(t.Inputs.Parameters, p.Name) != nil {
			text = new(spec.Text("{{inputs.parameters." + p.Name + "}}"))
		}
	}
	if text == nil || !t.Body().IsGroup() {
		return text
	}
	references, _ := lang.References(string(*text)) // validation has refused what does not parse
	if slices.ContainsFunc(references, func(r lang.Reference) bool {
		return strings.HasPrefix(r.Name, "steps") || strings.HasPrefix(r.Name, "tasks")
	}) {
		return nil
	}
	return text
}

// checkOutputs compares the outputs that each attempt gives with those that t, the replacement, declares.
func (s *Stub) checkOutputs(t *spec.Template) (faults []string) {
	parameters, artifacts := map[string]bool{}, map[string]bool{}
	for _, p := range t.Outputs.Parameters {
		parameters[p.Name] = p.Value == nil && p.ValueFrom.Default == nil
	}
	for _, a := range t.Outputs.Artifacts {
		artifacts[a.Name] = !a.Optional
	}
	for i, attempt := range s.Attempts {
		given := map[string]string{}
		maps.Copy(given, attempt.Artifacts)
		maps.Copy(given, attempt.Files)
		code, _ := ParseExitCode(attempt.ExitCode) // one with a tag may be 0
		succeeds := code == 0 && attempt.Error == ""
		for _, fault := range slices.Concat(mismatches("parameter", parameters, attempt.Parameters, succeeds), mismatches("artifact", artifacts, given, succeeds)) {
			if len(s.Attempts) > 1 {
				fault = fmt.Sprintf("(entry %d) %s", i+1, fault)
			}
			faults = append(faults, fault)
		}
	}
	return faults
}

// mismatches compares the given outputs of one kind with the declared ones. declared says whether each is required.
func mismatches(kind string, declared map[string]bool, given map[string]string, succeeds bool) (faults []string) {
	names := slices.Sorted(maps.Keys(declared))
	meant := map[string]bool{} // the outputs that are given, perhaps misspelt
	for _, name := range slices.Sorted(maps.Keys(given)) {
		near, found := lang.Nearest(name, names)
		meant[near] = found
		if near == name && found {
			continue
		}
		help := lang.Suggest(name, names)
		if !found && len(names) > 0 {
			help = "; it has " + strings.Join(names, ", ")
		}
		faults = append(faults, fmt.Sprintf("gives the %s %q, which is no output of the template%s", kind, name, help))
	}
	for _, name := range names {
		if declared[name] && succeeds && !meant[name] {
			faults = append(faults, fmt.Sprintf("succeeds without the output %s %q: add %[1]ss: {%[2]s: TEXT}", kind, name))
		}
	}
	return faults
}

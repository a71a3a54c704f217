package eval

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// Fingerprint sums up what a step is given. For a task that is its inputs, and its template's images, commands, script,
// environment, volumes, request and outputs. How it is run does not count: resources, placement, timeouts, retries, locks.
//
// Any step's also covers those parts of its call that vary between runs, which Compare cannot just evaluate again.
func (c *Context) Fingerprint(s *structs.Step) structs.Fingerprint { return c.given(s).fingerprint() }

// summary gathers a fingerprint. It passes over errors, which are for the rendering of the task to report.
type summary struct {
	reading
	// metadata and resources are set if the downward API shows them to the task.
	metadata, resources bool
}

func (p *summary) fingerprint() structs.Fingerprint { return structs.Fingerprint(p.sum | 1) }

func (c *Context) given(s *structs.Step) *summary {
	p := &summary{}
	if s.Kind == structs.KindLoop {
		return p // Compare looks at its Items
	}
	p.addBasis(c.callBasis(s))
	if s.Kind == structs.KindSkipped {
		return p
	}
	body := c.bodyScope(s)
	if s.Cache != nil {
		p.text(body, c.Template(s).Memoize.Key)
		if s.Cache.Hit {
			return p
		}
	}
	artifacts := c.artifactsBasis(s)
	p.addBasis(artifacts)
	if !s.Kind.Counts() {
		return p
	}
	p.addParameters(s.Inputs...)
	if artifacts == 0 {
		for i := range s.InputArtifacts {
			p.addArtifact(&s.InputArtifacts[i])
		}
	}
	p.task(body)
	return p
}

// callBasis is the basis of the texts that decide whether a step runs, and which template.
func (c *Context) callBasis(s *structs.Step) structs.Basis {
	call := c.Call(s)
	texts := []string{call.When, call.Template}
	if ref := call.TemplateRef; ref != nil {
		texts = append(texts, ref.Name, ref.Template)
	}
	whole := c.standsForLoop(s, call)
	if whole {
		texts = append(texts, call.WithParam)
	}
	if !slices.ContainsFunc(texts, lang.HasTag) {
		return 0
	}
	sc := c.callScope(s)
	sc.beforeItems = whole
	for _, text := range texts {
		_, _ = sc.renderLate(text)
	}
	return sc.reads.take()
}

// standsForLoop reports whether a step is a looped call as a whole, and not one of its items.
func (c *Context) standsForLoop(s *structs.Step, call *program.Call) bool {
	if !call.Looped() {
		return false
	}
	parent := c.step(s.Parent)
	return parent.Kind != structs.KindLoop && parent.Kind != structs.KindRetry
}

// artifactsBasis is the basis of a step's input artifacts together.
func (c *Context) artifactsBasis(s *structs.Step) structs.Basis {
	inputs := c.Template(s).Inputs.Artifacts
	if len(inputs) == 0 {
		return 0
	}
	called := s
	if c.isAttempt(s) {
		called = c.step(s.Parent)
	}
	arguments, caller, body := c.artifactArguments(called, c.Call(s)), c.callScope(s), c.bodyScope(s)
	for _, input := range inputs {
		if argument := findDeclared(arguments, input.Name); argument != nil {
			_, _ = caller.artifact(argument, s)
		}
	}
	body.reads = caller.reads
	for _, input := range inputs {
		_, _ = body.artifact(&input, s)
	}
	return body.reads.take()
}

func (c *Context) isAttempt(s *structs.Step) bool {
	return s.Role == structs.RoleChild && c.step(s.Parent).Kind == structs.KindRetry
}

// outline is the part of a template that counts, prepared so that a step need only render the texts with tags.
type outline struct {
	sum        uint64
	tagged     []string
	containers []spec.UserContainer
	// resources are the containers', which count only where the downward API shows them.
	resources []spec.Resources
}

func (c *Context) outline(t *program.Template) *outline {
	o, _ := c.outlines.get(t.Key, func() (*outline, int, error) {
		o := &outline{containers: slices.Concat(t.InitContainers, t.Sidecars)}
		if main := t.Main(); main != nil {
			o.containers = append(o.containers, spec.UserContainer{Container: *main})
		}
		if set := t.ContainerSet; set != nil {
			for _, member := range set.Containers {
				member.VolumeMounts = slices.Concat(set.VolumeMounts, member.VolumeMounts)
				o.containers = append(o.containers, spec.UserContainer{Container: member.Container})
			}
		}
		for i := range o.containers {
			o.resources = append(o.resources, o.containers[i].Resources)
			o.containers[i].Resources = spec.Resources{}
		}
		counted := &spec.Template{
			Inputs: spec.Inputs{Artifacts: t.Inputs.Artifacts}, Outputs: t.Outputs, ArchiveLocation: t.ArchiveLocation,
			Sidecars: o.containers, HTTP: t.HTTP, Suspend: t.Suspend, Daemon: t.Daemon,
		}
		if t.Script != nil {
			counted.Script = &spec.Script{Source: t.Script.Source}
		}
		o.sum = xxhash.Sum64String(lang.Marshal(counted))
		for text := range counted.Strings {
			if lang.HasTag(text) {
				o.tagged = append(o.tagged, text)
			}
		}
		return o, 0, nil
	})
	return o
}

// task adds a pod's or a suspend step's template, and what that takes from elsewhere.
func (p *summary) task(body *scope) {
	template := body.Template(body.body)
	o := body.outline(template)
	p.addNumber(o.sum)
	for _, text := range o.tagged {
		p.text(body, text)
	}
	if template.HTTP != nil {
		for _, header := range template.HTTP.Headers {
			if from := header.ValueFrom; from != nil {
				p.entry(body, spec.KindSecret, from.SecretKeyRef)
			}
		}
	}
	if template.HTTP != nil || template.Suspend != nil {
		return
	}
	var volumes map[string]volume
	for i := range o.containers {
		c := &o.containers[i]
		p.environment(body, c.Env, c.EnvFrom)
		if volumes == nil && len(c.VolumeMounts) > 0 {
			volumes = (&fields{scope: body}).volumes()
		}
		for _, m := range c.VolumeMounts {
			name, _ := body.render(m.Name)
			if v, ok := volumes[name]; ok {
				p.volume(v)
			}
		}
	}
	patches := []string{body.Program.Spec.PodSpecPatch, template.PodSpecPatch}
	if patches[0] != "" || patches[1] != "" {
		p.patchedEnvironment(body)
	}
	if p.metadata {
		p.texts(body, &spec.Template{Metadata: template.Metadata})
		p.texts(body, &spec.Template{Metadata: body.Program.Spec.PodMetadata})
	}
	if p.resources {
		for i := range o.resources {
			p.texts(body, &spec.Template{Container: &spec.Container{Resources: o.resources[i]}})
		}
		for _, patch := range patches {
			p.text(body, patch)
		}
	}
}

// text adds a text as it is rendered, and returns that. If it varies between runs it adds its basis, and returns "".
func (p *summary) text(sc *scope, text string) string {
	if lang.HasTag(text) {
		sc.reads = reading{}
		text, _ = sc.render(text)
		if p.addVarying(sc) {
			return ""
		}
	}
	p.addText(text)
	return text
}

// addVarying adds the basis of what a scope has read, and reports whether there is one.
func (p *summary) addVarying(sc *scope) bool {
	p.parameters = p.parameters || sc.reads.parameters
	basis := sc.reads.take()
	p.addBasis(basis)
	return basis != 0
}

// texts adds each text of a part of a spec, which is wrapped in a template for the sake of its Strings.
func (p *summary) texts(sc *scope, part *spec.Template) {
	for text := range part.Strings {
		p.text(sc, text)
	}
}

// environment adds the values that variables take from elsewhere.
func (p *summary) environment(sc *scope, variables []spec.EnvVar, sources []spec.EnvFrom) {
	for _, source := range sources {
		if ref := source.ConfigMapRef; ref != nil {
			p.object(sc, spec.KindConfigMap, ref.Name)
		}
		if ref := source.SecretRef; ref != nil {
			p.object(sc, spec.KindSecret, ref.Name)
		}
	}
	for _, variable := range variables {
		if from := variable.ValueFrom; from != nil {
			p.entry(sc, spec.KindConfigMap, from.ConfigMapKeyRef)
			p.entry(sc, spec.KindSecret, from.SecretKeyRef)
			p.downward(from.FieldRef, from.ResourceFieldRef)
		}
	}
}

func (p *summary) downward(field *spec.FieldRef, resource *spec.ResourceFieldRef) {
	p.resources = p.resources || resource != nil
	if field != nil {
		p.metadata = p.metadata || strings.HasPrefix(field.FieldPath, spec.AllLabels) || strings.HasPrefix(field.FieldPath, spec.AllAnnotations)
	}
}

// patchedEnvironment adds the variables that a podSpecPatch sets. The rest of a patch is about how the task is run.
func (p *summary) patchedEnvironment(body *scope) {
	body.reads = reading{}
	var variables []spec.EnvVar
	for _, patch := range (&fields{scope: body}).patches() {
		for _, c := range slices.Concat(patch.InitContainers, patch.Containers) {
			variables = append(variables, c.Env...)
		}
	}
	if len(variables) == 0 {
		return
	}
	if !p.addVarying(body) {
		p.addText(lang.Marshal(variables))
		p.environment(body, variables, nil)
	}
}

func (p *summary) volume(v volume) {
	p.texts(v.scope, &spec.Template{PodSettings: spec.PodSettings{Volumes: []spec.Volume{*v.Volume}}})
	projected := v.Projections()
	if projected == nil {
		return
	}
	project := func(kind string, source *spec.Projection) {
		if source == nil {
			return
		}
		var keys []string
		for _, item := range source.Items {
			keys = append(keys, item.Key)
		}
		p.object(v.scope, kind, source.Name, keys...)
	}
	for _, source := range projected.Sources {
		project(spec.KindConfigMap, source.ConfigMap)
		project(spec.KindSecret, source.Secret)
		if source.DownwardAPI != nil {
			for _, item := range source.DownwardAPI.Items {
				p.downward(item.FieldRef, item.ResourceFieldRef)
			}
		}
	}
}

func (p *summary) entry(sc *scope, kind string, ref *spec.KeyRef) {
	if ref != nil {
		p.object(sc, kind, ref.Name, ref.Key)
	}
}

// object adds some entries of a ConfigMap or a Secret, or else all.
// Of a Secret's it adds the version, since a hash of the value would let its reader test guesses.
func (p *summary) object(sc *scope, kind, name string, keys ...string) {
	name = p.text(sc, name)
	var versions map[string]structs.Index
	var lists [2]map[string]string
	if kind == spec.KindSecret {
		if secret := sc.Draft.Secret(sc.Header.Namespace, name); secret != nil {
			lists[0], versions = secret.Data, secret.Versions
		}
	} else if configMap := sc.Draft.ConfigMap(sc.Header.Namespace, name); configMap != nil {
		lists = [...]map[string]string{configMap.Data, configMap.BinaryData}
	}
	// Entries are added up, so that their order does not matter.
	var total uint64
	add := func(key, value string) {
		if kind == spec.KindSecret {
			value = strconv.FormatUint(uint64(versions[key]), 10)
		}
		var entry reading
		entry.addText(key)
		entry.addText(value)
		total += entry.sum
	}
	for _, list := range lists {
		for _, key := range keys {
			key = p.text(sc, key)
			if value, ok := list[key]; ok {
				add(key, value)
			}
		}
		if keys == nil {
			for key, value := range list {
				add(key, value)
			}
		}
	}
	p.addNumber(total)
}

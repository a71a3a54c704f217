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

// Fingerprint returns a hash of what a step is given. A rerun keeps a successful step only if that is unchanged.
// For a task it covers the inputs, and the template's images, commands, script, environment, volumes, network, request and outputs.
// How the task is run does not count: resources, placement, timeouts, retries and locks.
//
// For any step it also covers those parts of the call that vary between runs, which Compare cannot simply evaluate again.
func (c *Context) Fingerprint(s *structs.Step) structs.Fingerprint {
	return c.hashGiven(s).fingerprint()
}

// fingerprintHash builds a fingerprint. It ignores errors, since rendering the task reports them.
type fingerprintHash struct {
	readHash
	// metadata and resources are set if the downward API shows them to the task.
	metadata, resources bool
}

// fingerprint is never zero, which means that a step has none.
func (h *fingerprintHash) fingerprint() structs.Fingerprint { return structs.Fingerprint(h.sum | 1) }

// hashGiven hashes all that Fingerprint covers.
func (c *Context) hashGiven(s *structs.Step) *fingerprintHash {
	h := &fingerprintHash{}
	if s.Kind == structs.KindLoop {
		return h // Compare checks a loop by its items.
	}
	h.addBasis(c.callBasis(s))
	if s.Kind == structs.KindSkipped {
		return h
	}
	body := c.bodyScope(s)
	if s.Cache != nil {
		h.addRendered(body, c.Template(s).Memoize.Key)
		if s.Cache.Hit {
			return h
		}
	}
	artifacts := c.artifactsBasis(s)
	h.addBasis(artifacts)
	// The inputs of a Steps, DAG or retry step count through the children that use them.
	if !s.Kind.CountsAsTask() {
		return h
	}
	h.addParameters(s.Inputs...)
	if artifacts == 0 {
		for i := range s.InputArtifacts {
			h.addArtifact(&s.InputArtifacts[i])
		}
	}
	h.addTask(body)
	return h
}

// callBasis returns the basis of the texts that decide whether a step runs, and which template it runs.
func (c *Context) callBasis(s *structs.Step) structs.Basis {
	call := c.Call(s)
	texts := []string{call.When, call.Template}
	if ref := call.TemplateRef; ref != nil {
		texts = append(texts, ref.Name, ref.Template)
	}
	whole := c.isWholeLoop(s, call)
	if whole {
		texts = append(texts, call.WithParam)
	}
	if !slices.ContainsFunc(texts, lang.HasTag) {
		return 0
	}
	sc := c.callScope(s)
	sc.wholeLoop = whole
	for _, text := range texts {
		_, _ = sc.renderLate(text)
	}
	return sc.reads.takeBasis()
}

// isWholeLoop reports whether a step is a looped call as a whole, and not one of its items.
func (c *Context) isWholeLoop(s *structs.Step, call *program.Call) bool {
	if !call.Looped() {
		return false
	}
	parent := c.step(s.Parent)
	return parent.Kind != structs.KindLoop && parent.Kind != structs.KindRetry
}

// artifactsBasis returns one basis for all of a step's input artifacts.
func (c *Context) artifactsBasis(s *structs.Step) structs.Basis {
	inputs := c.Template(s).Inputs.Artifacts
	if len(inputs) == 0 {
		return 0
	}
	called := s
	if c.isAttempt(s) {
		called = c.step(s.Parent)
	}
	arguments := c.artifactArguments(called, c.Call(s))
	caller, body := c.callScope(s), c.bodyScope(s)
	for _, input := range inputs {
		if argument := findDeclared(arguments, input.Name); argument != nil {
			_, _ = caller.artifact(argument, s)
		}
	}
	body.reads = caller.reads
	for _, input := range inputs {
		_, _ = body.artifact(&input, s)
	}
	return body.reads.takeBasis()
}

func (c *Context) isAttempt(s *structs.Step) bool {
	return s.Role == structs.RoleChild && c.step(s.Parent).Kind == structs.KindRetry
}

// templateDigest is the part of a template that goes into fingerprints. It is hashed once, so that a step need only render the texts with tags.
type templateDigest struct {
	sum        uint64
	tagged     []string
	containers []spec.UserContainer
	// resources are the containers', which count only where the downward API shows them.
	resources []spec.Resources
}

func (c *Context) templateDigest(t *program.Template) *templateDigest {
	digest, _ := c.digests.get(t.Key, func() (*templateDigest, int, error) {
		digest := &templateDigest{containers: slices.Concat(t.InitContainers, t.Sidecars)}
		if main := t.Main(); main != nil {
			digest.containers = append(digest.containers, spec.UserContainer{Container: *main})
		}
		if set := t.ContainerSet; set != nil {
			for _, member := range set.Containers {
				member.VolumeMounts = slices.Concat(set.VolumeMounts, member.VolumeMounts)
				digest.containers = append(digest.containers, spec.UserContainer{Container: member.Container})
			}
		}
		for i := range digest.containers {
			digest.resources = append(digest.resources, digest.containers[i].Resources)
			digest.containers[i].Resources = spec.Resources{}
		}
		counted := &spec.Template{
			Inputs: spec.Inputs{Artifacts: t.Inputs.Artifacts}, Outputs: t.Outputs, ArchiveLocation: t.ArchiveLocation,
			Sidecars: digest.containers, HTTP: t.HTTP, Suspend: t.Suspend, Daemon: t.Daemon,
		}
		if t.Script != nil {
			counted.Script = &spec.Script{Source: t.Script.Source}
		}
		digest.sum = xxhash.Sum64String(lang.Marshal(counted))
		for text := range counted.Strings {
			if lang.HasTag(text) {
				digest.tagged = append(digest.tagged, text)
			}
		}
		return digest, 0, nil
	})
	return digest
}

// addTask adds the template of a pod or suspend step, and the objects and volumes that it uses.
func (h *fingerprintHash) addTask(body *scope) {
	template := body.Template(body.body)
	digest := body.templateDigest(template)
	h.addNumber(digest.sum)
	for _, text := range digest.tagged {
		h.addRendered(body, text)
	}
	if template.HTTP != nil {
		for _, header := range template.HTTP.Headers {
			if from := header.ValueFrom; from != nil {
				h.addEntry(body, spec.KindSecret, from.SecretKeyRef)
			}
		}
	}
	if template.HTTP != nil || template.Suspend != nil {
		return
	}
	var volumes map[string]volume
	for i := range digest.containers {
		c := &digest.containers[i]
		h.addEnvironment(body, c.Env, c.EnvFrom)
		if volumes == nil && len(c.VolumeMounts) > 0 {
			volumes = (&fields{scope: body}).volumes()
		}
		for _, m := range c.VolumeMounts {
			name, _ := body.render(m.Name)
			if v, ok := volumes[name]; ok {
				h.addVolume(v)
			}
		}
	}
	patches := []string{body.Program.Spec.PodSpecPatch, template.PodSpecPatch}
	var parsed []*spec.PodPatch
	if patches[0] != "" || patches[1] != "" {
		body.reads = readHash{}
		parsed = (&fields{scope: body}).patches()
		h.addPatchedEnvironment(body, parsed)
	}
	if body.hostNetwork(parsed) {
		h.addText("hostNetwork")
	}
	if h.metadata {
		h.addAllRendered(body, &spec.Template{Metadata: template.Metadata})
		h.addAllRendered(body, &spec.Template{Metadata: body.Program.Spec.PodMetadata})
	}
	if h.resources {
		for i := range digest.resources {
			h.addAllRendered(body, &spec.Template{Container: &spec.Container{Resources: digest.resources[i]}})
		}
		for _, patch := range patches {
			h.addRendered(body, patch)
		}
	}
}

// addRendered renders a text, adds it and returns it. If the text varies between runs, it adds the basis instead and returns "".
func (h *fingerprintHash) addRendered(sc *scope, text string) string {
	if lang.HasTag(text) {
		sc.reads = readHash{}
		text, _ = sc.render(text)
		if varies := h.addVarying(sc); varies {
			return ""
		}
	}
	h.addText(text)
	return text
}

// addVarying adds the basis of what a scope has read, and reports whether there is one.
func (h *fingerprintHash) addVarying(sc *scope) bool {
	h.readsParameters = h.readsParameters || sc.reads.readsParameters
	basis := sc.reads.takeBasis()
	h.addBasis(basis)
	return basis != 0
}

// addAllRendered adds each text of a part of a spec. Callers wrap the part in a template, which has the method Strings.
func (h *fingerprintHash) addAllRendered(sc *scope, part *spec.Template) {
	for text := range part.Strings {
		h.addRendered(sc, text)
	}
}

// addEnvironment adds the values that variables take from elsewhere.
func (h *fingerprintHash) addEnvironment(sc *scope, variables []spec.EnvVar, sources []spec.EnvFrom) {
	for _, source := range sources {
		if ref := source.ConfigMapRef; ref != nil {
			h.addObject(sc, spec.KindConfigMap, ref.Name)
		}
		if ref := source.SecretRef; ref != nil {
			h.addObject(sc, spec.KindSecret, ref.Name)
		}
	}
	for _, variable := range variables {
		if from := variable.ValueFrom; from != nil {
			h.addEntry(sc, spec.KindConfigMap, from.ConfigMapKeyRef)
			h.addEntry(sc, spec.KindSecret, from.SecretKeyRef)
			h.recordDownwardAPI(from.FieldRef, from.ResourceFieldRef)
		}
	}
}

// recordDownwardAPI notes which parts of the template a reference shows to the task, so that addTask adds them.
func (h *fingerprintHash) recordDownwardAPI(field *spec.FieldRef, resource *spec.ResourceFieldRef) {
	h.resources = h.resources || resource != nil
	if field != nil {
		h.metadata = h.metadata || strings.HasPrefix(field.FieldPath, spec.AllLabels) || strings.HasPrefix(field.FieldPath, spec.AllAnnotations)
	}
}

// addPatchedEnvironment adds the variables that a podSpecPatch sets. The scope has just rendered the patches.
func (h *fingerprintHash) addPatchedEnvironment(body *scope, patches []*spec.PodPatch) {
	var variables []spec.EnvVar
	for _, patch := range patches {
		for _, c := range slices.Concat(patch.InitContainers, patch.Containers) {
			variables = append(variables, c.Env...)
		}
	}
	if len(variables) == 0 {
		return
	}
	if varies := h.addVarying(body); !varies {
		h.addText(lang.Marshal(variables))
		h.addEnvironment(body, variables, nil)
	}
}

func (h *fingerprintHash) addVolume(v volume) {
	h.addAllRendered(v.scope, &spec.Template{PodSettings: spec.PodSettings{Volumes: []spec.Volume{*v.Volume}}})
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
		h.addObject(v.scope, kind, source.Name, keys...)
	}
	for _, source := range projected.Sources {
		project(spec.KindConfigMap, source.ConfigMap)
		project(spec.KindSecret, source.Secret)
		if source.DownwardAPI != nil {
			for _, item := range source.DownwardAPI.Items {
				h.recordDownwardAPI(item.FieldRef, item.ResourceFieldRef)
			}
		}
	}
}

func (h *fingerprintHash) addEntry(sc *scope, kind string, ref *spec.KeyRef) {
	if ref != nil {
		h.addObject(sc, kind, ref.Name, ref.Key)
	}
}

// addObject adds the named entries of a ConfigMap or a Secret, or all if none is named.
// For a Secret it adds versions and not values, since whoever can read the hash could test guesses against it.
func (h *fingerprintHash) addObject(sc *scope, kind, name string, keys ...string) {
	name = h.addRendered(sc, name)
	var versions map[string]structs.Index
	var lists [2]map[string]string // data and binaryData
	if kind == spec.KindSecret {
		if secret := sc.Draft.Secret(sc.Header.Namespace, name); secret != nil {
			lists[0], versions = secret.Data, secret.Versions
		}
	} else if configMap := sc.Draft.ConfigMap(sc.Header.Namespace, name); configMap != nil {
		configMap, _ = sc.wholeConfigMap(configMap) // If it is too large, the task has failed.
		lists = [...]map[string]string{configMap.Data, configMap.BinaryData}
	}
	// Entries are added up, so that their order does not matter.
	var total uint64
	add := func(key, value string) {
		if kind == spec.KindSecret {
			value = strconv.FormatUint(uint64(versions[key]), 10)
		}
		var entry readHash
		entry.addText(key)
		entry.addText(value)
		total += entry.sum
	}
	for _, list := range lists {
		for _, key := range keys {
			key = h.addRendered(sc, key)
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
	h.addNumber(total)
}

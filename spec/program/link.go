package program

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs/limits"
)

// linkedSpec is the stored form of a spec with all that it borrows. A plain spec reads as one too.
type linkedSpec struct {
	spec.WorkflowSpec
	Borrowed map[string]*spec.Template `json:"borrowed,omitempty"`
}

// Link merges a spec over its workflowTemplateRef and the operator's defaults, and copies in every template that it may borrow,
// so that the run never reads the library again. defaults and library may be nil.
//
// linked is the result in its stored form, from which Load makes the same program. It is nil if there was nothing to merge or borrow.
func Link(w, defaults *spec.WorkflowSpec, library spec.Library) (linked []byte, p *Program, err error) {
	l := linker{library: library, objects: map[object]*libraryObject{}, followed: map[link]bool{}, borrowed: map[string]*spec.Template{}}
	merged, err := l.merge(w, defaults)
	if err != nil {
		return nil, nil, err
	}
	if err := l.borrowAll(merged); err != nil {
		return nil, nil, err
	}
	if err := merged.DefaultsBound()(l.templates); err != nil {
		return nil, nil, err
	}
	if merged == w && len(l.borrowed) == 0 {
		p, err = Compile(w)
		return nil, p, err
	}
	if linked, err = json.Marshal(&linkedSpec{*merged, l.borrowed}); err != nil {
		return nil, nil, fmt.Errorf("writing the linked spec: %w", err)
	}
	if err := checkSize(len(linked)); err != nil {
		return nil, nil, err
	}
	if p, err = Load(linked); err != nil {
		return nil, nil, err
	}
	return linked, p, nil
}

func checkSize(n int) error {
	return limits.RequestBytes.Check("the spec, with the templates that it may borrow,", n)
}

// linker follows the references of a spec through the library, and collects the templates that they can reach.
type linker struct {
	library  spec.Library
	objects  map[object]*libraryObject // nil for one that is absent
	followed map[link]bool
	// certain and possible are the queues of links to follow. A link is only possible if it, or one that leads to it, has a tag
	// in a name. Certain links go first, so that a broken one is reported even if a possible one leads there too.
	certain, possible []link
	borrowed          map[string]*spec.Template
	bytes, compared   int // the size of borrowed, and the number of names matched against tags
	templates         int // own, inline and borrowed
}

// link is a reference that a run may follow. Its names may hold tags.
type link struct {
	object
	template string
}

// libraryObject is a WorkflowTemplate or a ClusterWorkflowTemplate, with its templates by name.
type libraryObject struct {
	*spec.WorkflowSpec
	templates map[string]*spec.Template
}

// merge returns w merged over the spec that its workflowTemplateRef names, if any, and over the defaults.
func (l *linker) merge(w, defaults *spec.WorkflowSpec) (*spec.WorkflowSpec, error) {
	ref := w.WorkflowTemplateRef
	if ref == nil {
		return w.Over(defaults), nil
	}
	from := object{ref.ClusterScope, ref.Name}
	base, err := l.find(from)
	if err != nil {
		return nil, err
	}
	if base == nil {
		return nil, from.errMissing()
	}
	merged := w.Over(base.WorkflowSpec).Over(defaults)
	named := func(t spec.Template) bool { return t.Name == merged.Entrypoint }
	switch {
	case merged.Entrypoint == "":
		return nil, fmt.Errorf("the %s has no entrypoint, and the workflow names none", from)
	case !lang.HasTag(merged.Entrypoint) && !slices.ContainsFunc(merged.Templates, named):
		return nil, from.errNoTemplate(merged.Entrypoint)
	}
	return merged, nil
}

// find reads an object from the library, only once. It returns nil if there is none.
func (l *linker) find(o object) (*libraryObject, error) {
	if found, known := l.objects[o]; known || l.library == nil {
		return found, nil
	}
	s, err := l.library.Template(o.cluster, o.name)
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", o, err)
	}
	var found *libraryObject
	if s != nil {
		found = &libraryObject{s, make(map[string]*spec.Template, len(s.Templates))}
		for i := range s.Templates {
			found.templates[s.Templates[i].Name] = &s.Templates[i]
		}
	}
	l.objects[o] = found
	return found, nil
}

// borrowAll fills l.borrowed with every template that s can reach.
func (l *linker) borrowAll(s *spec.WorkflowSpec) error {
	l.enqueueHooks(s.AllHooks(), object{}, true)
	for i := range s.Templates {
		l.enqueueCalls(s.Effective(&s.Templates[i]), object{}, true)
	}
	for _, queue := range []*[]link{&l.certain, &l.possible} {
		for len(*queue) > 0 {
			to := (*queue)[0]
			*queue = (*queue)[1:]
			if err := l.follow(to, queue == &l.certain); err != nil {
				return err
			}
			if err := limits.ReferenceMatches.Check("the work", l.compared); err != nil {
				return fmt.Errorf("the references with tags could match too many names, so write more of each name out: %w", err)
			}
		}
	}
	return nil
}

// enqueueCalls queues the links of a template. owner is the object that it is written in.
func (l *linker) enqueueCalls(t *spec.Template, owner object, certain bool) {
	l.templates++
	for call := range t.Calls {
		l.enqueue(call.Template, call.TemplateRef, owner, certain)
		l.enqueueHooks(call.AllHooks(), owner, certain)
		if call.Inline != nil {
			l.enqueueCalls(call.Inline, owner, certain)
		}
	}
}

func (l *linker) enqueueHooks(hooks map[string]spec.Hook, owner object, certain bool) {
	for _, name := range slices.Sorted(maps.Keys(hooks)) {
		l.enqueue(hooks[name].Template, hooks[name].TemplateRef, owner, certain)
	}
}

// enqueue queues the link of one call or hook, unless it is queued already or stays within the workflow's own templates.
func (l *linker) enqueue(template string, ref *spec.TemplateRef, owner object, certain bool) {
	to := link{owner, template}
	if ref != nil {
		to = link{object{ref.ClusterScope, ref.Name}, ref.Template}
	} else if owner.name == "" || template == "" {
		return
	}
	if l.followed[to] {
		return
	}
	l.followed[to] = true
	if certain && !lang.HasTag(to.name) && !lang.HasTag(to.template) {
		l.certain = append(l.certain, to)
	} else {
		l.possible = append(l.possible, to)
	}
}

// follow copies the templates that a link may lead to. A possible link that leads nowhere fails only the step that takes it.
func (l *linker) follow(to link, certain bool) error {
	names := []string{to.name}
	if lang.HasTag(to.name) && l.library != nil {
		names = l.matching(to.name, l.library.Names(to.cluster))
	}
	for _, name := range names {
		owner := object{to.cluster, name}
		from, err := l.find(owner)
		switch {
		case err != nil:
			return err
		case certain && from == nil:
			return owner.errMissing()
		case certain && from.templates[to.template] == nil:
			return owner.errNoTemplate(to.template)
		case from == nil:
			continue
		}
		templates := []string{to.template}
		if lang.HasTag(to.template) {
			templates = l.matching(to.template, slices.Collect(maps.Keys(from.templates)))
		}
		for _, template := range templates {
			if err := l.copyTemplate(owner, from, template, certain); err != nil {
				return err
			}
		}
	}
	return nil
}

// matching returns, sorted, the names that a text with tags could become.
func (l *linker) matching(text string, names []string) []string {
	l.compared += len(names)
	matches := lang.Matcher(text)
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matches(name) })
	slices.Sort(names)
	return names
}

// copyTemplate adds a template to l.borrowed, and queues its own links.
func (l *linker) copyTemplate(owner object, from *libraryObject, name string, certain bool) error {
	key, source := owner.key(name), from.templates[name]
	if source == nil || l.borrowed[key] != nil {
		return nil
	}
	// Of its object's other fields, a template takes along only podMetadata.
	inherited := spec.WorkflowSpec{TemplateDefaults: &spec.Template{Metadata: from.PodMetadata}}
	t := inherited.Effective(source)
	written, err := json.Marshal(t)
	if err != nil {
		return fmt.Errorf("writing the template %s: %w", key, err)
	}
	l.borrowed[key] = t
	l.bytes += len(written)
	l.enqueueCalls(t, owner, certain)
	return checkSize(l.bytes)
}

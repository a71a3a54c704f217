package program

import (
	"fmt"
	"strings"

	"github.com/weirflow/weir/spec"
)

// A key identifies a template in a Program. The key of the workflow's own template is its name. A borrowed one's is
// namespaced/OBJECT/NAME or cluster/OBJECT/NAME. An inline template's is #OUTER.CALL, where OUTER is the key of the
// template around it and CALL is the name of its step or task.
const (
	inlineMark      = '#'
	namespacedScope = "namespaced/"
	clusterScope    = "cluster/"
)

// object names a WorkflowTemplate or a ClusterWorkflowTemplate. The zero value is the workflow itself.
type object struct {
	cluster bool
	name    string
}

func (o object) String() string { return fmt.Sprintf("%s %q", spec.TemplateKind(o.cluster), o.name) }

func (o object) errMissing() error { return fmt.Errorf("there is no %s", o) }

func (o object) errNoTemplate(template string) error {
	return fmt.Errorf("the %s has no template %q", o, template)
}

func (o object) scope() string {
	switch {
	case o.name == "":
		return ""
	case o.cluster:
		return clusterScope + o.name
	}
	return namespacedScope + o.name
}

func (o object) key(template string) string {
	if o.name == "" {
		return template
	}
	return o.scope() + "/" + template
}

// ownerOf returns the object in which the template with the key is written.
func ownerOf(key string) object {
	scope, rest, borrowed := strings.Cut(strings.TrimLeft(key, string(inlineMark)), "/")
	if !borrowed {
		return object{}
	}
	name, _, _ := strings.Cut(rest, "/")
	return object{scope+"/" == clusterScope, name}
}

func IsInline(key string) bool { return key != "" && key[0] == inlineMark }

// TemplateName returns the name for a template's key, which is empty for an inline template.
func TemplateName(key string) string {
	if IsInline(key) {
		return ""
	}
	return key[strings.LastIndexByte(key, '/')+1:]
}

// TemplateRef returns the reference that names a borrowed template, and nil for the key of any other.
func TemplateRef(key string) *spec.TemplateRef {
	owner := ownerOf(key)
	if owner.name == "" || IsInline(key) {
		return nil
	}
	return &spec.TemplateRef{Name: owner.name, Template: TemplateName(key), ClusterScope: owner.cluster}
}

// Scope returns namespaced/<object> or cluster/<object> for a template that is written in such an object, and ""
// for the workflow's own. Argo's templateScope of a step is the scope of the template that calls it.
func Scope(key string) string { return ownerOf(key).scope() }

// Resolve returns the key of the template that a call or a hook names, once its names are rendered.
// fromKey is the key of the template that holds the call, or "" for the workflow.
func (p *Program) Resolve(fromKey, template string, ref *spec.TemplateRef) (key string, err error) {
	owner := ownerOf(fromKey)
	if ref != nil {
		owner, template = object{ref.ClusterScope, ref.Name}, ref.Template
		if ref.Name == "" {
			return "", owner.errMissing()
		}
	}
	// A rendered name may be any text, and must not pass for another kind of key.
	key = owner.key(template)
	if p.templates[key] != nil && !IsInline(key) && ownerOf(key) == owner {
		return key, nil
	}
	if owner.name == "" {
		return "", fmt.Errorf("there is no template %q", template)
	}
	return "", fmt.Errorf("there was no %s with a template %q when the workflow was submitted", owner, template)
}

// Stored returns Argo's storedTemplates and, if there is a workflowTemplateRef, its storedWorkflowTemplateSpec.
// The caller must change neither.
func (p *Program) Stored() (templates map[string]*spec.Template, whole *spec.WorkflowSpec) {
	if p.Spec.WorkflowTemplateRef == nil {
		return p.borrowed, nil
	}
	return p.borrowed, p.Spec
}

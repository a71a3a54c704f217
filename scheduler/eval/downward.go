package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// pod renders the containers of one task, and answers their questions about it as Kubernetes' downward API would.
type pod struct {
	*fields
	all     []container // the task's containers
	patches []*spec.PodPatch
	// known caches the values of fieldPaths, since many files may repeat a large one.
	known map[string]string
}

func (f *fields) pod() *pod {
	return &pod{fields: f, patches: f.patches(), all: f.containers(), known: map[string]string{}}
}

// field gives the value of a rendered fieldPath.
func (f *pod) field(fieldPath string) (value string, err error) {
	value, ok := f.known[fieldPath]
	if !ok {
		value, err = f.readField(fieldPath)
		if err == nil {
			f.known[fieldPath] = value
		}
	}
	return value, err
}

func (f *pod) readField(fieldPath string) (string, error) {
	s, template, workflow := f.body, f.Template(f.body), f.Program.Spec
	switch fieldPath {
	case "metadata.name":
		return f.podName(s), nil
	case "metadata.namespace":
		return f.Header.Namespace, nil
	case "metadata.uid":
		return s.Allocation.String(), nil
	case "spec.nodeName":
		return s.NodeName, nil
	case "spec.serviceAccountName":
		return f.text(fieldPath, cmp.Or(template.ServiceAccountName, workflow.ServiceAccountName, "default")), nil
	}
	var entries map[string]string
	field, key, single := strings.Cut(fieldPath, "[")
	switch field {
	case spec.AllLabels:
		own := map[string]string{"workflows.argoproj.io/workflow": f.Header.Name, "workflows.argoproj.io/completed": "false"}
		entries = f.entries(fieldPath, own, workflow.PodMetadata.Labels, template.Metadata.Labels)
	case spec.AllAnnotations:
		own := map[string]string{
			"workflows.argoproj.io/node-name": f.Header.StepName(s),
			"workflows.argoproj.io/node-id":   structs.ArgoID(f.Header.Name, s.Path),
		}
		entries = f.entries(fieldPath, own, workflow.PodMetadata.Annotations, template.Metadata.Annotations)
	default:
		return "", fmt.Errorf("the fieldPath %.80q has no value here", fieldPath)
	}
	if single {
		return entries[strings.Trim(key, `'"]`)], nil
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		lines = append(lines, key+"="+strconv.Quote(entries[key]))
	}
	return strings.Join(lines, "\n"), nil
}

// resourceValue gives the value of a rendered resourceFieldRef, rounded up. A reference that names no container is about asker.
func (f *pod) resourceValue(ref spec.ResourceFieldRef, asker container) (string, error) {
	name := cmp.Or(ref.ContainerName, asker.name)
	i := slices.IndexFunc(f.all, func(c container) bool { return c.name == name })
	if i < 0 {
		return "", fmt.Errorf("the task has no container named %.80q", name)
	}
	resource, limit, err := ref.Target()
	if err != nil {
		return "", err
	}
	unit, err := ref.Unit(resource)
	if err != nil {
		return "", err
	}
	reserved, ceilings := f.resources(f.all[i], f.patches)
	amount := reserved[resource]
	if limit {
		amount = ceilings[resource]
		if node := f.Draft.Node(f.body.Node); amount == 0 && node != nil {
			amount = node.Capacity[resource]
		}
	}
	return strconv.FormatInt((amount+unit-1)/unit, 10), nil
}

// projectDownwardAPI adds the items of a downwardAPI source, whose text is written in the given scope.
func (f *pod) projectDownwardAPI(files folder, written *scope, source *spec.DownwardProjection, mode int32, asker container) error {
	own := fields{scope: written}
	for _, item := range source.Items {
		item = rendered(&own, "items", item)
		own.failOnError("items", item.Validate())
		if own.err != nil {
			break
		}
		var value string
		var err error
		switch {
		case item.FieldRef != nil:
			value, err = f.field(item.FieldRef.FieldPath)
		case item.ResourceFieldRef != nil:
			value, err = f.resourceValue(*item.ResourceFieldRef, asker)
		default:
			err = errors.New("an item needs fieldRef or resourceFieldRef")
		}
		own.fail("items", err)
		files[path.Clean(item.Path)] = newFile(*cmp.Or(item.Mode, &mode), value, false)
	}
	return own.err
}

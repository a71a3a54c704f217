package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// workflowVariable gives workflow.NAME.
func (s *scope) workflowVariable(name string) (string, error) {
	header, stored := s.Header, s.Draft.Spec(s.Header.ID)
	field, key, _ := strings.Cut(name, ".")
	switch field {
	case "parameters":
		if p := structs.FindParameter(stored.Parameters, key); p != nil || !wantsJSON(key) {
			return s.parameter(p)
		}
		return s.parametersJSON(stored.Parameters), nil
	case "labels":
		return mapVariable(stored.Labels, key)
	case "annotations":
		return mapVariable(stored.Annotations, key)
	case "creationTimestamp":
		return formatTime(header.CreatedAt.Std(), key)
	case "status", "duration", "failures", "outputs":
		if s.starting {
			return "", lang.ErrLater
		}
		return s.progressVariable(name)
	}
	switch name {
	case "name":
		return header.Name, nil
	case "namespace":
		return header.Namespace, nil
	case "uid":
		return header.UID, nil
	case "mainEntrypoint":
		return s.Program.Spec.Entrypoint, nil
	case "serviceAccountName":
		return s.Program.Spec.ServiceAccountName, nil
	case "priority":
		return strconv.Itoa(int(header.Priority)), nil
	case "scheduledTime":
		return mapVariable(stored.Annotations, structs.AnnotationScheduledTime)
	}
	return "", lang.ErrUnknown
}

// progressVariable gives the workflow variables that change as it runs.
func (s *scope) progressVariable(name string) (string, error) {
	switch name {
	case "status":
		if entry := s.step(structs.EntrySeq); entry != nil && entry.Phase.Completed() {
			return string(entry.Phase), nil
		}
		return string(s.Header.Phase), nil
	case "duration":
		return fmt.Sprintf("%f", s.Now.Sub(cmp.Or(s.Header.StartedAt, s.Now)).Seconds()), nil
	case "failures":
		return s.failures()
	}
	if key, ok := strings.CutPrefix(name, "outputs.artifacts."); ok {
		return s.handle(s.Draft.GlobalArtifact(s.Header.ID, key), "the workflow")
	}
	key, ok := strings.CutPrefix(name, "outputs.parameters.")
	if !ok {
		return "", lang.ErrUnknown
	}
	if global := s.Draft.Global(s.Header.ID, key); global != nil {
		return s.text(global.Value), nil
	}
	return "", fmt.Errorf("%w: no step has set that global output", lang.ErrAbsent)
}

func (s *scope) workflowKeys(prefix string) []string {
	switch prefix {
	case "":
		return []string{
			"name", "namespace", "uid", "mainEntrypoint", "serviceAccountName", "priority", "creationTimestamp",
			"status", "duration", "parameters", "labels", "annotations", "outputs",
		}
	case "parameters":
		return parameterNames(s.Draft.Spec(s.Header.ID).Parameters)
	case "labels":
		return slices.Sorted(maps.Keys(s.Draft.Spec(s.Header.ID).Labels))
	case "annotations":
		return slices.Sorted(maps.Keys(s.Draft.Spec(s.Header.ID).Annotations))
	case "outputs":
		return s.withArtifacts("parameters")
	case "outputs.artifacts":
		return s.artifactNames(s.globalArtifacts())
	case "outputs.parameters":
		var names []string
		for global := range s.Draft.Globals(s.Header.ID) {
			if global.Artifact == nil {
				names = append(names, global.Name)
			}
		}
		return names
	}
	return nil
}

// globalArtifacts lists the workflow's output artifacts under their global names.
func (c *Context) globalArtifacts() (artifacts []structs.Artifact) {
	for global := range c.Draft.Globals(c.Header.ID) {
		if global.Artifact != nil {
			artifacts = append(artifacts, *global.Artifact)
		}
	}
	return artifacts
}

func parameterNames(parameters []structs.Parameter) []string {
	names := make([]string, len(parameters))
	for i, p := range parameters {
		names[i] = p.Name
	}
	return names
}

// wantsJSON reports whether key asks for a whole collection as JSON.
func wantsJSON(key string) bool { return key == "" || key == "json" }

// mapVariable gives one label or annotation, or all as JSON.
func mapVariable(entries map[string]string, key string) (string, error) {
	if value, ok := entries[key]; ok {
		return value, nil
	}
	switch {
	case !wantsJSON(key):
		return "", lang.ErrUnknown
	case entries == nil:
		return "{}", nil
	default:
		return lang.Marshal(entries), nil
	}
}

func (c *Context) parametersJSON(parameters []structs.Parameter) string {
	type pair struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	pairs := make([]pair, len(parameters))
	for i, p := range parameters {
		pairs[i] = pair{p.Name, lang.Rendered{Text: c.text(p.Value), Late: p.Late}.AsWritten()}
	}
	return lang.Marshal(pairs)
}

// timeLayouts are Argo's suffixes of workflow.creationTimestamp, most of them strftime letters.
var timeLayouts = map[string]string{
	"": time.RFC3339, "RFC3339": time.RFC3339,
	"Y": "2006", "y": "06", "m": "01", "d": "02", "H": "15", "I": "03", "M": "04", "S": "05", "p": "PM",
	"a": "Mon", "A": "Monday", "b": "Jan", "B": "January", "Z": "MST", "z": "-0700", "L": ".000",
}

func formatTime(t time.Time, suffix string) (string, error) {
	if suffix == "s" {
		return strconv.FormatInt(t.Unix(), 10), nil
	}
	if layout, ok := timeLayouts[suffix]; ok {
		return t.Format(layout), nil
	}
	return "", lang.ErrUnknown
}

func (c *Context) podName(s *structs.Step) string {
	return structs.PodName(c.Header.Name, s.Path, program.TemplateName(s.Template))
}

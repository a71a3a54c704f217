package stub

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
)

// A stub is encoded as the source of a script, so that the scheduler renders its tags. The source is a list of fields: the
// stub's name, the step's name, and for each attempt the word nextAttempt and its fields of the form KEY=TEXT. JSON would not
// do, because a tag's value is inserted unescaped. The separator's braces end any tag that a text leaves open.
const (
	separator   = "\n{" + Image + "}\n"
	nextAttempt = "attempt"
)

// Invocation is a stub with its tags rendered for one step.
type Invocation struct {
	Stub
	// Step is the full name of the step.
	Step string
}

func (a *Attempt) texts() map[string]*string {
	return map[string]*string{"exitCode": &a.ExitCode, "error": &a.Error, "result": &a.Result, "log": &a.Log}
}

func (a *Attempt) outputs() map[string]map[string]string {
	return map[string]map[string]string{"parameter": a.Parameters, "artifact": a.Artifacts, "file": a.Files}
}

func (s *Stub) script() *spec.Script {
	fields := []string{s.Name, "{{node.name}}"}
	for _, attempt := range s.Attempts {
		entries := map[string]string{}
		for key, text := range attempt.texts() {
			entries[key] = *text
		}
		for kind, table := range attempt.outputs() {
			for name, text := range table {
				entries[kind+":"+name] = text
			}
		}
		fields = append(fields, nextAttempt)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			fields = append(fields, key+"="+entries[key])
		}
	}
	return &spec.Script{Container: spec.Container{Image: Image}, Source: strings.Join(fields, separator)}
}

var errMalformed = errors.New("the script of the image " + Image + " is not a stub")

// Parse reads the rendered script of a stubbed template.
func Parse(source string) (*Invocation, error) {
	fields := strings.Split(source, separator)
	if len(fields) < 3 || fields[2] != nextAttempt {
		return nil, errMalformed
	}
	invocation := &Invocation{Stub: Stub{Name: fields[0]}, Step: fields[1]}
	for _, field := range fields[2:] {
		if field == nextAttempt {
			invocation.Attempts = append(invocation.Attempts, Attempt{Parameters: map[string]string{}, Artifacts: map[string]string{}, Files: map[string]string{}})
			continue
		}
		attempt := &invocation.Attempts[len(invocation.Attempts)-1]
		key, text, _ := strings.Cut(field, "=")
		kind, name, _ := strings.Cut(key, ":")
		if own := attempt.texts()[key]; own != nil {
			*own = text
		} else if table := attempt.outputs()[kind]; table != nil {
			table[name] = text
		} else {
			return nil, errMalformed
		}
	}
	return invocation, nil
}

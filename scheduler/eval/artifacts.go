package eval

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// This file works out which artifacts a step is given and passes on. transfers.go turns those into instructions for a node.

// setInputArtifacts gives a step its input artifacts: the caller's argument, or else the input's own location.
// called is the step that has the arguments: s itself, or the retry step if s is an attempt.
func (c *Context) setInputArtifacts(s, called *structs.Step) error {
	s.InputArtifacts = nil
	inputs := c.Template(s).Inputs.Artifacts
	if len(inputs) == 0 {
		return nil
	}
	arguments := c.artifactArguments(called, c.Call(called))
	caller, body := c.callScope(s), c.bodyScope(s)
	for _, input := range inputs {
		var found *structs.Artifact
		var err error
		if argument := findDeclared(arguments, input.Name); argument != nil {
			found, err = caller.artifact(argument, s)
			optional := argument.Optional || (input.Optional && !errors.Is(err, errNotWritten))
			if err != nil && (!isMissing(err) || !optional) {
				return &ReferenceError{fmt.Errorf("argument artifact %s: %w", input.Name, err)}
			}
		}
		if found == nil {
			found, err = body.artifact(&input, s)
			if err != nil && (!isMissing(err) || !input.Optional) {
				return fmt.Errorf("input artifact %s: %w", input.Name, err)
			}
		}
		if found != nil {
			found.Optional = found.Optional || input.Optional
			s.InputArtifacts = append(s.InputArtifacts, c.storedInput(*found))
		} else if !input.Optional {
			return fmt.Errorf("inputs.artifacts.%s was not supplied", input.Name)
		}
	}
	return nil
}

// artifactArguments returns a call's arguments. The entrypoint, and an exit hook with none of its own, get the workflow's.
func (c *Context) artifactArguments(s *structs.Step, call *program.Call) []spec.Artifact {
	isExit := s.Role != structs.RoleChild && call.Name == spec.ExitHook
	if call == c.Program.Entry || (isExit && len(call.Arguments.Artifacts) == 0) {
		return c.Program.Spec.Arguments.Artifacts
	}
	return call.Arguments.Artifacts
}

var (
	// errNotWritten means that a task did not write an output. As in Argo, an optional argument excuses that, but an optional input does not.
	errNotWritten = fmt.Errorf("%w; mark the argument or output that takes it optional", lang.ErrAbsent)
	// errNotGiven means that an optional input was not given. An output that refers to it is left out, even if it is not optional.
	errNotGiven = fmt.Errorf("%w", lang.ErrAbsent)
)

func isMissing(err error) bool {
	return errors.Is(err, lang.ErrAbsent) || errors.Is(err, lang.ErrUnknown)
}

func findDeclared(list []spec.Artifact, name string) *spec.Artifact {
	if i := slices.IndexFunc(list, func(a spec.Artifact) bool { return a.Name == name }); i >= 0 {
		return &list[i]
	}
	return nil
}

// OutputArtifacts resolves the output artifacts of a Steps or DAG step.
func (c *Context) OutputArtifacts(s *structs.Step) (outputs []structs.Artifact, _ error) {
	sc := c.bodyScope(s)
	for _, declared := range c.Template(s).Outputs.Artifacts {
		found, err := sc.artifact(&declared, s)
		if (declared.Optional && isMissing(err)) || errors.Is(err, errNotGiven) {
			continue
		}
		if err == nil && found == nil {
			err = errors.New("it has neither from nor fromExpression")
		}
		if err == nil {
			found.Optional = false
			found.GlobalName, err = sc.render(declared.GlobalName)
		}
		if err != nil {
			return nil, fmt.Errorf("output artifact %s: %w", declared.Name, err)
		}
		outputs = append(outputs, *found)
	}
	return outputs, nil
}

// artifact resolves a declared artifact for the step user. It returns nil if the declaration names no source.
func (s *scope) artifact(declared *spec.Artifact, user *structs.Step) (*structs.Artifact, error) {
	var a structs.Artifact
	f := fields{scope: s}
	if declared.From != "" || declared.FromExpression != "" {
		a, f.err = s.evaluateFrom(declared)
		f.fail("from", s.produce(a.Weight()))
	} else {
		a = f.atLocation(declared, user)
		if !a.Located() && a.Key == "" {
			return nil, f.err
		}
	}
	if subPath := f.text("subPath", declared.SubPath); subPath != "" {
		f.fail("subPath", applySubPath(&a, subPath))
	}
	if f.err != nil {
		return nil, f.err
	}
	a.Name, a.GlobalName, a.Optional = declared.Name, "", a.Optional || declared.Optional
	return &a, limits.ParameterBytes.Check("the artifact's data", a.Weight())
}

// atLocation renders a declared artifact's own location. One that has a key but no bucket is in the default store.
func (f *fields) atLocation(declared *spec.Artifact, user *structs.Step) structs.Artifact {
	source := rendered(f, "location", declared.ArtifactLocation)
	a := structs.Artifact{Location: structs.LocationOf(&source), Packing: packingOf(declared.Archive)}
	if address := a.Address(); address.Repository && address.Bucket == "" && f.err == nil {
		store, err := f.defaultStore(user)
		if err == nil {
			err = store.assign(&a, address.Key)
		}
		f.fail(address.Kind, err)
	}
	return a
}

func packingOf(archive *spec.Archive) structs.Packing {
	switch {
	case archive == nil || *archive == spec.Archive{}:
		return structs.PackingUnstated
	case archive.None != nil:
		return structs.PackingNone
	case archive.Zip != nil:
		return structs.PackingZip
	}
	return structs.PackingTar
}

// Variables are text and artifacts are not. So within from and fromExpression, an artifact's variable evaluates to
// a handle: handlePrefix and an index into the list of artifacts that the expression has read.
const handlePrefix = "artifact #"

// evaluateFrom returns the artifact that from or fromExpression picks.
func (s *scope) evaluateFrom(declared *spec.Artifact) (structs.Artifact, error) {
	var seen []structs.Artifact
	s.picked = &seen
	defer func() { s.picked = nil }()
	handle, err := s.render(cmp.Or(declared.FromExpression, declared.From))
	if err == nil && declared.FromExpression != "" {
		handle, err = s.Lang.Value(handle, s)
	}
	if err != nil {
		return structs.Artifact{}, err
	}
	number, ok := strings.CutPrefix(strings.TrimSpace(handle), handlePrefix)
	i, err := strconv.Atoi(number)
	if !ok || err != nil || i < 0 || i >= len(seen) {
		return structs.Artifact{}, fmt.Errorf("%.200q is not an artifact", handle)
	}
	return seen[i], nil
}

// handle returns the value of an artifact's variable. If a is nil, the error says that owner has no such artifact.
func (s *scope) handle(a *structs.Artifact, owner string) (string, error) {
	switch {
	case a == nil:
		return "", fmt.Errorf("%w: %s has no such artifact", lang.ErrAbsent, owner)
	case s.picked == nil:
		return "", errors.New("an artifact can be used only in from and fromExpression")
	}
	*s.picked = append(*s.picked, a.WithRawData(s.text))
	return handlePrefix + strconv.Itoa(len(*s.picked)-1), nil
}

// outputArtifact returns the handle of an output of one of the template's steps or tasks.
func (s *scope) outputArtifact(call *program.Call, step *structs.Step, name string) (string, error) {
	a := structs.FindArtifact(step.OutputArtifacts, name)
	if a == nil && step.Phase == structs.PhaseSucceeded && step.Kind != structs.KindLoop && s.Template(step).Body().IsPod() {
		return "", fmt.Errorf("%s did not write that artifact: %w", call.Name, errNotWritten)
	}
	return s.handle(a, call.Name+", which is "+string(step.Phase)+",")
}

// artifactVariable evaluates NAME or NAME.path under a template's inputs.artifacts or outputs.artifacts.
func (s *scope) artifactVariable(declared []spec.Artifact, key string, given []structs.Artifact) (string, error) {
	if findDeclared(declared, key) != nil {
		if a := structs.FindArtifact(given, key); a != nil {
			return s.handle(a, "")
		}
		return "", fmt.Errorf("%w: %s has no such artifact", errNotGiven, s.Header.DisplayName(s.body))
	}
	if name, ok := strings.CutSuffix(key, ".path"); ok && findDeclared(declared, name) != nil {
		return s.deferred(findDeclared(declared, name).Path)
	}
	return "", lang.ErrUnknown
}

// artifactNames lists the artifacts within from and fromExpression. Elsewhere they cannot be used, so it lists none.
func (s *scope) artifactNames(artifacts []structs.Artifact) (names []string) {
	if s.picked == nil {
		return nil
	}
	for _, a := range artifacts {
		names = append(names, a.Name)
	}
	return names
}

// withArtifacts adds the key "artifacts" within from and fromExpression.
func (s *scope) withArtifacts(keys ...string) []string {
	if s.picked == nil {
		return keys
	}
	return append(keys, "artifacts")
}

// applySubPath makes an artifact refer to a part of itself. A node picks the part out of a held folder,
// while in any other store the part has a location of its own.
func applySubPath(a *structs.Artifact, subPath string) error {
	if slices.Contains(strings.Split(subPath, "/"), "..") {
		return fmt.Errorf(`%.200q may not hold ".."`, subPath)
	}
	subPath = cleanKey(subPath)
	if subPath == "" {
		return nil
	}
	switch {
	case (a.SHA256 != "" || a.Held != nil) && a.Packing != structs.PackingNone:
		return errors.New("the artifact is packed; save it with archive: {none: {}} to pass on a part of it")
	case a.Address().ReadOnly:
		return errors.New("a raw or git artifact has no parts")
	case a.Held != nil:
		a.SubPath = path.Join(a.SubPath, subPath)
		return nil
	}
	location, err := a.Join(subPath)
	if err != nil {
		return errors.New("the artifact's URL is not valid")
	}
	a.Location = location
	a.Folder, a.Bytes, a.SHA256 = false, 0, ""
	if a.Key != "" {
		a.Key = path.Join(a.Key, subPath)
	}
	return nil
}

// cleanKey removes a key's leading, trailing and doubled slashes, and resolves its dots.
func cleanKey(key string) string { return path.Join("/", key)[1:] }

// checkKey limits a key's length, because finding its artifact takes a lookup for each folder above it.
func checkKey(key string) error { return limits.ArtifactNameBytes.Check("the key", len(key)) }

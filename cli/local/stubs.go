package local

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
)

// readStubs reads the files and then the flags. A later stub replaces an earlier one of its name.
func readStubs(env *command.Env, paths, flags []string) (stub.Set, error) {
	all := stub.Set{}
	sources, faults := files.ReadSources(env, paths)
	for _, source := range sources {
		set, found := manifest.ReadStubs(source)
		faults = append(faults, found...)
		for _, name := range slices.Sorted(maps.Keys(set)) {
			if err := locateFiles(set[name], filepath.Dir(source.Name)); err != nil {
				faults = append(faults, manifest.Fault{File: set[name].Origin, Message: err.Error()})
			}
		}
		maps.Copy(all, set)
	}
	if err := files.ReportFaults(env, faults); err != nil {
		return nil, err
	}
	for _, flag := range flags {
		s, err := parseStub(flag)
		if err != nil {
			return nil, command.Usagef("--stub %s: %w", flag, err)
		}
		all[s.Name] = s
	}
	return all, nil
}

// parseStub reads the value of --stub, which is TEMPLATE[=ATTEMPT,...].
func parseStub(flag string) (*stub.Stub, error) {
	name, list, _ := strings.Cut(flag, "=")
	list = strings.TrimSpace(list)
	if !strings.HasPrefix(list, "[") {
		list = "[" + list + "]"
	}
	attempts, faults := manifest.ReadAttempts(manifest.Source{Data: []byte(list)})
	if len(faults) > 0 {
		return nil, errors.New(faults[0].Message)
	}
	s := &stub.Stub{Name: strings.TrimSpace(name), Origin: "--stub", Attempts: attempts}
	return s, locateFiles(s, ".")
}

// locateFiles makes the paths of a stub's artifacts absolute, and checks those that hold no tag.
func locateFiles(s *stub.Stub, base string) error {
	for _, attempt := range s.Attempts {
		for name, path := range attempt.Files {
			if !filepath.IsAbs(path) {
				path = filepath.Join(base, path)
			}
			path, err := filepath.Abs(path)
			if err == nil && !lang.HasTag(path) {
				_, err = os.Stat(path)
			}
			if err != nil {
				return fmt.Errorf("the artifact %s: %w", name, err)
			}
			attempt.Files[name] = path
		}
	}
	return nil
}

// applyStubs replaces the bundle's templates by their stubs, and prints what does not fit.
func applyStubs(env *command.Env, bundle *manifest.Bundle, stubs stub.Set) error {
	var printed []string
	for _, fault := range stubs.Apply(objectsOf(bundle)) {
		// A CronWorkflow and the workflow that is made from it have the same templates, and so the same faults.
		if !slices.Contains(printed, fault.Error()) {
			printed = append(printed, fault.Error())
			files.PrintFault(env.Stderr, render.Red, fault.Error())
		}
	}
	if len(printed) > 0 {
		return files.FoundFaults(len(printed))
	}
	return nil
}

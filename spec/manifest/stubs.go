package manifest

import (
	"fmt"
	"strings"

	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/spec/textfile"
)

// ReadStubs reads a file that maps templates' names to their attempts.
func ReadStubs(source Source) (stub.Set, []Fault) {
	parsed := document.Parse(source.Name, source.Data)
	set := stub.Set{}
	for _, root := range parsed.Documents {
		if !root.IsObject() || root.Field("apiVersion").Exists() {
			root.Errorf("expected a map from templates' names to their stubs, such as `build: {exitCode: 1}`")
			continue
		}
		for name, at := range root.Members {
			if earlier := set[name]; earlier != nil {
				at.Key().Errorf("%q already has a stub, at %s", name, earlier.Origin)
			}
			set[name] = &stub.Stub{Name: name, Origin: fmt.Sprintf("%s:%d:%d", source.Name, at.Key().Line(), at.Key().Column()), Attempts: decodeAttempts(at)}
		}
	}
	// An empty file is an error, because the run would do the very work that was to be replaced.
	if len(set) == 0 && !parsed.Failed() {
		return nil, []Fault{{File: source.Name, Message: "the file holds no stub"}}
	}
	return set, parsed.Faults()
}

// ReadAttempts reads one stub's list of attempts. Its faults are all errors.
func ReadAttempts(source Source) (list []stub.Attempt, _ []Fault) {
	parsed := document.Parse(source.Name, source.Data)
	for _, root := range parsed.Documents {
		list = append(list, decodeAttempts(root)...)
	}
	return list, textfile.Errors(parsed.Faults())
}

// decodeAttempts reads a list of attempts, or a single one. An empty stub is one attempt that succeeds.
func decodeAttempts(at document.Position) (list []stub.Attempt) {
	if !at.IsList() {
		return []stub.Attempt{decodeAttempt(at)}
	}
	for entry := range at.Entries {
		list = append(list, decodeAttempt(entry))
	}
	if len(list) == 0 {
		return []stub.Attempt{{}}
	}
	return list
}

// decodeAttempt reads an attempt that is written as an object, or as a bare exit code.
func decodeAttempt(at document.Position) stub.Attempt {
	a := stub.Attempt{ExitCode: at.Text()}
	codeAt, advice := at, "; for a result, write {result: TEXT}"
	if at.IsObject() || at.IsList() {
		a = *document.Decode[stub.Attempt](at)
		codeAt, advice = at.Field("exitCode"), ""
	}
	if _, err := stub.ParseExitCode(a.ExitCode); err != nil && !strings.HasPrefix(a.ExitCode, "{{") {
		codeAt.Errorf("%v%s", err, advice)
	}
	for name, file := range at.Field("files").Members {
		if _, both := a.Artifacts[name]; both {
			file.Key().Errorf("the artifact %q is under both artifacts and files", name)
		} else if a.Files[name] == "" {
			file.Errorf("the artifact %q needs the path of a file or a folder", name)
		}
	}
	return a
}

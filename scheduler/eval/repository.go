package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// These are Argo's names for the ConfigMap of repositories and for the annotation that picks its default entry.
const (
	repositoriesConfigMap = "artifact-repositories"
	defaultAnnotation     = "workflows.argoproj.io/default-artifact-repository"
	// defaultKeyFormat is what the keys of a task's outputs begin with, unless the repository says otherwise.
	defaultKeyFormat = "{{workflow.name}}/{{pod.name}}"
)

// repositoryKinds lists the kinds of repository for error messages.
var repositoryKinds = strings.Join(structs.RepositoryKinds, ", ")

// repository is an artifact repository, as an entry of a ConfigMap describes it.
type repository struct {
	location    structs.Location
	archiveLogs bool
	// The entry has these two beside the bucket. They say what the keys of a task's outputs begin with.
	KeyFormat string `json:"keyFormat"`
	KeyPrefix string `json:"keyPrefix"`
}

// repository returns the workflow's artifact repository, which is empty if it has none.
func (c *Context) repository() (repository, error) {
	name, key := repositoriesConfigMap, ""
	ref := c.Program.Spec.ArtifactRepositoryRef
	if ref != nil {
		f := fields{scope: &scope{Context: c}}
		name = cmp.Or(f.text("artifactRepositoryRef", ref.ConfigMap), name)
		key = f.text("artifactRepositoryRef", ref.Key)
		if f.err != nil {
			return repository{}, f.err
		}
	}
	row := c.Draft.ConfigMap(c.Header.Namespace, name)
	if row != nil {
		key = cmp.Or(key, row.Annotations[defaultAnnotation])
	}
	switch {
	case ref == nil && key == "":
		return repository{}, nil
	case row == nil:
		return repository{}, fmt.Errorf("artifactRepositoryRef: ConfigMap %q not found in namespace %s", name, c.Header.Namespace)
	case key == "":
		return repository{}, fmt.Errorf("artifactRepositoryRef has no key, and ConfigMap %s has no annotation %s", name, defaultAnnotation)
	}
	text, err := object{kind: spec.KindConfigMap, name: name, data: row.Data}.value(key)
	var parsed repository
	if err == nil {
		parsed, err = c.repositories.get(text, func() (repository, int, error) {
			r, err := parseRepository(text)
			return r, len(text), err
		})
	}
	if err != nil {
		return repository{}, fmt.Errorf("the artifact repository %s/%s: %w", name, key, err)
	}
	return parsed, nil
}

func parseRepository(text string) (r repository, _ error) {
	entry, err := decodeEntry(text)
	if err != nil {
		return r, err
	}
	for _, field := range slices.Sorted(maps.Keys(entry)) {
		if field != "archiveLogs" && !slices.Contains(structs.RepositoryKinds, field) {
			return r, fmt.Errorf("it has the field %.80q, and Weir knows only %s and archiveLogs", field, repositoryKinds)
		}
	}
	var declared spec.ArtifactLocation
	if err := decodeAsJSON(entry, &declared); err != nil {
		return r, err
	}
	r.location = structs.LocationOf(&declared)
	r.archiveLogs = declared.ArchiveLogs != nil && *declared.ArchiveLogs
	address := r.location.Address()
	if address.Repository && address.Bucket == "" {
		return r, fmt.Errorf("%s needs the field bucket", address.Kind)
	}
	err = decodeAsJSON(entry[address.Kind], &r)
	return r, err
}

// decodeAsJSON fills a struct that has JSON tags from a tree of decoded YAML.
func decodeAsJSON[T any](tree any, into *T) error {
	data, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// decodeEntry reads one document of JSON or YAML. It tries JSON first, since the YAML parser lacks some of JSON's escapes.
func decodeEntry(text string) (tree map[string]any, _ error) {
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &tree); err == nil {
		return tree, nil
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for size := 0; ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return tree, nil
		} else if err != nil {
			return nil, err
		}
		if err := checkExpanded(&root, &size); err != nil {
			return nil, err
		}
		var document map[string]any
		err := root.Decode(&document)
		switch {
		case err != nil:
			return nil, err
		case document != nil && tree != nil:
			return nil, fmt.Errorf("line %d: a repository is one document, and this is a second", root.Line)
		case document != nil:
			tree = document
		}
	}
}

// checkExpanded adds to size roughly what a node takes once it is decoded. Aliases can make that far more than its text.
func checkExpanded(node *yaml.Node, size *int) error {
	const nodeBytes = 64
	*size += nodeBytes + len(node.Value)
	if err := limits.ConfigMapBytes.Check("the entry with its aliases expanded", *size); err != nil {
		return err
	}
	if node.Alias != nil {
		return checkExpanded(node.Alias, size)
	}
	for _, child := range node.Content {
		if err := checkExpanded(child, size); err != nil {
			return err
		}
	}
	return nil
}

// defaultStore is where a step's artifacts go unless they have a location of their own.
type defaultStore struct {
	// location is a bucket or a URL. If it is empty, the artifacts stay on the step's node.
	location structs.Location
	// folder is what their keys begin with, before its tags are rendered. explicit is set if the template chose it.
	folder   string
	explicit bool
}

// defaultStore returns the template's archiveLocation, completed by the workflow's repository.
func (c *Context) defaultStore(s *structs.Step) (defaultStore, error) {
	f := fields{scope: c.bodyScope(s)}
	var own structs.Location
	if declared := c.Template(s).ArchiveLocation; declared != nil {
		own = rendered(&f, "archiveLocation", structs.LocationOf(declared))
	}
	address := own.Address()
	if address.ReadOnly {
		return defaultStore{}, fmt.Errorf("archiveLocation: artifacts can be saved only to %s and http", repositoryKinds)
	}
	if own.HTTP != nil || address.Bucket != "" {
		return defaultStore{location: own.WithKey(""), folder: address.Key}, f.err
	}
	r, err := c.repository()
	store := defaultStore{folder: cmp.Or(address.Key, defaultKeyFormat), explicit: address.Key != ""}
	if r.location.Located() {
		store.location = rendered(&f, "the artifact repository", r.location).WithKey("")
		store.folder = cmp.Or(address.Key, r.KeyFormat, cleanKey(r.KeyPrefix+"/"+defaultKeyFormat))
	}
	return store, cmp.Or(f.err, err)
}

// assign gives an artifact a key, and that key's location in the store.
func (d defaultStore) assign(a *structs.Artifact, key string) (err error) {
	a.Key = cleanKey(key)
	if a.Key == "" {
		return errors.New("the key is empty")
	}
	if a.Location, err = d.location.Join(a.Key); err != nil {
		err = errors.New("the URL of the archiveLocation is not valid")
	}
	return cmp.Or(checkKey(a.Key), err)
}

// archivesLogs reports whether a task's log is saved. The repository can demand it; otherwise the template overrides the workflow.
func (f *fields) archivesLogs() bool {
	wanted := f.Program.Spec.ArchiveLogs
	if location := f.Template(f.body).ArchiveLocation; location != nil {
		wanted = cmp.Or(location.ArchiveLogs, wanted)
	}
	r, err := f.repository()
	f.err = cmp.Or(f.err, err)
	return r.archiveLogs || (wanted != nil && *wanted)
}

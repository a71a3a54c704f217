package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Argo's names for a namespace's repositories.
const (
	repositoriesConfigMap = "artifact-repositories"
	defaultRepository     = "workflows.argoproj.io/default-artifact-repository"
	defaultKeyFormat      = "{{workflow.name}}/{{pod.name}}"
)

// repository is an entry of a ConfigMap that describes a store.
type repository struct {
	ArchiveLogs bool `json:"archiveLogs"`
	S3          *struct {
		spec.S3Artifact
		KeyFormat string `json:"keyFormat"`
		KeyPrefix string `json:"keyPrefix"`
	} `json:"s3"`
}

// repository returns the workflow's, which is empty if it has none.
func (c *Context) repository() (repository, error) {
	name, key := repositoriesConfigMap, ""
	ref := c.Program.Spec.ArtifactRepositoryRef
	if ref != nil {
		f := fields{scope: &scope{Context: c}}
		name, key = cmp.Or(f.text("artifactRepositoryRef", ref.ConfigMap), name), f.text("artifactRepositoryRef", ref.Key)
		if f.err != nil {
			return repository{}, f.err
		}
	}
	row := c.Draft.ConfigMap(c.Header.Namespace, name)
	if row != nil {
		key = cmp.Or(key, row.Annotations[defaultRepository])
	}
	switch {
	case ref == nil && key == "":
		return repository{}, nil
	case row == nil:
		return repository{}, fmt.Errorf("artifactRepositoryRef: ConfigMap %q not found in namespace %s", name, c.Header.Namespace)
	case key == "":
		return repository{}, fmt.Errorf("artifactRepositoryRef has no key, and ConfigMap %s has no annotation %s", name, defaultRepository)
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
	tree, err := decodeEntry(text)
	if err != nil {
		return r, err
	}
	for _, field := range slices.Sorted(maps.Keys(tree)) {
		if field != "s3" && field != "archiveLogs" {
			return r, fmt.Errorf("it has the field %.80q, and Weir knows only s3 and archiveLogs", field)
		}
	}
	data, err := json.Marshal(tree)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err == nil && r.S3 != nil && r.S3.Bucket == "" {
		err = errors.New("s3 needs the field bucket")
	}
	return r, err
}

// decodeEntry reads one document of JSON or YAML. The YAML parser does not know all of JSON's escapes.
func decodeEntry(text string) (tree map[string]any, _ error) {
	if json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &tree) == nil {
		return tree, nil
	}
	for decoder, size := yaml.NewDecoder(strings.NewReader(text)), 0; ; {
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
		switch err := root.Decode(&document); {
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

// store is where a step's artifacts go unless they say otherwise. With neither s3 nor http, that is its node.
type store struct {
	s3   *spec.S3Artifact
	http *spec.HTTPArtifact
	// folder is the unrendered start of their keys. named is set if the template chose it.
	folder string
	named  bool
}

// store is the template's archiveLocation, completed by the workflow's repository.
func (c *Context) store(s *structs.Step) (store, error) {
	f := fields{scope: c.bodyScope(s)}
	var own spec.ArtifactLocation
	if location := c.Template(s).ArchiveLocation; location != nil {
		own = rendered(&f, "archiveLocation", *location)
	}
	switch {
	case own.Raw != nil || own.Git != nil:
		return store{}, errors.New("archiveLocation: artifacts can be saved only to s3 and http")
	case own.HTTP != nil:
		return store{http: own.HTTP}, f.err
	case own.S3 != nil && own.S3.Bucket != "":
		return store{s3: own.S3, folder: own.S3.Key}, f.err
	}
	st := store{folder: defaultKeyFormat}
	r, err := c.repository()
	if r.S3 != nil {
		st.s3 = new(rendered(&f, "the artifact repository", r.S3.S3Artifact))
		st.folder = cmp.Or(r.S3.KeyFormat, cleanKey(r.S3.KeyPrefix+"/"+defaultKeyFormat))
	}
	if own.S3 != nil && own.S3.Key != "" {
		st.folder, st.named = own.S3.Key, true
	}
	return st, cmp.Or(f.err, err)
}

// put gives an artifact its place under a key of the store.
func (st store) put(a *structs.Artifact, key string) error {
	a.Key = cleanKey(key)
	switch err := checkKey(a.Key); {
	case err != nil:
		return err
	case a.Key == "":
		return errors.New("the key is empty")
	case st.s3 != nil:
		a.S3 = new(*st.s3)
		a.S3.Key = a.Key
	case st.http != nil:
		joined, err := url.JoinPath(st.http.URL, a.Key)
		if err != nil {
			return errors.New("the URL of the archiveLocation is not valid")
		}
		a.HTTP = new(*st.http)
		a.HTTP.URL = joined
	}
	return nil
}

// archivesLogs is true if the repository says so, and else what the template or the workflow says.
func (f *fields) archivesLogs() bool {
	wanted := f.Program.Spec.ArchiveLogs
	if location := f.Template(f.body).ArchiveLocation; location != nil {
		wanted = cmp.Or(location.ArchiveLogs, wanted)
	}
	r, err := f.repository()
	f.err = cmp.Or(f.err, err)
	return r.ArchiveLogs || (wanted != nil && *wanted)
}

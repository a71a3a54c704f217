package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// A memoized step saves its outputs in a cache (CacheEntry), and a later step with the same key takes them and does not run (ReadCache).

var cacheKey = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]*$`)

// cacheEntry is the outputs of a memoized step, as its cache stores them. Values are bytes, since JSON's strings hold only UTF-8.
type cacheEntry struct {
	SavedAt    structs.Time       `json:"savedAt"`
	Parameters []cachedParameter  `json:"parameters,omitempty"`
	Artifacts  []structs.Artifact `json:"artifacts,omitempty"`
	Result     *[]byte            `json:"result,omitempty"`
	ExitCode   string             `json:"exitCode,omitempty"`
	// PinnedUntil is the end of the saving template's maxAge, if the nodes hold artifacts for the entry. They may evict those afterwards.
	PinnedUntil structs.Time `json:"pinnedUntil,omitempty"`
	// ResultLeftOut is set if the task's result was incomplete, or was long and nothing read it.
	ResultLeftOut bool `json:"resultLeftOut,omitempty"`
	// Uncut is unset in entries of format 1, whose nodes cut a long result short.
	Uncut bool `json:"uncut,omitempty"`
}

// lacksResult reports whether the task gave a result that the entry does not have whole.
func (e *cacheEntry) lacksResult() bool {
	return e.ResultLeftOut || (e.Result != nil && !e.Uncut && len(*e.Result) == structs.CutResultBytes)
}

type cachedParameter struct {
	Name       string `json:"name"`
	GlobalName string `json:"globalName,omitempty"`
	Value      []byte `json:"value"`
}

// ReadCache looks a memoized step up in its cache, and on a hit gives it the outputs that were saved.
func (c *Context) ReadCache(s *structs.Step) error {
	f := fields{scope: c.bodyScope(s)}
	source := c.Template(s).Memoize
	if source.Cache == nil || source.Cache.ConfigMap == nil {
		return errors.New("memoize needs cache.configMap.name")
	}
	use := structs.CacheUse{Name: f.text("memoize.cache", source.Cache.ConfigMap.Name), Key: f.text("memoize.key", source.Key)}
	maxAge := f.duration("memoize.maxAge", source.MaxAge, spec.ParseUnitDuration)
	if len(use.Key) > 253 || !cacheKey.MatchString(use.Key) {
		f.fail("memoize.key", fmt.Errorf("%.300q is not a letter or digit and then up to 252 letters, digits and hyphens", use.Key))
	}
	f.fail("memoize.cache", spec.ValidName(use.Name))
	cache, err := c.cacheConfigMap(use.Name)
	f.fail("memoize.cache", err)
	if f.err != nil {
		return f.err
	}
	s.Cache = &use
	entry, found := c.decodeCacheEntry(c.Draft.CachedText(cache, use.Key))
	// An entry from the future was saved before the clock was set back, and must not last until the clock has caught up.
	expired := source.MaxAge != "" && c.Now.Sub(entry.SavedAt).Abs() > maxAge
	unpinned := entry.PinnedUntil != 0 && c.Now > entry.PinnedUntil
	if !found || expired || unpinned || (entry.lacksResult() && c.Call(s).WantsResult) {
		return nil
	}
	for i, a := range entry.Artifacts {
		if !c.stillStored(a) || c.soonDeleted(a.Held) {
			return nil
		}
		entry.Artifacts[i].Origin, entry.Artifacts[i].OriginName = s.Seq, a.Name
	}
	use.Hit = true
	s.Outputs, s.OutputArtifacts, s.ExitCode = nil, entry.Artifacts, entry.ExitCode
	for _, p := range entry.Parameters {
		s.Outputs = append(s.Outputs, structs.Parameter{Name: p.Name, Value: c.Value(string(p.Value)), GlobalName: p.GlobalName})
	}
	if entry.Result != nil && !entry.lacksResult() {
		s.Result = new(c.Value(string(*entry.Result)))
	}
	return nil
}

// decodeCacheEntry returns false for text that is not an entry. That counts as a miss, and the text is later replaced.
func (c *Context) decodeCacheEntry(text string) (entry cacheEntry, ok bool) {
	c.charge(len(text))
	err := json.Unmarshal([]byte(text), &entry)
	return entry, err == nil && entry.SavedAt != 0
}

// stillStored reports whether a cached artifact can be loaded. It compares a held one with the record of the step
// that saved it, since anyone in the namespace may write a cache.
func (c *Context) stillStored(a structs.Artifact) bool {
	if _, err := c.parts(a); err != nil || a.Held == nil {
		return err == nil
	}
	var own *structs.Artifact
	if !a.Held.Kept {
		own = structs.FindArtifact(c.Draft.Step(a.Held.Workflow, a.Held.Step).OutputArtifacts, a.Held.Name)
	} else if row := c.Draft.KeyedArtifact(c.Header.Namespace, a.Key); row != nil {
		own = &row.Artifact
	}
	return own != nil && !own.Deleted && own.Held != nil && *own.Held == *a.Held
}

// soonDeleted reports whether another workflow's held artifact may vanish at any moment,
// because it goes when that workflow completes, or that workflow is being deleted.
func (c *Context) soonDeleted(held *structs.Held) bool {
	if held == nil || held.Workflow == c.Header.ID {
		return false
	}
	due := func(when structs.Collection) bool {
		return c.Draft.Has(&structs.Disposal{Workflow: held.Workflow, When: when, Allocation: held.Allocation, Artifact: structs.Artifact{Name: held.Name}})
	}
	producer := c.Draft.Workflow(held.Workflow)
	if producer == nil {
		return false
	}
	return due(structs.CollectOnCompletion) || (producer.Deleting && due(structs.CollectOnDeletion)) || (!held.Kept && producer.Deleting)
}

// firstToBeDeleted returns the name of the first artifact that artifactGC will delete from a repository, or nothing.
func (c *Context) firstToBeDeleted(artifacts []structs.Artifact) string {
	for _, a := range artifacts {
		if a.Address().Repository && c.willBeDeleted(a) {
			return a.Name
		}
	}
	return ""
}

// willBeDeleted looks for the disposal of the step that saved an artifact, and then for that of another step under the same key.
// That search is cut short, or each task of a large loop would read the disposals of all the others.
func (c *Context) willBeDeleted(a structs.Artifact) bool {
	if origin := c.step(a.Origin); origin != nil {
		for _, when := range [...]structs.Collection{structs.CollectOnCompletion, structs.CollectOnDeletion} {
			if c.Draft.Has(&structs.Disposal{Workflow: c.Header.ID, When: when, Allocation: origin.Allocation, Artifact: structs.Artifact{Name: a.OriginName}}) {
				return true
			}
		}
	}
	left := 1000
	for d := range state.Owned[*structs.Disposal](c.Draft.Reader, c.Header.ID) {
		c.charge(rowBytes)
		if d.Artifact.Address().Repository && d.Artifact.Address().Key == a.Address().Key {
			return true
		}
		left--
		if left == 0 {
			break
		}
	}
	return false
}

// cacheConfigMap returns the ConfigMap of a cache, or a new one if there is none yet.
func (c *Context) cacheConfigMap(name string) (*structs.ConfigMap, error) {
	row := c.Draft.ConfigMap(c.Header.Namespace, name)
	if row == nil {
		return &structs.ConfigMap{Namespace: c.Header.Namespace, Name: name, Labels: map[string]string{structs.LabelConfigMapType: structs.ConfigMapTypeCache}}, nil
	}
	if !row.IsCache() {
		return nil, fmt.Errorf("ConfigMap %s needs the label %s: %s to be a cache", name, structs.LabelConfigMapType, structs.ConfigMapTypeCache)
	}
	return row, nil
}

// CacheEntry returns the text that saves a memoized step's outputs, and the ConfigMap of its cache, which may be new.
func (c *Context) CacheEntry(s *structs.Step) (*structs.ConfigMap, string, error) {
	if name := c.firstToBeDeleted(s.OutputArtifacts); name != "" {
		return nil, "", fmt.Errorf("artifactGC will delete %s, and a hit could not tell", name)
	}
	entry := cacheEntry{SavedAt: c.Now, Artifacts: s.OutputArtifacts, ExitCode: s.ExitCode}
	if maxAge := c.Template(s).Memoize.MaxAge; maxAge != "" && slices.ContainsFunc(s.OutputArtifacts, isEvictable) {
		f := fields{scope: c.bodyScope(s)}
		entry.PinnedUntil = c.Now.Add(f.duration("memoize.maxAge", maxAge, spec.ParseUnitDuration))
		if f.err != nil {
			return nil, "", f.err
		}
	}
	for _, p := range s.Outputs {
		entry.Parameters = append(entry.Parameters, cachedParameter{p.Name, p.GlobalName, []byte(c.text(p.Value))})
	}
	if s.Result != nil {
		c.addResult(&entry, s)
	}
	text := lang.Marshal(entry)
	cache, err := c.cacheConfigMap(s.Cache.Name)
	return cache, text, cmp.Or(err, limits.ConfigMapBytes.Check("the entry", len(s.Cache.Key)+len(text)))
}

func isEvictable(a structs.Artifact) bool { return a.Held != nil && !a.Held.Kept }

// addResult leaves out an incomplete result, and a long one that nothing reads, which would only evict other entries.
func (c *Context) addResult(entry *cacheEntry, s *structs.Step) {
	result, err := c.result(s)
	tooLong := len(result) > limits.ConfigMapBytes.Max/4 && !c.Call(s).WantsResult
	if err != nil || tooLong {
		entry.ResultLeftOut = true
		return
	}
	entry.Result, entry.Uncut = new([]byte(result)), true
}

// wholeConfigMap returns a ConfigMap as a task reads it, which for a cache is with its entries. It fails if those are too many.
func (c *Context) wholeConfigMap(row *structs.ConfigMap) (*structs.ConfigMap, error) {
	whole, next := c.Draft.WithEntries(row, "")
	if whole != row {
		c.charge(whole.Bytes())
	}
	if next != "" {
		return whole, &limits.ExceededError{Limit: limits.ConfigMapBytes, What: "the cache " + row.Name + ", which only memoize can then read,"}
	}
	return whole, nil
}

package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

var cacheKey = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]*$`)

// remembered is one entry of a cache. Values are bytes, since JSON's strings hold only UTF-8.
type remembered struct {
	SavedAt    structs.Time       `json:"savedAt"`
	Parameters []rememberedValue  `json:"parameters,omitempty"`
	Artifacts  []structs.Artifact `json:"artifacts,omitempty"`
	Result     *[]byte            `json:"result,omitempty"`
	ExitCode   string             `json:"exitCode,omitempty"`
	// ResultLeftOut is set if the task's result was not whole, or was long and unread. Uncut is unset in entries of format 1.
	ResultLeftOut bool `json:"resultLeftOut,omitempty"`
	Uncut         bool `json:"uncut,omitempty"`
}

// lacksResult reports whether the task gave a result that the entry does not have whole.
func (e *remembered) lacksResult() bool {
	return e.ResultLeftOut || (e.Result != nil && !e.Uncut && len(*e.Result) == structs.CutResultBytes)
}

type rememberedValue struct {
	Name       string `json:"name"`
	GlobalName string `json:"globalName,omitempty"`
	Value      []byte `json:"value"`
}

// Recall looks a memoized step up in its cache, and on a hit gives it the outputs that were saved.
func (c *Context) Recall(s *structs.Step) error {
	f, source := fields{scope: c.bodyScope(s)}, c.Template(s).Memoize
	if source.Cache == nil || source.Cache.ConfigMap == nil {
		return errors.New("memoize needs cache.configMap.name")
	}
	use := structs.CacheUse{Name: f.text("memoize.cache", source.Cache.ConfigMap.Name), Key: f.text("memoize.key", source.Key)}
	maxAge := f.duration("memoize.maxAge", source.MaxAge, spec.ParseUnitDuration)
	if len(use.Key) > 253 || !cacheKey.MatchString(use.Key) {
		f.fail("memoize.key", fmt.Errorf("%.300q is not a letter or digit and then up to 252 letters, digits and hyphens", use.Key))
	}
	f.fail("memoize.cache", spec.ValidName(use.Name))
	cache, err := c.cache(use.Name)
	f.fail("memoize.cache", err)
	if f.err != nil {
		return f.err
	}
	s.Cache = &use
	var entry remembered
	if !c.readEntry(cache.Data[use.Key], &entry) || (source.MaxAge != "" && c.Now.Sub(entry.SavedAt) > maxAge) {
		return nil
	}
	if entry.lacksResult() && c.Call(s).WantsResult {
		return nil
	}
	for i, a := range entry.Artifacts {
		if !c.stillThere(a) || c.aboutToGo(a.Held) {
			return nil
		}
		entry.Artifacts[i].Origin, entry.Artifacts[i].OriginName = s.Seq, a.Name
	}
	use.Hit, s.Outputs, s.OutputArtifacts, s.ExitCode = true, nil, entry.Artifacts, entry.ExitCode
	for _, p := range entry.Parameters {
		s.Outputs = append(s.Outputs, structs.Parameter{Name: p.Name, Value: c.Value(string(p.Value)), GlobalName: p.GlobalName})
	}
	if entry.Result != nil && !entry.lacksResult() {
		s.Result = new(c.Value(string(*entry.Result)))
	}
	return nil
}

// readEntry reports whether text is an entry. Any other is a miss, and is then replaced.
func (c *Context) readEntry(text string, entry *remembered) bool {
	c.charge(len(text))
	return json.Unmarshal([]byte(text), entry) == nil && entry.SavedAt != 0
}

// stillThere takes no entry's word for what a node holds, since anyone in the namespace may write a cache.
func (c *Context) stillThere(a structs.Artifact) bool {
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

// aboutToGo reports whether an artifact goes with another workflow that is on its way out, or whose end could come at any moment.
func (c *Context) aboutToGo(held *structs.Held) bool {
	if held == nil || held.Workflow == c.Header.ID {
		return false
	}
	due := func(when structs.Collection) bool {
		return c.Draft.Has(&structs.Disposal{Workflow: held.Workflow, When: when, Allocation: held.Allocation, Artifact: structs.Artifact{Name: held.Name}})
	}
	maker := c.Draft.Workflow(held.Workflow)
	if maker == nil {
		return false
	}
	return due(structs.CollectOnCompletion) || (maker.Deleting && due(structs.CollectOnDeletion)) || (!held.Kept && (maker.Archived || maker.Deleting))
}

// doomed names one of the artifacts that is in a repository and is to be deleted, if there is one.
func (c *Context) doomed(artifacts []structs.Artifact) string {
	for _, a := range artifacts {
		if !a.Address().Repository {
			continue
		}
		for d := range state.Owned[*structs.Disposal](c.Draft.Reader, c.Header.ID) {
			c.charge(rowBytes)
			if d.Artifact.Address().Repository && d.Artifact.Address().Key == a.Address().Key {
				return a.Name
			}
		}
	}
	return ""
}

// cache returns a ConfigMap that is a cache, or a new one.
func (c *Context) cache(name string) (*structs.ConfigMap, error) {
	row := c.Draft.ConfigMap(c.Header.Namespace, name)
	if row == nil {
		return &structs.ConfigMap{Namespace: c.Header.Namespace, Name: name, Labels: map[string]string{structs.LabelConfigMapType: structs.ConfigMapTypeCache}}, nil
	}
	if !row.IsCache() {
		return nil, fmt.Errorf("ConfigMap %s needs the label %s: %s to be a cache", name, structs.LabelConfigMapType, structs.ConfigMapTypeCache)
	}
	return row, nil
}

// Remember returns a memoized step's cache with its outputs added. The oldest entries make room.
func (c *Context) Remember(s *structs.Step) (*structs.ConfigMap, error) {
	if name := c.doomed(s.OutputArtifacts); name != "" {
		return nil, fmt.Errorf("artifactGC will delete %s, and a hit could not tell", name)
	}
	entry := remembered{SavedAt: c.Now, Artifacts: s.OutputArtifacts, ExitCode: s.ExitCode}
	for _, p := range s.Outputs {
		entry.Parameters = append(entry.Parameters, rememberedValue{p.Name, p.GlobalName, []byte(c.text(p.Value))})
	}
	if s.Result != nil {
		c.addResult(&entry, s)
	}
	text := lang.Marshal(entry)
	old, err := c.cache(s.Cache.Name)
	err = cmp.Or(err, limits.ConfigMapBytes.Check("the entry", len(s.Cache.Key)+len(text)))
	if err != nil {
		return nil, err
	}
	cache := *old
	cache.Data = make(map[string]string, len(old.Data)+1)
	maps.Copy(cache.Data, old.Data)
	delete(cache.Data, s.Cache.Key)
	c.charge(16 * len(cache.Data))
	if room := limits.ConfigMapBytes.Max - len(s.Cache.Key) - len(text); cache.Bytes() > room {
		c.evict(&cache, room*3/4) // more than is needed, so that not every save reads all entries
	}
	cache.Data[s.Cache.Key] = text
	return &cache, nil
}

// addResult leaves out a result that is not whole, and a long one that nobody reads, which would push all else out of the cache.
func (c *Context) addResult(entry *remembered, s *structs.Step) {
	result, err := c.result(s)
	tooLong := len(result) > limits.ConfigMapBytes.Max/4 && !c.Call(s).WantsResult
	if err != nil || tooLong {
		entry.ResultLeftOut = true
		return
	}
	entry.Result, entry.Uncut = new([]byte(result)), true
}

func (c *Context) evict(cache *structs.ConfigMap, room int) {
	keys, savedAt := slices.Sorted(maps.Keys(cache.Data)), map[string]structs.Time{}
	for _, key := range keys {
		var entry remembered
		c.readEntry(cache.Data[key], &entry)
		savedAt[key] = entry.SavedAt
	}
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(savedAt[a], savedAt[b]) })
	for size := cache.Bytes(); size > room && len(keys) > 0; keys = keys[1:] {
		size -= len(keys[0]) + len(cache.Data[keys[0]])
		delete(cache.Data, keys[0])
	}
}

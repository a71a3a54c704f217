package structs

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ConfigMap is a named set of strings that workflows can read.
type ConfigMap struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Namespace   string
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Data        map[string]string
	// BinaryData can be read only through a volume. It shares no key with Data.
	BinaryData map[string]string
	// Overridden has the keys that `weir lock set` changed, each with the value that the applied file gave it, if any.
	Overridden map[string]string
}

// The label that says what a ConfigMap is for, and its value for one that holds memoized outputs.
const LabelConfigMapType, ConfigMapTypeCache = "workflows.argoproj.io/configmap-type", "Cache"

// IsCache reports whether its entries are memoized outputs.
func (c *ConfigMap) IsCache() bool { return c.Labels[LabelConfigMapType] == ConfigMapTypeCache }

// HasEntries reports whether it is a cache with entries in its Data, which are yet to be imported.
func (c *ConfigMap) HasEntries() bool {
	return c.IsCache() && slices.ContainsFunc(slices.Collect(maps.Values(c.Data)), IsCacheEntry)
}

// CachedArtifacts returns the artifacts that those entries refer to, in no order.
func (c *ConfigMap) CachedArtifacts() (artifacts []Artifact) {
	if !c.IsCache() {
		return nil
	}
	for _, text := range c.Data {
		artifacts = append(artifacts, cachedArtifacts(text)...)
	}
	return artifacts
}

func (c *ConfigMap) IsSettings() bool {
	return c.Namespace == SystemNamespace && c.Name == SettingsName
}

// ParseLimit reads an entry as a semaphore's limit.
func ParseLimit(text string) (limit int, ok bool) {
	limit, err := strconv.Atoi(strings.TrimSpace(text))
	return limit, err == nil && limit >= 0
}

// EntryRef names an entry of a ConfigMap, or without a Key all of them. Its parts may hold tags.
type EntryRef struct{ Namespace, Name, Key string }

// EntryUses are the entries that a spec names as semaphores' limits, and those whose values it reads.
type EntryUses struct{ Limits, Values []EntryRef }

func (*ConfigMap) Table() Table  { return TableConfigMaps }
func (c *ConfigMap) Key() string { return NameKey(c.Namespace, c.Name) }

func (c *ConfigMap) Bytes() int { return dataBytes(c.Data) + dataBytes(c.BinaryData) }

func dataBytes(data map[string]string) (n int) {
	for key, value := range data {
		n += len(key) + len(value)
	}
	return n
}

// Secret is a named set of values that only tasks get to see.
type Secret struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Namespace   string
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Type        string
	Data        map[string]string
	// Versions has, for each key, the plan that last changed its value. Fingerprints hash this in place of the value.
	Versions map[string]Index
}

func (*Secret) Table() Table  { return TableSecrets }
func (s *Secret) Key() string { return NameKey(s.Namespace, s.Name) }

func (s *Secret) Bytes() int { return dataBytes(s.Data) }

// Replacing returns the row that replaces old, which may be nil, in the plan with this index. Unchanged values keep their Versions.
func (s *Secret) Replacing(old *Secret, index Index) *Secret {
	next := *s
	next.Versions = map[string]Index{}
	for key, value := range s.Data {
		next.Versions[key] = index
		if old == nil {
			continue
		}
		if before, ok := old.Data[key]; ok && before == value {
			next.Versions[key] = old.Versions[key]
		}
	}
	return &next
}

// Outline returns what users may see of it.
func (s *Secret) Outline() *SecretOutline {
	return &SecretOutline{Namespace: s.Namespace, Name: s.Name, Labels: s.Labels, Annotations: s.Annotations, Type: s.Type, Keys: slices.Sorted(maps.Keys(s.Data))}
}

// SecretOutline is a Secret without its values. Only this leaves a server, other than in a task or a backup.
type SecretOutline struct {
	Namespace, Name     string
	Labels, Annotations map[string]string
	Type                string
	Keys                []string
}

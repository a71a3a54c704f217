package structs

import (
	"maps"
	"slices"
)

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

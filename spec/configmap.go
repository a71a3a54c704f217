package spec

import "maps"

// ConfigMap holds named strings for parameters, environments and lock limits.
type ConfigMap struct {
	APIVersion string            `json:"apiVersion,omitempty"`
	Kind       string            `json:"kind,omitempty"`
	Metadata   ObjectMeta        `json:"metadata,omitzero"`
	Data       map[string]string `json:"data,omitempty"`
	BinaryData map[string][]byte `json:"binaryData,omitempty"`
	Immutable  *bool             `json:"immutable,omitempty"`
	Status     Raw               `json:"status,omitempty"` // Weir shows a cache with one
}

// BinaryValues returns the entries of binaryData as strings, or nil if there are none.
func (m *ConfigMap) BinaryValues() map[string]string {
	if len(m.BinaryData) == 0 {
		return nil
	}
	values := make(map[string]string, len(m.BinaryData))
	for key, value := range m.BinaryData {
		values[key] = string(value)
	}
	return values
}

// Secret holds values that only the tasks naming it may see.
type Secret struct {
	APIVersion string            `json:"apiVersion,omitempty"`
	Kind       string            `json:"kind,omitempty"`
	Metadata   ObjectMeta        `json:"metadata,omitzero"`
	Type       string            `json:"type,omitempty"`
	Data       map[string][]byte `json:"data,omitempty"`
	StringData map[string]string `json:"stringData,omitempty"`
	Immutable  *bool             `json:"immutable,omitempty"`
}

// Values returns the entries of data and stringData together. Where both have a key, stringData wins.
func (s *Secret) Values() map[string]string {
	values := make(map[string]string, len(s.Data)+len(s.StringData))
	for key, value := range s.Data {
		values[key] = string(value)
	}
	maps.Copy(values, s.StringData)
	return values
}

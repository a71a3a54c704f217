package spec

// ConfigMap holds named strings for parameters, environments and lock limits.
type ConfigMap struct {
	APIVersion string            `json:"apiVersion,omitempty"`
	Kind       string            `json:"kind,omitempty"`
	Metadata   ObjectMeta        `json:"metadata,omitzero"`
	Data       map[string]string `json:"data,omitempty"`
	BinaryData map[string][]byte `json:"binaryData,omitempty"`
	Immutable  *bool             `json:"immutable,omitempty"`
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

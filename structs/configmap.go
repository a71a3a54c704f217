package structs

// ConfigMap is a named set of strings that workflows can read.
type ConfigMap struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Namespace   string
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Data        map[string]string
	// BinaryData has bytes that only volumes show. No key is in both.
	BinaryData map[string]string
}

func (*ConfigMap) Table() Table  { return TableConfigMaps }
func (c *ConfigMap) Key() string { return NameKey(c.Namespace, c.Name) }

// Bytes is the size of its data.
func (c *ConfigMap) Bytes() int { return dataBytes(c.Data) + dataBytes(c.BinaryData) }

func dataBytes(data map[string]string) int {
	n := 0
	for key, value := range data {
		n += len(key) + len(value)
	}
	return n
}

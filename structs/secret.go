package structs

// Secret is a named set of values that only tasks get to see.
type Secret struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Namespace   string
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Type        string
	Data        map[string]string
}

func (*Secret) Table() Table  { return TableSecrets }
func (s *Secret) Key() string { return NameKey(s.Namespace, s.Name) }

package structs

// ApplyRequest carries a file of objects. Its options are those of ApplyEvent.
type ApplyRequest struct {
	FileRequest
	CreateOnly bool
	Replaces   *Index
}

// ApplyReply says what became of each object.
type ApplyReply struct {
	Objects  []ObjectChange
	Warnings []Fault
}

// NameRequest asks for one object.
type NameRequest struct {
	Namespace string
	Name      string
	QueryOptions
}

// ConfigMapReply has no ConfigMap if there is none of that name.
type ConfigMapReply struct {
	ConfigMap *ConfigMap
	QueryMeta
}

// SecretReply has no Secret if there is none of that name.
type SecretReply struct {
	Secret *SecretOutline
	QueryMeta
}

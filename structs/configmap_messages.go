package structs

// ApplyRequest carries a file of ConfigMaps and Secrets. CreateOnly leaves those that exist alone.
type ApplyRequest struct {
	FileRequest
	CreateOnly bool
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

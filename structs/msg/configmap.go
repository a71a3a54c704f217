package msg

import "github.com/weirflow/weir/structs"

// ApplyRequest carries a file of objects. Its options are those of ApplyEvent.
type ApplyRequest struct {
	FileRequest
	CreateOnly bool
	Replaces   *structs.Index
}

// ApplyReply says what became of each object.
type ApplyReply struct {
	Objects  []structs.ObjectChange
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
	ConfigMap *structs.ConfigMap
	QueryMeta
}

// SecretReply has no Secret if there is none of that name.
type SecretReply struct {
	Secret *structs.SecretOutline
	QueryMeta
}

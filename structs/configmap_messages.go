package structs

// ApplyRequest carries a file of ConfigMaps. CreateOnly leaves those that exist alone.
type ApplyRequest struct {
	FileRequest
	CreateOnly bool
}

// ApplyReply says what became of each object.
type ApplyReply struct {
	Objects  []ObjectChange
	Warnings []Fault
}

// ConfigMapRequest asks for one ConfigMap.
type ConfigMapRequest struct {
	Namespace string
	Name      string
	QueryOptions
}

// ConfigMapReply has no ConfigMap if there is none of that name.
type ConfigMapReply struct {
	ConfigMap *ConfigMap
	QueryMeta
}

package spec

// EnvVar is one environment variable.
type EnvVar struct {
	Name      string     `json:"name,omitempty"`
	Value     string     `json:"value,omitempty"`
	ValueFrom *EnvSource `json:"valueFrom,omitempty"`
}

// EnvSource names where a variable's value comes from.
type EnvSource struct {
	ConfigMapKeyRef  *KeyRef           `json:"configMapKeyRef,omitempty"`
	SecretKeyRef     *KeyRef           `json:"secretKeyRef,omitempty"`
	FieldRef         *FieldRef         `json:"fieldRef,omitempty"`
	ResourceFieldRef *ResourceFieldRef `json:"resourceFieldRef,omitempty"`
	FileKeyRef       Raw               `json:"fileKeyRef,omitempty"`
}

// EnvFrom makes a variable of every entry of a ConfigMap or a Secret.
type EnvFrom struct {
	Prefix       string       `json:"prefix,omitempty"`
	ConfigMapRef *OptionalRef `json:"configMapRef,omitempty"`
	SecretRef    *OptionalRef `json:"secretRef,omitempty"`
}

// OptionalRef names an object that may be allowed to be absent.
type OptionalRef struct {
	Name     string `json:"name,omitempty"`
	Optional bool   `json:"optional,omitempty"`
}

package spec

// Volume is a folder that containers can mount. It has one source.
type Volume struct {
	Name                  string           `json:"name,omitempty"`
	EmptyDir              *EmptyDir        `json:"emptyDir,omitempty"`
	ConfigMap             *ConfigMapVolume `json:"configMap,omitempty"`
	Secret                *SecretVolume    `json:"secret,omitempty"`
	HostPath              *HostPath        `json:"hostPath,omitempty"`
	PersistentVolumeClaim *ClaimRef        `json:"persistentVolumeClaim,omitempty"`

	// The remaining sources need Kubernetes.
	AWSElasticBlockStore Raw `json:"awsElasticBlockStore,omitempty"`
	AzureDisk            Raw `json:"azureDisk,omitempty"`
	AzureFile            Raw `json:"azureFile,omitempty"`
	CephFS               Raw `json:"cephfs,omitempty"`
	Cinder               Raw `json:"cinder,omitempty"`
	CSI                  Raw `json:"csi,omitempty"`
	DownwardAPI          Raw `json:"downwardAPI,omitempty"`
	Ephemeral            Raw `json:"ephemeral,omitempty"`
	FC                   Raw `json:"fc,omitempty"`
	FlexVolume           Raw `json:"flexVolume,omitempty"`
	Flocker              Raw `json:"flocker,omitempty"`
	GCEPersistentDisk    Raw `json:"gcePersistentDisk,omitempty"`
	GitRepo              Raw `json:"gitRepo,omitempty"`
	Glusterfs            Raw `json:"glusterfs,omitempty"`
	Image                Raw `json:"image,omitempty"`
	ISCSI                Raw `json:"iscsi,omitempty"`
	NFS                  Raw `json:"nfs,omitempty"`
	PhotonPersistentDisk Raw `json:"photonPersistentDisk,omitempty"`
	PortworxVolume       Raw `json:"portworxVolume,omitempty"`
	Projected            Raw `json:"projected,omitempty"`
	Quobyte              Raw `json:"quobyte,omitempty"`
	RBD                  Raw `json:"rbd,omitempty"`
	ScaleIO              Raw `json:"scaleIO,omitempty"`
	Storageos            Raw `json:"storageos,omitempty"`
	VsphereVolume        Raw `json:"vsphereVolume,omitempty"`
}

// EmptyDir is a folder that lives as long as its task.
type EmptyDir struct {
	Medium    string   `json:"medium,omitempty"`
	SizeLimit Quantity `json:"sizeLimit,omitempty"`
}

// ConfigMapVolume shows a ConfigMap's entries as files.
type ConfigMapVolume struct {
	Name        string      `json:"name,omitempty"`
	Items       []KeyToPath `json:"items,omitempty"`
	DefaultMode *int32      `json:"defaultMode,omitempty"`
	Optional    bool        `json:"optional,omitempty"`
}

// SecretVolume shows a Secret's entries as files.
type SecretVolume struct {
	SecretName  string      `json:"secretName,omitempty"`
	Items       []KeyToPath `json:"items,omitempty"`
	DefaultMode *int32      `json:"defaultMode,omitempty"`
	Optional    bool        `json:"optional,omitempty"`
}

// KeyToPath places one entry in a volume.
type KeyToPath struct {
	Key  string `json:"key,omitempty"`
	Path string `json:"path,omitempty"`
	Mode *int32 `json:"mode,omitempty"`
}

// HostPath is a path on the node.
type HostPath struct {
	Path string `json:"path,omitempty"`
	Type string `json:"type,omitempty"`
}

// ClaimRef names a PersistentVolumeClaim.
type ClaimRef struct {
	ClaimName string `json:"claimName,omitempty"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
}

// VolumeMount shows a volume at a path in a container.
type VolumeMount struct {
	Name              string `json:"name,omitempty"`
	MountPath         string `json:"mountPath,omitempty"`
	SubPath           string `json:"subPath,omitempty"`
	SubPathExpr       string `json:"subPathExpr,omitempty"`
	ReadOnly          bool   `json:"readOnly,omitempty"`
	RecursiveReadOnly string `json:"recursiveReadOnly,omitempty"`
	MountPropagation  string `json:"mountPropagation,omitempty"`
}

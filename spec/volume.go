package spec

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Volume is a folder that containers can mount. It has one source.
type Volume struct {
	Name                  string           `json:"name,omitempty"`
	EmptyDir              *EmptyDir        `json:"emptyDir,omitempty"`
	ConfigMap             *ConfigMapVolume `json:"configMap,omitempty"`
	Secret                *SecretVolume    `json:"secret,omitempty"`
	Projected             *ProjectedVolume `json:"projected,omitempty"`
	DownwardAPI           *DownwardVolume  `json:"downwardAPI,omitempty"`
	HostPath              *HostPath        `json:"hostPath,omitempty"`
	PersistentVolumeClaim *ClaimRef        `json:"persistentVolumeClaim,omitempty"`

	// The remaining sources need Kubernetes.
	AWSElasticBlockStore Raw `json:"awsElasticBlockStore,omitempty"`
	AzureDisk            Raw `json:"azureDisk,omitempty"`
	AzureFile            Raw `json:"azureFile,omitempty"`
	CephFS               Raw `json:"cephfs,omitempty"`
	Cinder               Raw `json:"cinder,omitempty"`
	CSI                  Raw `json:"csi,omitempty"`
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
	Quobyte              Raw `json:"quobyte,omitempty"`
	RBD                  Raw `json:"rbd,omitempty"`
	ScaleIO              Raw `json:"scaleIO,omitempty"`
	Storageos            Raw `json:"storageos,omitempty"`
	VsphereVolume        Raw `json:"vsphereVolume,omitempty"`
}

// Projections returns a secret, configMap, downwardAPI or projected volume as a projected volume, and nil for any other.
func (v *Volume) Projections() *ProjectedVolume {
	if s := v.Secret; s != nil {
		return &ProjectedVolume{[]ProjectedSource{{Secret: &Projection{s.SecretName, s.Items, s.Optional}}}, s.DefaultMode}
	}
	if c := v.ConfigMap; c != nil {
		return &ProjectedVolume{[]ProjectedSource{{ConfigMap: &c.Projection}}, c.DefaultMode}
	}
	if d := v.DownwardAPI; d != nil {
		return &ProjectedVolume{[]ProjectedSource{{DownwardAPI: &d.DownwardProjection}}, d.DefaultMode}
	}
	return v.Projected
}

// EmptyDir is a folder that lives as long as its task.
type EmptyDir struct {
	Medium    string   `json:"medium,omitempty"`
	SizeLimit Quantity `json:"sizeLimit,omitempty"`
}

// MediumMemory is the medium of an emptyDir that is kept in memory.
const MediumMemory = "Memory"

// ConfigMapVolume shows a ConfigMap's entries as files.
type ConfigMapVolume struct {
	Projection
	DefaultMode *int32 `json:"defaultMode,omitempty"`
}

// SecretVolume shows a Secret's entries as files.
type SecretVolume struct {
	SecretName  string      `json:"secretName,omitempty"`
	Items       []KeyToPath `json:"items,omitempty"`
	DefaultMode *int32      `json:"defaultMode,omitempty"`
	Optional    bool        `json:"optional,omitempty"`
}

// ProjectedVolume shows several sources in one folder. Where two have a path, the later wins.
type ProjectedVolume struct {
	Sources     []ProjectedSource `json:"sources,omitempty"`
	DefaultMode *int32            `json:"defaultMode,omitempty"`
}

type ProjectedSource struct {
	Secret              *Projection         `json:"secret,omitempty"`
	ConfigMap           *Projection         `json:"configMap,omitempty"`
	DownwardAPI         *DownwardProjection `json:"downwardAPI,omitempty"`
	ServiceAccountToken Raw                 `json:"serviceAccountToken,omitempty"`
	ClusterTrustBundle  Raw                 `json:"clusterTrustBundle,omitempty"`
	PodCertificate      Raw                 `json:"podCertificate,omitempty"`
}

// Projection picks entries of a ConfigMap or a Secret: those of Items, or else all.
type Projection struct {
	Name     string      `json:"name,omitempty"`
	Items    []KeyToPath `json:"items,omitempty"`
	Optional bool        `json:"optional,omitempty"`
}

type HostPath struct {
	Path string `json:"path,omitempty"`
	Type string `json:"type,omitempty"`
}

// ClaimRef names a PersistentVolumeClaim.
type ClaimRef struct {
	ClaimName string `json:"claimName,omitempty"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
}

// PersistentVolumeClaim asks for a folder that outlives a task.
type PersistentVolumeClaim struct {
	APIVersion string     `json:"apiVersion,omitempty"`
	Kind       string     `json:"kind,omitempty"`
	Metadata   ObjectMeta `json:"metadata,omitzero"`
	Spec       ClaimSpec  `json:"spec,omitzero"`
	Status     Raw        `json:"status,omitempty"` // exported workflows have one in each volumeClaimTemplates entry
}

// ClaimSpec describes the storage asked for.
type ClaimSpec struct {
	AccessModes               []string  `json:"accessModes,omitempty"`
	Resources                 Resources `json:"resources,omitzero"`
	StorageClassName          *string   `json:"storageClassName,omitempty"`
	VolumeName                string    `json:"volumeName,omitempty"`
	VolumeMode                string    `json:"volumeMode,omitempty"`
	VolumeAttributesClassName string    `json:"volumeAttributesClassName,omitempty"`
	Selector                  Raw       `json:"selector,omitempty"`
	DataSource                Raw       `json:"dataSource,omitempty"`
	DataSourceRef             Raw       `json:"dataSourceRef,omitempty"`
}

// VolumeClaimGC says when a workflow's own claims are removed.
type VolumeClaimGC struct {
	Strategy string `json:"strategy,omitempty"` // OnWorkflowSuccess, the default, or OnWorkflowCompletion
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

// Path is the clean mountPath. As in Kubernetes, a relative one starts at the root.
func (m VolumeMount) Path() string { return path.Join("/", m.MountPath) }

// Validate checks the mount's paths.
func (m VolumeMount) Validate() []FieldError {
	var f fieldErrors
	switch {
	case m.MountPath == "":
		f.add("mountPath", "a volume mount needs the field mountPath")
	case m.Path() == "/":
		f.add("mountPath", "a volume cannot be mounted at /")
	default:
		f.check("mountPath", checkConfined("mountPath", m.MountPath))
	}
	f.check("subPath", checkRelative("subPath", m.SubPath))
	return f
}

// KeyToPath places one entry in a volume.
type KeyToPath struct {
	Key  string `json:"key,omitempty"`
	Path string `json:"path,omitempty"`
	Mode *int32 `json:"mode,omitempty"`
}

// Validate checks the item's key and path.
func (k KeyToPath) Validate() []FieldError {
	var f fieldErrors
	if k.Key == "" {
		f.add("key", "an item needs the field key")
	}
	f.check("path", checkFilePath(k.Path))
	return f
}

func checkFilePath(text string) error {
	if path.Clean(text) == "." {
		return errors.New("an item needs the path of a file")
	}
	return checkRelative("path", text)
}

func checkRelative(field, text string) error {
	if path.IsAbs(text) {
		return fmt.Errorf("the %s %.80q must be relative to its volume", field, text)
	}
	return checkConfined(field, text)
}

// checkConfined checks that a path stays below where it starts, and that a file system can hold it.
func checkConfined(field, text string) error {
	const maxPath, maxName = 1024, 255
	names := strings.Split(text, "/")
	switch {
	case slices.Contains(names, ".."):
		return fmt.Errorf(`the %s %.80q may not hold ".."`, field, text)
	case strings.ContainsRune(text, 0):
		return fmt.Errorf("the %s %.80q may not hold a NUL", field, text)
	case len(text) > maxPath || slices.ContainsFunc(names, func(name string) bool { return len(name) > maxName }):
		return fmt.Errorf("the %s %.80q is too long: it may have %d bytes, and %d between slashes", field, text, maxPath, maxName)
	}
	return nil
}

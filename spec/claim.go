package spec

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

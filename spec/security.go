package spec

// Identity is the part of a security context that pods and containers share.
type Identity struct {
	RunAsUser       *int64           `json:"runAsUser,omitempty"`
	RunAsGroup      *int64           `json:"runAsGroup,omitempty"`
	RunAsNonRoot    *bool            `json:"runAsNonRoot,omitempty"`
	SeccompProfile  *SecurityProfile `json:"seccompProfile,omitempty"`
	AppArmorProfile *SecurityProfile `json:"appArmorProfile,omitempty"`
	SELinuxOptions  Raw              `json:"seLinuxOptions,omitempty"`
	WindowsOptions  Raw              `json:"windowsOptions,omitempty"`
}

// SecurityContext sets one container's user and privileges.
type SecurityContext struct {
	Identity
	Privileged               *bool         `json:"privileged,omitempty"`
	AllowPrivilegeEscalation *bool         `json:"allowPrivilegeEscalation,omitempty"`
	ReadOnlyRootFilesystem   *bool         `json:"readOnlyRootFilesystem,omitempty"`
	Capabilities             *Capabilities `json:"capabilities,omitempty"`
	ProcMount                string        `json:"procMount,omitempty"`
}

// PodSecurityContext sets the user and groups of all of a task's containers.
type PodSecurityContext struct {
	Identity
	FSGroup                  *int64  `json:"fsGroup,omitempty"`
	FSGroupChangePolicy      string  `json:"fsGroupChangePolicy,omitempty"`
	SupplementalGroups       []int64 `json:"supplementalGroups,omitempty"`
	SupplementalGroupsPolicy string  `json:"supplementalGroupsPolicy,omitempty"`
	SELinuxChangePolicy      string  `json:"seLinuxChangePolicy,omitempty"`
	Sysctls                  Raw     `json:"sysctls,omitempty"`
}

// Capabilities adds and drops Linux capabilities.
type Capabilities struct {
	Add  []string `json:"add,omitempty"`
	Drop []string `json:"drop,omitempty"`
}

// SecurityProfile selects a seccomp or AppArmor profile.
type SecurityProfile struct {
	Type             string `json:"type,omitempty"`
	LocalhostProfile string `json:"localhostProfile,omitempty"`
}

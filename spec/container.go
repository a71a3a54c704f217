package spec

// Container is one process. Without an image it runs on the host.
type Container struct {
	Name                     string           `json:"name,omitempty"`
	Image                    string           `json:"image,omitempty"`
	Command                  []string         `json:"command,omitempty"`
	Args                     []string         `json:"args,omitempty"`
	WorkingDir               string           `json:"workingDir,omitempty"`
	Env                      []EnvVar         `json:"env,omitempty" merge:"Name"`
	EnvFrom                  []EnvFrom        `json:"envFrom,omitempty"`
	Resources                Resources        `json:"resources,omitzero"`
	VolumeMounts             []VolumeMount    `json:"volumeMounts,omitempty" merge:"MountPath"`
	VolumeDevices            Raw              `json:"volumeDevices,omitempty"`
	SecurityContext          *SecurityContext `json:"securityContext,omitempty"`
	ReadinessProbe           *Probe           `json:"readinessProbe,omitempty"`
	LivenessProbe            *Probe           `json:"livenessProbe,omitempty"`
	StartupProbe             *Probe           `json:"startupProbe,omitempty"`
	Lifecycle                Raw              `json:"lifecycle,omitempty"`
	Ports                    []ContainerPort  `json:"ports,omitempty" merge:"ContainerPort"`
	ImagePullPolicy          string           `json:"imagePullPolicy,omitempty"`
	ResizePolicy             Raw              `json:"resizePolicy,omitempty"`
	RestartPolicy            string           `json:"restartPolicy,omitempty"`
	RestartPolicyRules       Raw              `json:"restartPolicyRules,omitempty"`
	Stdin                    bool             `json:"stdin,omitempty"`
	StdinOnce                bool             `json:"stdinOnce,omitempty"`
	TTY                      bool             `json:"tty,omitempty"`
	TerminationMessagePath   string           `json:"terminationMessagePath,omitempty"`
	TerminationMessagePolicy string           `json:"terminationMessagePolicy,omitempty"`
}

// Script is a container whose last argument is a file holding Source.
type Script struct {
	Container
	Source string `json:"source,omitempty"`
}

// UserContainer is an init container or a sidecar.
type UserContainer struct {
	Container
	MirrorVolumeMounts *bool `json:"mirrorVolumeMounts,omitempty"`
}

// ContainerSet runs several containers as one task.
type ContainerSet struct {
	Containers    []SetMember       `json:"containers,omitempty"`
	VolumeMounts  []VolumeMount     `json:"volumeMounts,omitempty"`
	RetryStrategy *SetRetryStrategy `json:"retryStrategy,omitempty"`
}

// SetMember is a container that starts once its dependencies have succeeded.
type SetMember struct {
	Container
	Dependencies []string `json:"dependencies,omitempty"`
}

// SetRetryStrategy reruns a member in place. Retries counts the first try too.
type SetRetryStrategy struct {
	Retries  IntOrString `json:"retries,omitempty"`
	Duration string      `json:"duration,omitempty"`
}

type ContainerPort struct {
	Name          string `json:"name,omitempty"`
	ContainerPort int32  `json:"containerPort,omitempty"`
	HostPort      int32  `json:"hostPort,omitempty"`
	HostIP        string `json:"hostIP,omitempty"`
	Protocol      string `json:"protocol,omitempty"`
}

// Resources is what a task asks for and what it may use, by resource name.
type Resources struct {
	Requests map[string]Quantity `json:"requests,omitempty"`
	Limits   map[string]Quantity `json:"limits,omitempty"`
	Claims   Raw                 `json:"claims,omitempty"`
}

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

// EnvFrom turns each entry of a ConfigMap or a Secret into a variable.
type EnvFrom struct {
	Prefix       string       `json:"prefix,omitempty"`
	ConfigMapRef *OptionalRef `json:"configMapRef,omitempty"`
	SecretRef    *OptionalRef `json:"secretRef,omitempty"`
}

// OptionalRef names a ConfigMap or a Secret, which need not exist if Optional is set.
type OptionalRef struct {
	Name     string `json:"name,omitempty"`
	Optional bool   `json:"optional,omitempty"`
}

// Probe is a repeated check on a container.
type Probe struct {
	Exec                          *ExecProbe `json:"exec,omitempty"`
	HTTPGet                       *HTTPProbe `json:"httpGet,omitempty"`
	TCPSocket                     *TCPProbe  `json:"tcpSocket,omitempty"`
	GRPC                          *GRPCProbe `json:"grpc,omitempty"`
	InitialDelaySeconds           int32      `json:"initialDelaySeconds,omitempty"`
	PeriodSeconds                 int32      `json:"periodSeconds,omitempty"`
	TimeoutSeconds                int32      `json:"timeoutSeconds,omitempty"`
	SuccessThreshold              int32      `json:"successThreshold,omitempty"`
	FailureThreshold              int32      `json:"failureThreshold,omitempty"`
	TerminationGracePeriodSeconds *int64     `json:"terminationGracePeriodSeconds,omitempty"`
}

// ExecProbe passes when its command exits with 0.
type ExecProbe struct {
	Command []string `json:"command,omitempty"`
}

// HTTPProbe passes when a GET succeeds.
type HTTPProbe struct {
	Scheme      string      `json:"scheme,omitempty"`
	Host        string      `json:"host,omitempty"`
	Port        IntOrString `json:"port,omitempty"`
	Path        string      `json:"path,omitempty"`
	HTTPHeaders []Header    `json:"httpHeaders,omitempty"`
}

// TCPProbe passes when a port accepts a connection.
type TCPProbe struct {
	Host string      `json:"host,omitempty"`
	Port IntOrString `json:"port,omitempty"`
}

// GRPCProbe passes when a gRPC health check does.
type GRPCProbe struct {
	Port    int32   `json:"port,omitempty"`
	Service *string `json:"service,omitempty"`
}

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

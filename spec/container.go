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

// ContainerPort is a port that a container listens on.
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

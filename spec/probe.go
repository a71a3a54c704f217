package spec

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

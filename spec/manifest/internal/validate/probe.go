package validate

import (
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

func readinessProbe(p *spec.Probe, ports []spec.ContainerPort, at place) {
	if p == nil {
		return
	}
	exactlyOne(at, "a probe", "exec", "httpGet", "tcpSocket", "grpc")
	atLeast(at, "initialDelaySeconds", &p.InitialDelaySeconds, 0)
	atLeast(at, "periodSeconds", &p.PeriodSeconds, 0)
	atLeast(at, "timeoutSeconds", &p.TimeoutSeconds, 0)
	atLeast(at, "successThreshold", &p.SuccessThreshold, 0)
	atLeast(at, "failureThreshold", &p.FailureThreshold, 0)
	if p.Exec != nil && len(p.Exec.Command) == 0 {
		at.Field("exec").Field("command").Errorf("an exec probe needs the field command")
	}
	if get := p.HTTPGet; get != nil {
		at := at.Field("httpGet")
		probePort(get.Port, ports, at)
		oneOf(at.Field("scheme"), "scheme", get.Scheme, "HTTP", "HTTPS")
		for i, h := range get.HTTPHeaders {
			header(h, at.Field("httpHeaders").Index(i))
		}
	}
	if p.TCPSocket != nil {
		probePort(p.TCPSocket.Port, ports, at.Field("tcpSocket"))
	}
}

// probePort checks a port that is given by number, or by the name of one of the container's.
func probePort(port spec.IntOrString, ports []spec.ContainerPort, owner place) {
	const maxPort = 65535
	require(owner, "a probe", "port", string(port))
	if port == "" || lang.HasTag(string(port)) {
		return
	}
	named := func(p spec.ContainerPort) bool { return p.Name == string(port) || lang.HasTag(p.Name) }
	switch n, err := port.Int(); {
	case err == nil && (n < 1 || n > maxPort):
		owner.Field("port").Errorf("the port must be between 1 and %d, not %d", maxPort, n)
	case err != nil && !slices.ContainsFunc(ports, named):
		owner.Field("port").Errorf("the container has no port named %q", port)
	}
}

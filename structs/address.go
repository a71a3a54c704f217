package structs

import (
	"net/netip"
	"slices"
	"strings"
)

// This file has what makes an address lead to the daemon or sidecar that it stands for.

// IsLoopback reports whether an address leads, wherever it is used, to that same place.
func IsLoopback(address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && (ip.IsLoopback() || ip.IsUnspecified())
}

// HasLocalAddress reports whether a daemon's address holds only on its node.
func (e *Execution) HasLocalAddress() bool { return e.OwnNetwork || IsLoopback(e.Address) }

// IsRouted reports whether other nodes reach the daemons that share the node's network.
func (n *Node) IsRouted() bool { return n.TaskAddress != "" && !IsLoopback(n.TaskAddress) }

// GivesNetworks reports whether the tasks that run in images there get networks of their own. Under the first release, docker's do.
func (n *Node) GivesNetworks() bool {
	return n.Abilities.Has(OwnNetworks) || (n.Abilities == 0 && slices.Contains(n.Drivers, "docker"))
}

// HasOwnNetwork reports whether a node gives the task a network of its own.
func (t *Task) HasOwnNetwork(node *Node) bool {
	return node.GivesNetworks() && !t.HostNetwork && t.Needs().InImages()
}

// InImages reports whether a task with these needs runs in its images on a node that can do that.
func (a Abilities) InImages() bool { return a&(Images|AnyImage) != 0 }

// Near ties a waiting task to a daemon of its workflow, until that daemon's allocation changes.
type Near struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	// Workflow and Step are the daemon, and Name is what users call it.
	Workflow WorkflowID `json:"workflow"`
	Step     Seq        `json:"step"`
	Name     string     `json:"name"`
	// Allocation, Node and NodeName say where it runs, unless it is Awaited.
	Allocation AllocationID `json:"allocation,omitempty"`
	Node       NodeID       `json:"node,omitempty"`
	NodeName   string       `json:"nodeName,omitempty"`
	// Awaited is set while the daemon is being stopped or started again. No node suits the task meanwhile.
	Awaited bool `json:"awaited,omitempty"`
	// Borrows lets the task have a slot beyond the node's limit while only daemons run there.
	Borrows bool `json:"borrows,omitempty"`
}

// Ports are what a task takes of its node's network, if it has none of its own.
// A name is a TCP port's number, another port such as "53/udp", or else a key that stands for the unknown ports of one container.
type Ports struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	// Scope is the path of the steps or DAG template that calls the task: the workflow's UID and each boundary, with a slash after each.
	// It is empty in a workflow that has no daemon.
	Scope string `json:"scope"`
	// Daemon is set if the ports are a daemon's, which lasts as long as Scope does.
	Daemon bool `json:"daemon,omitempty"`
	// Listens are the ports that the task declares. Keeps are the others that it keeps from strangers. Both are sorted.
	Listens []string `json:"listens,omitempty"`
	Keeps   []string `json:"keeps,omitempty"`
	// Others is set only in a node's row. It counts the further allocations that hold the same, as a daemon's users do.
	Others int `json:"others,omitempty"`
}

// Serves reports whether these are the ports of a daemon that outlasts a task in the scope. Such a task must never wait for them.
func (p *Ports) Serves(scope string) bool { return p.Daemon && strings.HasPrefix(scope, p.Scope) }

// Blocks returns a port of these, which are held, for which a task that wants the others must wait. It returns "" if there is none.
func (p *Ports) Blocks(wanted *Ports) string {
	if p.Serves(wanted.Scope) {
		return ""
	}
	for _, names := range [...][]string{wanted.Listens, wanted.Keeps} {
		for _, name := range names {
			if slices.Contains(p.Listens, name) || slices.Contains(p.Keeps, name) {
				return name
			}
		}
	}
	return ""
}

// Clash returns a port that both a daemon and a task that it serves declare, so that they cannot share a network. It returns "" if there is none.
func (p *Ports) Clash(wanted *Ports) string {
	i := slices.IndexFunc(wanted.Listens, func(name string) bool { return slices.Contains(p.Listens, name) })
	if i < 0 || !p.Serves(wanted.Scope) {
		return ""
	}
	return wanted.Listens[i]
}

// Same reports whether both are the same ports of the same scope, however many hold them.
func (p *Ports) Same(other Ports) bool {
	return p.Scope == other.Scope && p.Daemon == other.Daemon && slices.Equal(p.Listens, other.Listens) && slices.Equal(p.Keeps, other.Keeps)
}

// UnknownPorts begins the key that stands for the ports of a container that declares none.
const UnknownPorts = "?"

// DescribePort gives words such as "the port 8080".
func DescribePort(name string) string {
	if strings.HasPrefix(name, UnknownPorts) {
		return "the undeclared ports of a copy of one of its containers"
	}
	return "the port " + name
}

// Clash returns a port that a task declares, and that a daemon which serves it has on the node. It returns "" if there is none.
func (n *Node) Clash(wanted *Ports) string {
	for i := range n.Ports {
		if name := n.Ports[i].Clash(wanted); name != "" {
			return name
		}
	}
	return ""
}

// countPorts adds an allocation's ports to those in use on the node, or with times -1 takes them away.
func (n *Node) countPorts(ports []Ports, times int) {
	n.Ports = slices.Clone(n.Ports)
	for _, p := range ports {
		switch i := slices.IndexFunc(n.Ports, p.Same); {
		case i >= 0 && n.Ports[i].Others+times < 0:
			n.Ports = slices.Delete(n.Ports, i, i+1)
		case i >= 0:
			n.Ports[i].Others += times
		case times > 0:
			n.Ports = append(n.Ports, p)
		}
	}
}

package rpc

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// rule says who may make a request. No method can be served without one.
type rule func(c caller, request any) error

// The rules for a request about one namespace.
var (
	readers    = inNamespace(structs.RightRead)
	submitters = inNamespace(structs.RightSubmit)
	admins     = inNamespace(structs.RightAdmin)
)

func inNamespace(right structs.Right) rule {
	return func(c caller, request any) error { return c.needs(right, request.(msg.Namespaced).InNamespace()) }
}

// anyReader is any token but one for metrics alone.
var anyReader = somewhere(structs.RightRead)

// listers also lets any reader ask for all namespaces. The handler leaves out what it may not read.
func listers(c caller, request any) error {
	if request.(msg.Namespaced).InNamespace() == structs.AllNamespaces {
		return anyReader(c, request)
	}
	return readers(c, request)
}

// lockAdmins goes by the lock's own namespace, if its name is given in full.
func lockAdmins(c caller, request any) error {
	r := request.(interface{ Ref() structs.WorkflowRef }).Ref()
	if namespace, kind, _ := structs.SplitLockName(r.Name); kind.Valid() {
		return c.needs(structs.RightAdmin, namespace)
	}
	return admins(c, request)
}

// objectReaders lets any reader see the ClusterWorkflowTemplates, as any workflow may use them.
func objectReaders(c caller, request any) error {
	if request.(*msg.ObjectsRequest).Kind == spec.KindClusterWorkflowTemplate {
		return anyReader(c, request)
	}
	return listers(c, request)
}

func objectAdmins(c caller, request any) error {
	if request.(*msg.KindRequest).Kind == spec.KindClusterWorkflowTemplate {
		return operators(c, request)
	}
	return admins(c, request)
}

// somewhere is for what belongs to no namespace, and for files, whose handlers check each object's.
func somewhere(right structs.Right) rule {
	return func(c caller, _ any) error {
		for namespace := range c.rights {
			if c.rights.Allow(right, namespace) {
				return nil
			}
		}
		if c.unknown != nil {
			return c.unknown
		}
		return msg.Errorf(msg.CodeForbidden, "the token %s has %s rights in no namespace", c.token.Name, right)
	}
}

func operators(c caller, _ any) error { return c.needs(structs.RightAdmin, structs.AllNamespaces) }

// holders is for a request that asks whether its caller has a right over the whole cluster. With none it asks for its own token.
func holders(c caller, request any) error {
	if right := request.(*msg.AccessRequest).Right; right != "" {
		return c.needs(right, structs.AllNamespaces)
	}
	return anyReader(c, request)
}

// anybody leaves the decision to the handler.
func anybody(caller, any) error { return nil }

// theNode lets a node speak only for itself, which also keeps other nodes' tasks and their secrets from it.
func theNode(c caller, request any) error {
	if node := request.(msg.OfNode).NodeID(); c.User != nil || c.Node != "" && c.Node != node {
		return msg.Errorf(msg.CodeForbidden, "only the node %.80s may speak for it", node)
	}
	return nil
}

func agents(c caller, _ any) error {
	if c.User != nil {
		return errNotForYou
	}
	return nil
}

func servers(c caller, _ any) error {
	if !c.FromServer() {
		return errNotForYou
	}
	return nil
}

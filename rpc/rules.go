package rpc

import (
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// rule returns nil if the caller may make the request, and otherwise the refusal. No method can be served without one.
// The rules are named for whom they admit. Those that serve one noun only are in that noun's file.
type rule[Request any] func(caller, *Request) error

func readers[R msg.Namespaced](c caller, r R) error {
	return c.needs(structs.RightRead, r.InNamespace())
}

func submitters[R msg.Namespaced](c caller, r R) error {
	return c.needs(structs.RightSubmit, r.InNamespace())
}

func admins[R msg.Namespaced](c caller, r R) error {
	return c.needs(structs.RightAdmin, r.InNamespace())
}

// listers is readers for a list, which any reader may also ask of all namespaces. The handler leaves out what it may not read.
func listers[R msg.Namespaced](c caller, r R) error {
	if r.InNamespace() == structs.AllNamespaces {
		return anyReader(c, r)
	}
	return readers(c, r)
}

// anyReader is for what belongs to no namespace. It admits every token but one for metrics alone.
func anyReader[R any](c caller, _ R) error { return c.needsSomewhere(structs.RightRead) }

// anySubmitter is for files, whose handlers check the namespace of each object.
func anySubmitter[R any](c caller, _ R) error { return c.needsSomewhere(structs.RightSubmit) }

// anybody leaves the decision to the handler.
func anybody[R any](caller, R) error { return nil }

// operators admits the admins of the whole cluster.
func operators[R any](c caller, _ R) error { return c.needs(structs.RightAdmin, structs.AllNamespaces) }

// agents admits servers and nodes, but no user.
func agents[R any](c caller, _ R) error {
	if c.User != nil {
		return errWrongCaller
	}
	return nil
}

func servers[R any](c caller, _ R) error {
	if !c.FromServer() {
		return errWrongCaller
	}
	return nil
}

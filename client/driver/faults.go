package driver

import (
	"errors"
	"slices"
	"syscall"

	"github.com/weirflow/weir/internal/disk"
)

// NodeFault marks an error as the node's, so that a task which it keeps from starting is placed again.
// Sandbox.Start may return one only if it is certain that nothing has started.
func NodeFault(err error) error { return nodeFault{err} }

type nodeFault struct{ error }

func (f nodeFault) Unwrap() error { return f.error }

// exhausted are the errors of a machine that has run out of something, or whose disk is failing.
var exhausted = []error{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.EIO}

// IsNodeFault reports whether an error says nothing about the task, which may well run on another node.
func IsNodeFault(err error) bool {
	_, marked := errors.AsType[nodeFault](err)
	return marked || disk.IsFull(err) || slices.ContainsFunc(exhausted, func(errno error) bool { return errors.Is(err, errno) })
}

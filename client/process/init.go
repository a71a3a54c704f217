package process

import (
	"errors"
	"os"
	"syscall"
)

// Init is an idle process that keeps namespaces alive. As the first process of a PID namespace it also collects the orphans there,
// and its end kills all the others. It ends with this process, even if that is killed, since it waits on a pipe.
type Init struct {
	tree *Tree
	pipe *os.File
}

type initOptions struct {
	namespaces uintptr
	proc       string
}

// StartInit starts an Init from the calling thread, in the new namespaces that the CLONE flags name.
// If proc is not empty, the process mounts its PID namespace's /proc at that path.
func (r *Reaper) StartInit(namespaces uintptr, proc string) (*Init, error) {
	if !CanConfine {
		return nil, errors.ErrUnsupported
	}
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer read.Close()
	tree, err := r.Start(Command{Files: []uintptr{read.Fd()}, init: &initOptions{namespaces: namespaces, proc: proc}})
	if err != nil {
		return nil, errors.Join(err, write.Close())
	}
	return &Init{tree: tree, pipe: write}, nil
}

// PID is the process's number as this process sees it.
func (i *Init) PID() int { return i.tree.pid }

// Stop makes it end. It takes no lock, and may be called more than once.
func (i *Init) Stop() {
	// Closing the pipe is not enough, since any fork that has yet to exec has a copy of it.
	if !i.tree.hasExited() {
		_ = syscall.Kill(i.tree.pid, syscall.SIGKILL) // It may be gone already.
	}
	_ = i.pipe.Close()
}

// Wait returns once it has ended, and with it all of its PID namespace.
func (i *Init) Wait() {
	<-i.tree.exited
	i.tree.forget()
}

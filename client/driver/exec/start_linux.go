package exec

import (
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec/cgroup"
	"github.com/weirflow/weir/client/process"
)

// program is a running task. It adds driver.Explainer.
type program struct {
	*driver.Program
	cgroup *cgroup.Group
	code   int
}

func (p *program) Wait() int {
	p.code = p.Program.Wait()
	return p.code
}

func (p *program) Detail() string {
	if p.code != 0 && p.cgroup.OOMKilled() {
		return "OOMKilled"
	}
	return ""
}

func (s *sandbox) Start(stdio driver.Stdio) (_ driver.Process, err error) {
	if s.rights.User != nil {
		handOverPipes(stdio, s.rights.User)
	}
	s.tree, err = s.start(s.makeView, s.job, stdio)
	if err != nil {
		return nil, err
	}
	beside := func(job *driver.Job, stdio driver.Stdio) (*process.Tree, error) {
		return s.start(func() error { return s.view.join(s.job.Task.Name) }, job, stdio)
	}
	return &program{Program: driver.NewProgram(s.tree, s.job, beside), cgroup: s.cgroup}, nil
}

// start starts a job with the task's rights and limits, from a thread that enter has moved into the task's view.
func (s *sandbox) start(enter func() error, job *driver.Job, stdio driver.Stdio) (tree *process.Tree, err error) {
	door, err := s.cgroup.Open()
	if err != nil {
		return nil, err
	}
	defer door.Close()
	err = process.OnDisposableThread(func() (err error) {
		if err := enter(); err != nil {
			return err
		}
		if err := door.Enter(); err != nil {
			return err
		}
		places := driver.Places{Dir: s.dir, Home: homeDir, Script: driver.ScriptPath, Cgroup: door.Unified}
		tree, err = driver.StartProgram(s.driver.reaper, job, places, s.rights.Privileges, stdio)
		return err
	})
	return tree, err
}

package driver

// The drivers' names, for the command line and the agent's flags. Code on a node asks a driver's Kind instead.
const (
	Docker  = "docker"
	Exec    = "exec"
	RawExec = "raw_exec"
)

// RunsImages reports whether the driver of that name runs a task in its image, and not as a program of the host.
func RunsImages(name string) bool { return name != Exec && name != RawExec }

package driver

// RunsImages reports whether the driver of that name runs a task in its image, and not as a program of the host.
func RunsImages(name string) bool { return name != Exec && name != RawExec }

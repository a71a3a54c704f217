package client

import (
	"syscall"

	"github.com/hashicorp/go-hclog"
)

const (
	// filesPerTask covers a task's pipes, log and view, and one follower of that log.
	filesPerTask = 7
	// reservedFiles are for the supervisor's own use, and for launches under way.
	reservedFiles = 64
)

// fitFileLimit lowers maxTasks to what the supervisor, which inherits this process's limit, has open files for.
func fitFileLimit(maxTasks int, logger hclog.Logger) int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return maxTasks
	}
	return fitFiles(maxTasks, uint64(limit.Cur), logger) //nolint:unconvert // signed on some systems
}

func fitFiles(maxTasks int, files uint64, logger hclog.Logger) int {
	room := (max(files, reservedFiles+filesPerTask) - reservedFiles) / filesPerTask
	if room >= uint64(maxTasks) {
		return maxTasks
	}
	logger.Warn("the limit on open files lowers how many tasks run at once; raise it with ulimit -n",
		"limit", files, "tasks", room, "wanted", maxTasks)
	return int(room)
}

package process

import "golang.org/x/sys/unix"

func inspect(pid int) (info, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || int(row.Proc.P_pid) != pid {
		return info{}, false
	}
	return infoOf(row), true
}

func allProcesses() []info {
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // without it, process groups alone must do
	table := make([]info, len(rows))
	for i := range rows {
		table[i] = infoOf(&rows[i])
	}
	return table
}

func infoOf(row *unix.KinfoProc) info {
	const zombie = 5 // SZOMB
	return info{
		identity: identity{pid: int(row.Proc.P_pid), start: uint64(row.Proc.P_starttime.Nano())},
		parent:   int(row.Eproc.Ppid),
		group:    int(row.Eproc.Pgid),
		zombie:   row.Proc.P_stat == zombie,
	}
}

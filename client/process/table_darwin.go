package process

import "golang.org/x/sys/unix"

func inspect(pid int) (tableRow, bool) {
	raw, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || int(raw.Proc.P_pid) != pid {
		return tableRow{}, false
	}
	return rowOf(raw), true
}

func allProcesses() []tableRow {
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // If this fails, only process groups are killed.
	table := make([]tableRow, len(rows))
	for i := range rows {
		table[i] = rowOf(&rows[i])
	}
	return table
}

func rowOf(raw *unix.KinfoProc) tableRow {
	const zombie = 5 // SZOMB
	return tableRow{
		identity: identity{pid: int(raw.Proc.P_pid), start: uint64(raw.Proc.P_starttime.Nano())},
		parent:   int(raw.Eproc.Ppid),
		group:    int(raw.Eproc.Pgid),
		zombie:   raw.Proc.P_stat == zombie,
	}
}

package logs

import (
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// ReadEnd returns the end of the finished log in dir, for the servers to keep. It returns nil if the log is empty.
func ReadEnd(dir string) (*structs.LogTail, error) {
	offset, err := Tail(dir, limits.LogTailBytes.Max/structs.TailLineBytes)
	if err != nil {
		return nil, err
	}
	end := &structs.LogTail{Cut: offset > 0}
	for reply := (&msg.LogsReply{More: true, Next: offset}); reply.More; {
		if reply, err = Read(dir, reply.Next); err != nil {
			return nil, err
		}
		for _, line := range reply.Lines {
			end.Cut = end.Cut || line.AfterGap
			end.Lines = append(end.Lines, structs.TailLine{At: line.At, Stderr: line.Stderr, Text: line.Text, Partial: line.Partial})
		}
	}
	return end.Last(limits.LogTailBytes.Max), nil
}

package cli

import (
	"time"

	"github.com/weirflow/weir/api"
)

// logMarks remembers how far each task's output has been read, so that reading it again repeats no line.
type logMarks struct {
	streams map[logStream]*logMark
	// floor, if set, is when a tail was asked for. Older lines were either in it or unwanted.
	floor   time.Time
	rewound bool
}

type logStream struct{ step, stream string }

// logMark is the time of a stream's latest line. Lines written together share a time, so they are counted.
type logMark struct {
	at            time.Time
	count, replay int
}

func (m *logMarks) isNew(line api.LogLine) bool {
	key := logStream{line.Step, line.Stream}
	mark := m.streams[key]
	switch {
	case m.rewound && line.Time.Before(m.floor):
		return false
	case mark == nil || line.Time.After(mark.at):
		m.streams[key] = &logMark{at: line.Time, count: 1}
	case line.Time.Before(mark.at):
		// Outside a replay, this is a node's clock being set back.
		return mark.replay == 0
	case mark.replay > 0:
		mark.replay--
		return false
	default:
		mark.count++
	}
	return true
}

// rewind expects every stream from its start again.
func (m *logMarks) rewind() {
	m.rewound = true
	for _, mark := range m.streams {
		mark.replay = mark.count
	}
}

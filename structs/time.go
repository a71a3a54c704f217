package structs

import "time"

// Time is an instant in Unix nanoseconds. Zero means unset.
type Time int64

func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixNano())
}

// Std returns the instant in UTC, or the zero time.Time if it is unset.
func (t Time) Std() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(t)).UTC()
}

// Add returns t+d. It saturates, since users may write very long waits.
func (t Time) Add(d time.Duration) Time {
	if sum := t + Time(d); sum >= t || d < 0 {
		return sum
	}
	return 1<<63 - 1
}

func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Earliest returns the earlier of two instants, ignoring one that is unset.
func Earliest(a, b Time) Time {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// Jump is a step forward of the leader's clock, less what has since been undone. It came after the plan whose time was From.
type Jump struct {
	From Time
	By   time.Duration
}

func (*Jump) Table() Table  { return TableJumps }
func (j *Jump) Key() string { return string(newKey().number(uint64(j.From))) }

// Timer is work that is due at an instant. The field that is set says which: visit a Step, or end a Node's drain.
// Format 1 also had timers with only Workflow or Request set, which migrate to Expiry rows.
type Timer struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	At       Time
	Workflow WorkflowID
	Step     Seq
	Request  string
	Node     NodeID
	// Set is when the timer was set. It is not part of the key, and is zero in format 1.
	Set Time
}

func (*Timer) Table() Table { return TableTimers }
func (t *Timer) Key() string {
	k := newKey().number(uint64(t.At)).number(uint64(t.Workflow)).number(uint64(t.Step)).text(t.Request)
	if t.Node != "" {
		k = k.text(string(t.Node))
	}
	return string(k)
}

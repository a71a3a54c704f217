//go:build !linux

package process

// tether does nothing outside Linux, where a dead reaper's trees live until KillAbandoned.
type tether struct{}

func newTether(int) (tether, error) { return tether{}, nil }

func (tether) release() {}

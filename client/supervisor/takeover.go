package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/client/process"
)

// lockPatience is how long to wait for the last supervisor to finish exiting.
const lockPatience = 15 * time.Second

// takeLock waits until no supervisor uses the folder, and keeps others out.
func takeLock(dir folder) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(dir.lock())
	_, err := lock.TryLockContext(ctx, 5*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another supervisor holds %s but does not answer", dir.lock())
	}
	return lock, err
}

// killAbandoned kills the tasks that the last supervisor left unfinished. The agent does this before it starts the next,
// which from a new user namespace could not read the markers of processes in the old one.
func killAbandoned(dir folder) error {
	lock, err := takeLock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	l, err := readLedger(dir.journal())
	if err != nil {
		return err
	}
	var markers, handles []string
	for _, r := range l.unfinished() {
		for _, trail := range r.trails() {
			markers, handles = append(markers, trail.Marker), append(handles, trail.Handle)
		}
	}
	if len(markers) > 0 {
		process.KillAbandoned(markers, handles)
	}
	return nil
}

// endAbandoned records the ends of the tasks that killAbandoned has killed.
func (s *supervisor) endAbandoned() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.ledger.unfinished() {
		logs.MarkEnded(s.dir.log(r.Report.ID))
		s.endIdle(r.Report, errSupervisorDied)
	}
}

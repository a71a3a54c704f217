package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/pause"
)

const (
	// outageLimit is how long a follower waits for an agent to come back.
	outageLimit    = 5 * time.Minute
	reconnectPause = 200 * time.Millisecond
	backInContact  = "the agent answers again"
)

var lostContact = fmt.Sprintf("lost contact with the agent; trying again for %.0f minutes", outageLimit.Minutes())

var headerOnly = api.WorkflowOptions{OmitNodes: true, OmitSpec: true}

// follower keeps up with one workflow, through restarts of the agent and into the archive. It is for one goroutine.
type follower struct {
	client    *api.Client
	name, uid string
	// archived is where the workflow was last seen.
	archived bool
	// tell, if set, hears when contact is lost and when it is back.
	tell   func(news string)
	lostAt time.Time
}

func (a *app) follower(w *api.Workflow) *follower {
	return &follower{client: a.clientOf(w), name: w.Metadata.Name, uid: w.Metadata.UID, archived: w.Status.Archived}
}

// key is what the workflow goes by where it was last seen.
func (f *follower) key() string {
	if f.archived {
		return f.uid
	}
	return f.name
}

// read returns the workflow from wherever it now is. Its name may have passed to another, so the UID decides.
func (f *follower) read(ctx context.Context, options api.WorkflowOptions) (*api.Workflow, api.Meta, error) {
	// The third look is for a workflow that moved back between the first two.
	for range 3 {
		options.Archived = f.archived
		w, meta, err := f.client.Workflow(ctx, f.key(), options)
		if gone := api.CodeOf(err) == api.CodeNotFound || err == nil && w.Metadata.UID != f.uid; !gone {
			return w, meta, err
		}
		f.archived, options.Query = !f.archived, api.Query{}
	}
	return nil, api.Meta{}, fmt.Errorf("workflow %s was deleted", f.name)
}

// outline reads the workflow's steps. They carry no UID, so they count only if the workflow has not moved meanwhile.
func (f *follower) outline(ctx context.Context, fold int) ([]api.Step, error) {
	for {
		archived := f.archived
		steps, _, err := f.client.Outline(ctx, f.key(), api.OutlineOptions{Fold: fold, Archived: archived})
		if err != nil && api.CodeOf(err) != api.CodeNotFound {
			return nil, err
		}
		if _, _, err := f.read(ctx, headerOnly); err != nil {
			return nil, err
		}
		if f.archived == archived {
			return steps, err
		}
	}
}

// snapshot is a workflow's header and outline, the outline being no older.
type snapshot struct {
	workflow *api.Workflow
	steps    []api.Step
}

// changes calls seen with each new state until the workflow has finished, and returns the last. It reads steps
// only if fold is positive. Changes within pace of each other come as one.
func (f *follower) changes(ctx context.Context, fold int, pace time.Duration, seen func(snapshot)) (snapshot, error) {
	var cost time.Duration
	read := func(ctx context.Context, q api.Query) (state snapshot, meta api.Meta, err error) {
		options := headerOnly
		options.Query = q
		state.workflow, meta, err = f.read(ctx, options)
		if began := time.Now(); err == nil && fold > 0 {
			state.steps, err = f.outline(ctx, fold)
			if err != nil {
				return state, api.Meta{}, err
			}
			cost = time.Since(began)
		}
		return state, meta, err
	}
	for update, err := range api.Watch(ctx, read, patiently(f.tell)) {
		if err != nil || !update.Value.workflow.Status.FinishedAt.IsZero() {
			return update.Value, err
		}
		began := time.Now()
		seen(update.Value)
		// A large outline is read less often, so that watching a workflow never slows it much.
		_ = pause.For(ctx, max(pace, 4*(cost+time.Since(began)))) // The watch reports the context's end.
	}
	return snapshot{}, ctx.Err()
}

// patiently has a watch wait for an agent that has gone away. tell, if set, hears of that.
func patiently(tell func(news string)) api.WatchOptions {
	options := api.WatchOptions{GiveUpAfter: outageLimit}
	if tell != nil {
		options.OnOutage, options.OnRecovery = func(error) { tell(lostContact) }, func() { tell(backInContact) }
	}
	return options
}

// logs calls seen with each line. After an outage it reads the logs again, and passes over what it has seen.
func (f *follower) logs(ctx context.Context, options api.LogOptions, seen func(api.LogLine)) error {
	marks := logMarks{streams: map[logStream]*logMark{}}
	if options.Tail != nil {
		marks.floor = time.Now()
	}
	for {
		var err error
		var line api.LogLine
		for line, err = range f.client.Logs(ctx, f.name, options) {
			if err == nil && (line.Stream == api.StreamNotice || marks.isNew(line)) {
				seen(line)
			}
		}
		if err == nil || !options.Follow {
			return err
		}
		// A stream may be silent for hours, so it is health that tells when an outage is over.
		for ; err != nil; err = f.client.Health(ctx) {
			if err := f.endure(ctx, err); err != nil {
				return err
			}
		}
		f.inContact()
		marks.rewind()
		options.Tail = nil
	}
}

// endure returns nil, after a pause, if err is an outage that may yet end.
func (f *follower) endure(ctx context.Context, err error) error {
	if !errors.Is(err, api.ErrUnavailable) {
		return err
	}
	if f.lostAt.IsZero() {
		f.lostAt = time.Now()
		if f.tell != nil {
			f.tell(lostContact)
		}
	}
	if time.Since(f.lostAt) > outageLimit {
		return err
	}
	return pause.For(ctx, reconnectPause)
}

func (f *follower) inContact() {
	if !f.lostAt.IsZero() && f.tell != nil {
		f.tell(backInContact)
	}
	f.lostAt = time.Time{}
}

// newsOf says what is missing of a log at this line, if anything is.
func newsOf(line api.LogLine) string {
	switch {
	case line.Stream == api.StreamNotice:
		return line.Step + ": " + line.Text
	case line.AfterGap:
		return fmt.Sprintf("earlier lines of %s were dropped: its log outgrew what a node keeps", line.Step)
	}
	return ""
}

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

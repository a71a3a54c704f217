package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/internal/pause"
)

const (
	// outageTimeout is how long a follower waits for an agent to come back.
	outageTimeout  = 5 * time.Minute
	reconnectPause = 200 * time.Millisecond
	backInContact  = "the agent answers again"
)

var lostContact = fmt.Sprintf("lost contact with the agent; trying again for %.0f minutes", outageTimeout.Minutes())

// HeaderOnly asks for a workflow without its spec and its steps.
var HeaderOnly = api.WorkflowOptions{OmitNodes: true, OmitSpec: true}

// Follower reads one workflow, through restarts of the agent and after a move to the archive. It is not safe for concurrent use.
type Follower struct {
	client    *api.Client
	name, uid string
	// archived is set if the workflow was last seen in the archive.
	archived bool
	// Notify gets a message when contact with the agent is lost, and when it is back. By default it does nothing.
	Notify func(message string)
}

func NewFollower(env *command.Env, w *api.Workflow) *Follower {
	return &Follower{client: env.ClientFor(w), name: w.Metadata.Name, uid: w.Metadata.UID, archived: w.Status.Archived, Notify: func(string) {}}
}

// Key returns what requests must call the workflow: its name, or in the archive its UID.
func (f *Follower) Key() string {
	if f.archived {
		return f.uid
	}
	return f.name
}

// Read returns the workflow, whether it is live or archived. Another may have taken its name since, so the UID must match.
func (f *Follower) Read(ctx context.Context, options api.WorkflowOptions) (*api.Workflow, api.Meta, error) {
	return f.ReadWith(ctx, (*api.Client).Workflow, options)
}

// ReadWith is Read with another way to fetch the workflow.
func (f *Follower) ReadWith(ctx context.Context, fetch Fetch, options api.WorkflowOptions) (*api.Workflow, api.Meta, error) {
	// The third attempt finds a workflow that moved back between the first two.
	for range 3 {
		options.Archived = f.archived
		w, meta, err := fetch(f.client, ctx, f.Key(), options)
		if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Evicted && f.archived {
			// Only a request by UID counts, since one by name may tell of an older workflow.
			return nil, meta, errors.New(refusal.Message)
		}
		if gone := api.CodeOf(err) == api.CodeNotFound || err == nil && w.Metadata.UID != f.uid; !gone {
			return w, meta, err
		}
		f.archived = !f.archived
		options.Query = api.Query{}
	}
	return nil, api.Meta{}, fmt.Errorf("workflow %s was deleted", f.name)
}

// Outline reads the workflow's steps, with at most fold children of each.
func (f *Follower) Outline(ctx context.Context, fold int) ([]api.Step, error) {
	return readPart(ctx, f, func() ([]api.Step, api.Meta, error) {
		return f.client.Outline(ctx, f.Key(), api.OutlineOptions{Fold: fold, Archived: f.archived})
	})
}

// Why reads what the workflow waits for, or how it ended.
func (f *Follower) Why(ctx context.Context) (*api.Why, error) {
	return readPart(ctx, f, func() (*api.Why, api.Meta, error) {
		if f.archived {
			return f.client.WhyArchived(ctx, f.Key(), api.Query{})
		}
		return f.client.Why(ctx, f.Key(), api.Query{})
	})
}

// readPart reads a part of the workflow. That carries no UID, so it checks afterwards that the workflow has not moved meanwhile.
func readPart[Part any](ctx context.Context, f *Follower, read func() (Part, api.Meta, error)) (none Part, _ error) {
	for {
		archived := f.archived
		part, _, err := read()
		if err != nil && api.CodeOf(err) != api.CodeNotFound {
			return none, err
		}
		if _, _, err := f.Read(ctx, HeaderOnly); err != nil {
			return none, err
		}
		if f.archived == archived {
			return part, err
		}
	}
}

// snapshot is a workflow's header, and an outline of its steps that is at least as new.
type snapshot struct {
	workflow *api.Workflow
	steps    []api.Step
}

// changes calls seen with each new state until the workflow has finished, and returns the last.
// It reads steps only if fold is positive. Changes within interval of each other come as one.
func (f *Follower) changes(ctx context.Context, fold int, interval time.Duration, seen func(snapshot)) (snapshot, error) {
	var cost time.Duration // how long the last outline took to read
	read := func(ctx context.Context, q api.Query) (state snapshot, meta api.Meta, err error) {
		options := HeaderOnly
		options.Query = q
		state.workflow, meta, err = f.Read(ctx, options)
		if err != nil || fold == 0 {
			return state, meta, err
		}
		began := time.Now()
		if state.steps, err = f.Outline(ctx, fold); err != nil {
			return state, api.Meta{}, err
		}
		cost = time.Since(began)
		return state, meta, nil
	}
	for update, err := range api.Watch(ctx, read, ThroughOutages(f.Notify)) {
		if err != nil || !update.Value.workflow.Status.FinishedAt.IsZero() {
			return update.Value, err
		}
		began := time.Now()
		seen(update.Value)
		// A large outline is read less often, so that watching a workflow never slows it much.
		_ = pause.For(ctx, max(interval, 4*(cost+time.Since(began)))) // The watch reports the context's end.
	}
	return snapshot{}, ctx.Err()
}

// Wait returns the workflow's header once it has finished.
func (f *Follower) Wait(ctx context.Context) (*api.Workflow, error) {
	last, err := f.changes(ctx, 0, headerInterval, func(snapshot) {})
	return last.workflow, err
}

// ThroughOutages returns options that make a watch wait for an agent that has gone away. notify gets messages about that.
func ThroughOutages(notify func(message string)) api.WatchOptions {
	return api.WatchOptions{GiveUpAfter: outageTimeout, OnOutage: func(error) { notify(lostContact) }, OnRecovery: func() { notify(backInContact) }}
}

// Logs calls seen with each line. After an outage it reads the logs again, and skips the lines that it has seen.
func (f *Follower) Logs(ctx context.Context, options api.LogOptions, seen func(api.LogLine)) error {
	positions := logPositions{streams: map[logStream]*logPosition{}}
	if options.Tail != nil {
		positions.floor = time.Now()
	}
	for {
		err := f.readLogs(ctx, options, &positions, seen)
		if err == nil || !options.Follow {
			return err
		}
		if err := f.waitOutOutage(ctx, err); err != nil {
			return err
		}
		positions.rewind()
		options.Tail = nil
	}
}

// readLogs reads the logs once, and calls seen with each line that is new.
func (f *Follower) readLogs(ctx context.Context, options api.LogOptions, positions *logPositions, seen func(api.LogLine)) error {
	options.Archived = f.archived
	for line, err := range f.client.Logs(ctx, f.Key(), options) {
		if err != nil {
			return err
		}
		if isNew := positions.advance(line); isNew {
			seen(line)
		}
	}
	return nil
}

// waitOutOutage returns nil once the agent answers again. It fails if err is not an outage, or if the outage lasts too long.
// A log may be silent for hours, so another read has to tell when the outage is over.
func (f *Follower) waitOutOutage(ctx context.Context, err error) error {
	if !errors.Is(err, api.ErrUnavailable) {
		return err
	}
	lostAt := time.Now()
	f.Notify(lostContact)
	for errors.Is(err, api.ErrUnavailable) && time.Since(lostAt) <= outageTimeout {
		if err := pause.For(ctx, reconnectPause); err != nil {
			return err
		}
		// Reading the workflow also finds it if it has moved to the archive meanwhile.
		_, _, err = f.Read(ctx, HeaderOnly)
	}
	if err == nil {
		f.Notify(backInContact)
	}
	return err
}

// GapMessage returns a message if a part of the log is missing at this line, or else "".
func GapMessage(line api.LogLine) string {
	switch {
	case line.Stream == api.StreamNotice:
		return line.Step + ": " + line.Text
	case line.AfterGap:
		return fmt.Sprintf("earlier lines of %s were dropped: its log outgrew what a node keeps", line.Step)
	}
	return ""
}

// logPositions remembers how far each task's output has been read, so that reading it again repeats no line.
type logPositions struct {
	streams map[logStream]*logPosition
	// floor, if set, is when a tail was asked for. After a rewind, older lines have either been shown or are not wanted.
	floor   time.Time
	rewound bool
}

type logStream struct{ step, stream string }

// logPosition is the time of the latest line of a stream. Lines that are written together share a time, so count says how many had it.
// After a rewind, replay says how many of those are yet to come again.
type logPosition struct {
	at            time.Time
	count, replay int
}

// advance moves past a line, and reports whether it has not been seen before. A notice and an unfinished line always count as new.
func (p *logPositions) advance(line api.LogLine) bool {
	key := logStream{line.Step, line.Stream}
	last := p.streams[key]
	switch {
	case line.Stream == api.StreamNotice, line.Unfinished:
		return true
	case p.rewound && line.Time.Before(p.floor):
		return false
	case last == nil || line.Time.After(last.at):
		p.streams[key] = &logPosition{at: line.Time, count: 1}
	case line.Time.Before(last.at):
		// Outside a replay, an older time means that the node's clock was set back.
		return last.replay == 0
	case last.replay > 0:
		last.replay--
		return false
	default:
		last.count++
	}
	return true
}

// rewind expects every stream from its start again.
func (p *logPositions) rewind() {
	p.rewound = true
	for _, last := range p.streams {
		last.replay = last.count
	}
}

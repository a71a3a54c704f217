package ledger

import (
	"fmt"
	"slices"

	"github.com/weirflow/weir/api"
)

// Answer is what a submitter was told.
type Answer int

// The answers.
const (
	Unknown Answer = iota
	Acknowledged
	// Refused promises that nothing was done.
	Refused
)

// Submission is one request to run a workflow.
type Submission struct {
	// ID is the beginning of its workflow's name.
	ID     string
	Answer Answer
	// Stages are the steps that it runs. None may start before those of the stage before have done their work.
	Stages [][]string
	// Workflows are those that the servers have for it.
	Workflows []Workflow
}

// Workflow is what the servers say of one.
type Workflow struct {
	Name     string
	Phase    api.Phase
	Attempts []Attempt
}

// Attempt is what the servers say of one allocation.
type Attempt struct {
	Token         uint64
	Node, Message string
	Phase         api.Phase
	// GivenUp is set if they ended it without word from its node.
	GivenUp bool
}

// Facts are all that is audited, once the workflows have had time to finish. Each task succeeds unless it is harmed, and is then retried.
type Facts struct {
	Runs        []*Run
	Submissions []Submission
	// Rewound is the highest token from before a restore, after which the servers may know nothing of a run and repeat its work.
	Rewound uint64
}

type audit struct {
	Facts
	attempts map[uint64]Attempt
	byToken  map[uint64]*Run
	byTask   map[Task][]*Run
	breaches []string
}

// Audit returns the promises that were broken.
func Audit(facts Facts) (breaches []string) {
	a := &audit{Facts: facts, attempts: map[uint64]Attempt{}, byToken: map[uint64]*Run{}, byTask: map[Task][]*Run{}}
	for _, run := range a.Runs {
		if earlier := a.byToken[run.Token]; earlier != nil {
			a.breach("an allocation started twice: %s and %s", earlier, run)
		}
		a.byToken[run.Token], a.byTask[run.Task] = run, append(a.byTask[run.Task], run)
	}
	for _, s := range a.Submissions {
		a.checkSubmission(s)
	}
	for _, run := range a.Runs {
		if attempt, known := a.attempts[run.Token]; run.Token > a.Rewound && (!known || attempt.Node != run.Node) {
			a.breach("the servers did not place %s", run)
		}
	}
	a.checkLimits()
	return a.breaches
}

func (a *audit) breach(format string, args ...any) {
	a.breaches = append(a.breaches, fmt.Sprintf(format, args...))
}

func (a *audit) checkSubmission(s Submission) {
	switch n := len(s.Workflows); {
	case n == 0 && s.Answer == Acknowledged:
		a.breach("the acknowledged workflow %s is lost", s.ID)
	case n > 0 && s.Answer == Refused:
		a.breach("the refused workflow %s exists", s.ID)
	case n > 1:
		a.breach("the one submission %s made %d workflows", s.ID, n)
	}
	for _, w := range s.Workflows {
		for _, attempt := range w.Attempts {
			a.checkAttempt(w, attempt)
		}
		if w.Phase != api.Succeeded {
			a.breach("%s is %s", w.Name, w.Phase)
		} else {
			a.checkStages(w, s.Stages)
		}
	}
}

func (a *audit) checkAttempt(w Workflow, attempt Attempt) {
	if _, taken := a.attempts[attempt.Token]; taken {
		a.breach("the servers gave out the token %d twice", attempt.Token)
	}
	a.attempts[attempt.Token] = attempt
	switch run := a.byToken[attempt.Token]; {
	case attempt.Phase == api.Succeeded && (run == nil || !run.Ended || run.Workflow != w.Name):
		a.breach("%d of %s counts as a success, and never did its work", attempt.Token, w.Name)
	case attempt.Phase != api.Succeeded && attempt.Phase != api.Errored:
		a.breach("%d of %s is %s: %s", attempt.Token, w.Name, attempt.Phase, attempt.Message)
	}
}

func (a *audit) checkStages(w Workflow, stages [][]string) {
	opened := 0
	for _, steps := range stages {
		closed := opened
		for _, step := range steps {
			runs := a.byTask[Task{w.Name, step}]
			at := slices.IndexFunc(runs, func(r *Run) bool { return a.attempts[r.Token].Phase == api.Succeeded })
			if at < 0 {
				a.breach("%s has succeeded without its step %s", w.Name, step)
				continue
			}
			success := runs[at]
			closed = max(closed, success.Last)
			for _, run := range runs {
				switch {
				case run.Token <= a.Rewound:
				case run.First < opened:
					a.breach("%s started before the step that it follows had ended", run)
				case run != success && (run.Token > success.Token || a.attempts[run.Token].Phase == api.Succeeded):
					a.breach("a step ran again after its success: %s after %s", run, success)
				}
			}
		}
		opened = closed
	}
}

// checkLimits looks, at each start, at the runs that have a line yet to come.
func (a *audit) checkLimits() {
	holders, fence := map[Claim][]*Run{}, map[Claim]*Run{}
	for _, run := range a.Runs {
		for _, claim := range run.Claims {
			if claim.Scope == Granted && a.attempts[run.Token].GivenUp {
				continue
			}
			holders[claim] = append(slices.DeleteFunc(holders[claim], func(r *Run) bool { return r.Last < run.First }), run)
			if len(holders[claim]) > claim.Limit {
				a.breach("the limit %s is exceeded by %s", claim, holders[claim])
			}
			if last := fence[claim]; claim.Scope == Leased && claim.Limit == 1 && last != nil && last.Token > run.Token {
				a.breach("the fencing token of %s fell from %s to %s", claim, last, run)
			}
			fence[claim] = run
		}
	}
}

package ledger

import (
	"fmt"
	"slices"

	"github.com/weirflow/weir/api"
)

// Answer is what a submitter was told.
type Answer int

// A submission was acknowledged or refused, or its outcome is unknown.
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
	// Stages lists its steps in groups. No step may start before those of the previous group have done their work.
	Stages [][]string
	// Fails is set if each of its tasks does its work and then fails.
	Fails bool
	// Workflows are the workflows that the servers have for it. There should be at most one.
	Workflows []Workflow
}

// outcome is the phase of its workflow, and of each attempt that no fault has hit.
func (s Submission) outcome() api.Phase {
	if s.Fails {
		return api.Failed
	}
	return api.Succeeded
}

// Workflow is what the servers report of a workflow.
type Workflow struct {
	Name     string
	Phase    api.Phase
	Attempts []Attempt
}

// Attempt is what the servers report of an allocation.
type Attempt struct {
	Token         uint64
	Node, Message string
	Phase         api.Phase
	// GivenUp is set if the servers ended it without a report from its node.
	GivenUp bool
}

// Facts is the input of an audit, collected after the workflows have had time to finish. The audit
// assumes that a task has its submission's outcome unless a fault hits it, and that it is then retried.
type Facts struct {
	Runs        []*Run
	Submissions []Submission
	// RestoredAfter is the highest token from before a backup was restored, or zero. The servers
	// may have forgotten the runs up to it, and may repeat their work.
	RestoredAfter uint64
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
		a.byToken[run.Token] = run
		a.byTask[run.Task] = append(a.byTask[run.Task], run)
	}
	for _, s := range a.Submissions {
		a.checkSubmission(s)
	}
	for _, run := range a.Runs {
		if attempt, known := a.attempts[run.Token]; run.Token > a.RestoredAfter && (!known || attempt.Node != run.Node) {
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
			a.checkAttempt(w, attempt, s.outcome())
		}
		if w.Phase != s.outcome() {
			a.breach("%s is %s", w.Name, w.Phase)
		} else {
			a.checkStages(w, s.Stages)
		}
	}
}

func (a *audit) checkAttempt(w Workflow, attempt Attempt, outcome api.Phase) {
	if _, taken := a.attempts[attempt.Token]; taken {
		a.breach("the servers gave out the token %d twice", attempt.Token)
	}
	a.attempts[attempt.Token] = attempt
	switch run := a.byToken[attempt.Token]; {
	case attempt.Phase == outcome && (run == nil || !run.Ended || run.Workflow != w.Name):
		a.breach("%d of %s has %s, and never did its work", attempt.Token, w.Name, outcome)
	case attempt.Phase != outcome && attempt.Phase != api.Errored:
		a.breach("%d of %s is %s: %s", attempt.Token, w.Name, attempt.Phase, attempt.Message)
	}
}

// checkStages requires that each step ended as its workflow did exactly once, and started after the previous stage had ended.
func (a *audit) checkStages(w Workflow, stages [][]string) {
	stageStart := 0 // This is a line number of the ledger.
	for _, steps := range stages {
		stageEnd := stageStart
		for _, step := range steps {
			runs := a.byTask[Task{w.Name, step}]
			at := slices.IndexFunc(runs, func(r *Run) bool { return a.attempts[r.Token].Phase == w.Phase })
			if at < 0 {
				a.breach("%s has %s without its step %s", w.Name, w.Phase, step)
				continue
			}
			success := runs[at]
			stageEnd = max(stageEnd, success.Last)
			for _, run := range runs {
				if run.Token <= a.RestoredAfter {
					continue
				}
				switch {
				case run.First < stageStart:
					a.breach("%s started before the step that it follows had ended", run)
				case run != success && (run.Token > success.Token || a.attempts[run.Token].Phase == w.Phase):
					a.breach("a step ran again after its success: %s after %s", run, success)
				}
			}
		}
		stageStart = stageEnd
	}
}

// checkLimits requires that no limit is exceeded, and that the fencing tokens of a leased mutex rise. When
// a run starts, the other holders are the runs that still have a line to come.
func (a *audit) checkLimits() {
	holders, lastHolder := map[Claim][]*Run{}, map[Claim]*Run{}
	for _, run := range a.Runs {
		for _, claim := range run.Claims {
			if claim.Scope == Granted && a.attempts[run.Token].GivenUp {
				continue
			}
			holders[claim] = append(slices.DeleteFunc(holders[claim], func(r *Run) bool { return r.Last < run.First }), run)
			if len(holders[claim]) > claim.Limit {
				a.breach("the limit %s is exceeded by %s", claim, holders[claim])
			}
			if last := lastHolder[claim]; claim.Scope == Leased && claim.Limit == 1 && last != nil && last.Token > run.Token {
				a.breach("the fencing token of %s fell from %s to %s", claim, last, run)
			}
			lastHolder[claim] = run
		}
	}
}

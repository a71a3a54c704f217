// Package ledger checks what tasks really did against what the servers report. Tasks append to a file, the ledger,
// which Parse reads and Audit checks.
//
// Each line is one append, so the file's order is the order of events, and no clock is needed:
//
//	start TOKEN NODE WORKFLOW STEP CLAIM...
//	tick TOKEN    the task still runs
//	term TOKEN    it has got SIGTERM
//	end TOKEN     it has done its work
//
// TOKEN is the fencing token. A claim such as node:client-1=3 says that at most 3 tasks that make it may run at once.
package ledger

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Scope says for how long a task counts against the limit of a claim.
type Scope string

const (
	// OnNode is a limit that one node enforces by itself, so it holds through every fault.
	OnNode Scope = "node"
	// Granted is a semaphore or a parallelism. A task stops counting once the servers have given it up.
	Granted Scope = "grant"
	// Leased is a lock whose holders have leases, and so count for as long as they run.
	Leased Scope = "lease"
)

// Claim is a task's use of one unit of something that is limited.
type Claim struct {
	Scope Scope
	Name  string
	Limit int
}

func (c Claim) String() string { return fmt.Sprintf("%s:%s=%d", c.Scope, c.Name, c.Limit) }

// Task names a step of a workflow, across its attempts.
type Task struct{ Workflow, Step string }

// Run is one start of a task.
type Run struct {
	Token uint64
	Node  string
	Task
	Claims []Claim
	// First and Last are the numbers of its first and last lines. It ran at least from the one to the other.
	First, Last             int
	Ticked, Signaled, Ended bool
}

func (r *Run) String() string {
	return fmt.Sprintf("%d (%s of %s on %s, lines %d to %d)", r.Token, r.Step, r.Workflow, r.Node, r.First, r.Last)
}

// Parse returns a ledger's runs in the order of their starts.
func Parse(lines []string) (runs []*Run, err error) {
	latest := map[uint64]*Run{}
	for i, line := range lines {
		run, err := parseLine(strings.Fields(line), latest)
		if err != nil {
			return nil, fmt.Errorf("line %d of the ledger, %q: %w", i+1, line, err)
		}
		run.Last = i + 1
		if run.First == 0 {
			run.First = i + 1
			runs = append(runs, run)
			latest[run.Token] = run
		}
	}
	return runs, nil
}

// parseLine returns the run that a line is about, which is a new one for a start. latest has the newest run of each token.
func parseLine(fields []string, latest map[uint64]*Run) (*Run, error) {
	if len(fields) < 2 {
		return nil, errShort
	}
	token, err := strconv.ParseUint(fields[1], 10, 64)
	if err != nil {
		return nil, err
	}
	switch verb, run := fields[0], latest[token]; {
	case verb == "start":
		return parseStart(token, fields[2:])
	case run == nil:
		return nil, fmt.Errorf("%d has not started", token)
	case verb == "tick":
		run.Ticked = true
	case verb == "term":
		run.Signaled = true
	case verb == "end":
		run.Ended = true
	default:
		return nil, fmt.Errorf("%q is no verb", verb)
	}
	return latest[token], nil
}

var errShort = errors.New("it is cut short")

func parseStart(token uint64, fields []string) (*Run, error) {
	if len(fields) < 3 {
		return nil, errShort
	}
	run := &Run{Token: token, Node: fields[0], Task: Task{fields[1], fields[2]}}
	for _, field := range fields[3:] {
		scope, rest, _ := strings.Cut(field, ":")
		name, number, _ := strings.Cut(rest, "=")
		limit, err := strconv.Atoi(number)
		if err != nil {
			return nil, err
		}
		run.Claims = append(run.Claims, Claim{Scope(scope), name, limit})
	}
	return run, nil
}

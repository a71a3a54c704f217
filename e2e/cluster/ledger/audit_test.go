package ledger

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
)

// validLedger has a workflow of the steps a and b, and then c. The first attempt at a is on a node that gets lost, and keeps running.
const validLedger = `start 1 n1 w-x a grant:pool=1 node:n1=1
tick 1
start 2 n2 w-x a grant:pool=1 node:n2=1
term 1
end 2
start 3 n2 w-x b grant:pool=1 node:n2=1 lease:mutex=1
end 1
end 3
start 4 n1 w-x c node:n1=1 lease:mutex=1
end 4`

func validSubmission() Submission {
	return Submission{ID: "w-", Answer: Acknowledged, Stages: [][]string{{"a", "b"}, {"c"}}, Workflows: []Workflow{{
		Name: "w-x", Phase: api.Succeeded, Attempts: []Attempt{
			{Token: 1, Node: "n1", Phase: api.Errored, GivenUp: true},
			{Token: 2, Node: "n2", Phase: api.Succeeded},
			{Token: 3, Node: "n2", Phase: api.Succeeded},
			{Token: 4, Node: "n1", Phase: api.Succeeded},
		},
	}}}
}

func auditOf(t *testing.T, text string, s Submission, restoredAfter uint64) []string {
	t.Helper()
	runs, err := Parse(strings.Split(text, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	return Audit(Facts{Runs: runs, Submissions: []Submission{s}, RestoredAfter: restoredAfter})
}

func assertBreach(t *testing.T, breaches []string, want string) {
	t.Helper()
	if !slices.ContainsFunc(breaches, func(breach string) bool { return strings.Contains(breach, want) }) {
		t.Errorf("no breach says %q: %q", want, breaches)
	}
}

func TestAValidLedgerPasses(t *testing.T) {
	if breaches := auditOf(t, validLedger, validSubmission(), 0); len(breaches) > 0 {
		t.Error(breaches)
	}
	for _, answer := range []Answer{Unknown, Refused} {
		if breaches := Audit(Facts{Submissions: []Submission{{Answer: answer}}}); len(breaches) > 0 {
			t.Error(breaches)
		}
	}
}

func TestEachBreachInALedgerIsFound(t *testing.T) {
	for want, edit := range map[string][]string{
		"started twice":               {"end 4", "end 4\nstart 4 n1 w-x c"},
		"did not place 9":             {"end 4", "end 4\nstart 9 n1 other a"},
		"did not place 4":             {"start 4 n1", "start 4 n2"},
		"never did its work":          {"\nend 4", ""},
		"without its step b":          {"w-x b", "w-x d"},
		"before the step that":        {"end 3\n", "", "end 4", "end 4\nend 3"},
		"again after its success":     {"w-x b", "w-x a"},
		"grant:pool=1 is exceeded":    {"end 2\n", "", "end 3", "end 2\nend 3"},
		"node:n1=1 is exceeded":       {"end 4", "tick 1\nend 4"},
		"lease:mutex=1 is exceeded":   {"node:n1=1\ntick", "lease:mutex=1\ntick"},
		"token of lease:mutex=1 fell": {"start 1 n1 w-x a grant:pool=1 node:n1=1\ntick 1\n", "", "term 1\n", "", "end 1\n", "", "end 4", "end 4\nstart 1 n1 w-x a lease:mutex=1"},
	} {
		assertBreach(t, auditOf(t, strings.NewReplacer(edit...).Replace(validLedger), validSubmission(), 0), want)
	}
}

func TestEachBreachInTheServersReportIsFound(t *testing.T) {
	for want, edit := range map[string]func(*Submission){
		"is lost":                  func(s *Submission) { s.Workflows = nil },
		"refused workflow":         func(s *Submission) { s.Answer = Refused },
		"made 2 workflows":         func(s *Submission) { s.Workflows = append(s.Workflows, Workflow{}) },
		"w-x is Running":           func(s *Submission) { s.Workflows[0].Phase = api.Running },
		"w-x is Succeeded":         func(s *Submission) { s.Fails = true },
		"1 of w-x is Failed":       func(s *Submission) { s.Workflows[0].Attempts[0].Phase = api.Failed },
		"the token 2 twice":        func(s *Submission) { s.Workflows[0].Attempts[0].Token = 2 },
		"grant:pool=1 is exceeded": func(s *Submission) { s.Workflows[0].Attempts[0].GivenUp = false },
	} {
		s := validSubmission()
		edit(&s)
		assertBreach(t, auditOf(t, validLedger, s, 0), want)
	}
}

func TestARestoreExcusesOnlyWhatRanBeforeIt(t *testing.T) {
	s := validSubmission()
	s.Workflows[0].Attempts[3].Token = 9
	repeated := validLedger + "\nstart 9 n1 w-x c\nend 9"
	if breaches := auditOf(t, repeated, s, 4); len(breaches) > 0 {
		t.Error(breaches)
	}
	assertBreach(t, auditOf(t, repeated, s, 3), "did not place 4")
	assertBreach(t, auditOf(t, repeated+"\nstart 4 n1 w-x c", s, 4), "started twice")
}

func TestAGarbledLedgerIsRefused(t *testing.T) {
	for _, text := range []string{"", "start x n w s", "start 1 n w", "start 1 n w s node:n", "tick 1", "start 1 n w s\nhum 1"} {
		if _, err := Parse(strings.Split(text, "\n")); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

package workload

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/ledger"
)

func TestEachFlawInALogIsFound(t *testing.T) {
	whole, ended := wholeLog("7"), &ledger.Run{Ended: true}
	failed := api.Step{Allocation: "7", Node: "n1", Phase: api.Failed}
	errored := api.Step{Allocation: "7", Node: "n1", Phase: api.Errored}
	away := []api.LogLine{{Text: "the node n1, which keeps this log, is away"}}
	for i, c := range []struct{ got, want string }{
		{attemptLog{Step: failed, lines: whole}.flawFromNode(), ""},
		{attemptLog{Step: errored}.flawFromNode(), ""},
		{attemptLog{Step: errored, lines: whole[:5], run: ended, interrupted: true}.flawFromNode(), ""},
		{attemptLog{Step: errored, lines: whole[:5], run: ended}.flawFromNode(), "cut short"},
		{attemptLog{Step: failed, lines: whole[:logLines-1], interrupted: true}.flawFromNode(), "cut short"},
		{attemptLog{Step: failed, lines: whole[:5], unsynced: true}.flawFromNode(), ""},
		{attemptLog{Step: failed, lines: whole[5:], unsynced: true}.flawFromNode(), "out of order"},
		{attemptLog{Step: failed, lines: slices.Concat(whole, whole)}.flawFromNode(), "doubled"},
		{attemptLog{Step: errored, lines: wholeLog("8")}.flawFromNode(), "another's"},
		{attemptLog{Step: errored, notices: away}.flawFromNode(), "its node is up"},

		{attemptLog{Step: failed, lines: whole[5:], notices: away}.flawWithoutNode(whole), ""},
		{attemptLog{Step: errored, notices: away}.flawWithoutNode(whole), ""},
		{attemptLog{Step: failed, lines: whole[:5], notices: away}.flawWithoutNode(whole), "not the end"},
		{attemptLog{Step: failed, lines: whole[5:], notices: away, unsynced: true}.flawWithoutNode(nil), ""},
		{attemptLog{Step: failed, notices: away, unsynced: true}.flawWithoutNode(nil), "lost its end"},
		{attemptLog{Step: failed, lines: whole[5:], unsynced: true}.flawWithoutNode(nil), "does not say"},
		{attemptLog{Step: errored, lines: whole[5:9], unsynced: true}.flawWithoutNode(nil), "does not say"},
		{attemptLog{Step: errored, unsynced: true}.flawWithoutNode(whole[:5]), "does not say"},
		{attemptLog{Step: errored, lines: whole[:5], unsynced: true}.flawWithoutNode(whole[:2]), ""},
		{attemptLog{Step: failed, notices: away}.flawWithoutNode(whole), "lost its end"},
		{attemptLog{Step: failed, lines: whole[5:]}.flawWithoutNode(whole), "does not say"},
		{attemptLog{Step: errored, notices: []api.LogLine{{Text: away[0].Text, Complete: true}}}.flawWithoutNode(whole), "does not say"},
		{attemptLog{Step: errored, notices: []api.LogLine{{Text: "the log was evicted"}}}.flawWithoutNode(whole), "does not say"},
	} {
		if (c.got == "") != (c.want == "") || !strings.Contains(c.got, c.want) {
			t.Errorf("case %d: got %q, want %q", i, c.got, c.want)
		}
	}
}

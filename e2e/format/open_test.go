package format

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

func fixture(format int, name string) string {
	return harness.Path("e2e", "format", "testdata", fmt.Sprint(format), name)
}

func formatOne(name string) string { return fixture(1, name) }

func TestThisFormatHasFixtures(t *testing.T) {
	if _, err := os.Stat(fixture(fsm.FormatVersion, serverFile)); err != nil {
		t.Errorf("%v; `go test ./e2e/format -run TestWrite -write` makes them", err)
	}
}

func TestEachFormatOpensWholeAndItsWorkflowsFinish(t *testing.T) {
	for format := 1; format <= fsm.FormatVersion; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) { openEachWay(t, format) })
	}
}

func openEachWay(t *testing.T, format int) {
	for name, open := range map[string]func(*workspace, listing) server{
		"the server's folder": func(s *workspace, _ listing) server {
			s.unpack(fixture(format, serverFile))
			return s.startServer()
		},
		"the log alone": func(s *workspace, _ listing) server {
			s.unpack(fixture(format, serverFile))
			harness.Must(s.t, os.RemoveAll(s.only("server/server/snapshots/*")))
			return s.startServer()
		},
		"the backup": func(s *workspace, listed listing) server {
			server := s.startServerWithToken()
			server.Run(0, "operator", "snapshot", "restore", fixture(format, backupFile))
			// A restore disconnects the nodes and raises the versions.
			delete(listed, "/v1/nodes")
			listed.forgetVersions()
			return server
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var listed listing
			harness.Must(t, json.NewDecoder(gunzip(t, fixture(format, listingFile))).Decode(&listed))
			s := newWorkspace(t)
			server := open(s, listed)
			if format < fsm.FormatVersion {
				listed.forgetVersions() // The migration rewrites every workflow, which raises its version.
			}
			server.expect(t, listed)
			server.Run(0, "operator", "check")
			server.Run(0, "get", "midway", "-o", "json").Prints(server.submitMidway(t).Metadata.UID)

			s.File("mended", "")
			s.unpack(fixture(format, clientFile))
			s.startClient()
			server.Run(0, "logs", "midway", "first").Prints("first has spoken")
			server.Run(0, "logs", "midway", "down").Prints("ended while the agent was down")
			if format == 1 {
				server.Run(1, "logs", "broken").Is("").Says("an earlier release of Weir removed this log when it archived the workflow")
			}
			server.Run(0, "cp", "midway", "out", "--path", "{artifactName}")
			for _, name := range []string{"held", "keyed"} {
				if data, err := os.ReadFile(s.only("out/" + name + "/*")); string(data) != name+" bytes\n" {
					t.Errorf("the artifact %s is %q, %v", name, data, err)
				}
			}

			server.Run(0, "operator", "scheduler", "resume")
			server.awaitStep(t, "midway", "down", api.Succeeded)
			server.Run(0, "resume", "midway")
			server.Run(0, "wait", "midway", "queued")
			server.Run(0, "archive", "retry", "broken", "--wait")
			// Neither "first" nor "down" has run again.
			want := []string{
				"broken again from the archive", "exit Succeeded", "last 300 hunter2 hello ended while the agent was down",
				"queued from the library", "waiter 1", "waiter 2",
			}
			if got := slices.Sorted(slices.Values(s.Lines("notes"))); !slices.Equal(got, want) {
				t.Errorf("the tasks noted\n%s", strings.Join(got, "\n"))
			}
		})
	}
}

func TestFormatOneHasEveryTable(t *testing.T) {
	s := newWorkspace(t)
	s.unpack(formatOne(serverFile))
	inLog, inBackup := map[structs.Table]bool{}, map[structs.Table]bool{}
	for _, entry := range slices.Concat(boltEntries(s), journalEntries(s)) {
		if entry.Type != raft.LogCommand {
			continue
		}
		plan, err := fsm.DecodePlan(entry.Data, nil)
		harness.Must(t, err)
		for _, row := range plan.Puts {
			inLog[row.Table()] = true
		}
		if len(plan.Bumps) > 0 {
			inLog[structs.TableVersions] = true
		}
	}
	for row := range formatOneState(t).Rows() {
		inBackup[row.Table()] = true
	}
	const lastOfFormatOne = structs.TableOccupancies
	for table := structs.TableCluster; table <= lastOfFormatOne; table++ {
		// These last only from one plan to the next.
		fleeting := table == structs.TableCursors || table == structs.TableBackupParts
		if !inLog[table] || !inBackup[table] && !fleeting {
			t.Errorf("the table %s is in the log: %t, and in the backup: %t", table, inLog[table], inBackup[table])
		}
	}
}

// Until the format has risen, an older server may be sent this one's snapshot.
func TestAStateOfFormatOneIsWrittenAsFormatOneWroteIt(t *testing.T) {
	var again bytes.Buffer
	view := formatOneState(t)
	harness.Must(t, fsm.WriteBackup(&again, view.Cluster().DataFormat(), view.Rows(), encryption.NewKeyring([]byte("a secret"))))
	unpacked, err := gzip.NewReader(&again)
	harness.Must(t, err)
	got, err := io.ReadAll(unpacked)
	harness.Must(t, err)
	if want, _ := io.ReadAll(gunzip(t, formatOne(backupFile))); !bytes.Equal(got, want) {
		t.Errorf("%d bytes were written as %d others", len(want), len(got))
	}
}

// formatOneState loads the backup of format 1.
func formatOneState(t *testing.T) *state.View {
	store := state.NewStore()
	harness.Must(t, fsm.New(store, nil).Restore(io.NopCloser(gunzip(t, formatOne(backupFile)))))
	return store.View()
}

func boltEntries(s *workspace) (entries []raft.Log) {
	db, err := raftboltdb.NewBoltStore(s.only("server/server/raft.db"))
	harness.Must(s.t, err)
	defer db.Close()
	last, err := db.LastIndex()
	harness.Must(s.t, err)
	entries = make([]raft.Log, last)
	for i := range entries {
		harness.Must(s.t, db.GetLog(uint64(i+1), &entries[i]))
	}
	return entries
}

func journalEntries(s *workspace) (entries []raft.Log) {
	records, err := journal.Read(s.only("server/server/raft.journal"))
	if len(records) < 2 {
		s.t.Fatalf("the journal has no entries: %v", err)
	}
	for _, record := range records[1:] {
		var some []raft.Log
		harness.Must(s.t, codec.NewDecoderBytes(record, &codec.MsgpackHandle{}).Decode(&some))
		entries = append(entries, some...)
	}
	return entries
}

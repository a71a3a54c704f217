package tail

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// repository is a bucket with one object, as a node reads it.
type repository struct {
	object string
	broken error
}

func (r *repository) read(_ context.Context, request *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
	rest := r.object[min(int(request.Offset), len(r.object)):]
	return &msg.ArtifactReply{Data: []byte(rest[:min(len(rest), msg.ArtifactChunkBytes)]), More: len(rest) > msg.ArtifactChunkBytes}, r.broken
}

const archiving = `
metadata: {name: archiving}
spec:
  entrypoint: main
  templates:
  - name: main
    archiveLocation: {archiveLogs: true, s3: {endpoint: store, bucket: b, key: logs}}
    container: {command: [work]}
`

// failSaving reports that a task has failed, with its log in the repository and a tail of the text.
func (s *fixture) failSaving(a *structs.Allocation, log, tail string) {
	s.repository.object = log
	sum := sha256.Sum256([]byte(log))
	now := structs.TimeOf(time.Now())
	end := &structs.TaskEnd{
		At: now, ExitCode: new(1), LogTail: &structs.LogTail{Lines: []structs.TailLine{{At: now, Text: tail}}, Cut: true},
		Artifacts: []structs.SavedArtifact{{Artifact: structs.Artifact{Name: structs.LogArtifact, Bytes: int64(len(log)), SHA256: hex.EncodeToString(sum[:])}}},
	}
	servertest.Call(s.Cluster, transport.NodeReport, msg.ReportRequest{Node: a.Node, Reports: []structs.AllocationReport{{ID: a.ID, StartedAt: now, End: end}}})
}

func (s *fixture) startArchiving() (*structs.Allocation, Request) {
	s.Submit(archiving)
	settle()
	return s.Live()[len(s.tasks)], Request{WorkflowRef: servertest.Ref("archiving")}
}

func (r *reader) expectNotice(t *testing.T, complete bool) {
	t.Helper()
	if first := r.all[0]; first.Stream != api.StreamNotice || first.Complete != complete {
		t.Errorf("it begins with %+v", first)
	}
}

func TestSourcesAreTriedInOrderAndEachFailureIsNamed(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		a, request := s.startArchiving()
		s.print(a, "a1 b2 a3")
		s.failSaving(a, "a1\nb2\na3\n", "a3")
		s.open(request).expect(t, "a1 b2 a3", true)

		s.change(func() { delete(s.lines, a.ID) })
		s.open(request).expect(t, "the node no longer has this log; what follows is its copy in the repository a1 b2 a3", true)

		s.change(func() { s.evicted = "evicted" })
		const copied = "evicted; what follows is its copy in the repository"
		r := s.open(request)
		r.expect(t, copied+" a1 b2 a3", true)
		r.expectNotice(t, true)
		for last, want := range []string{"", " a3", " a1 a3", " a1 a3"} {
			s.open(Request{WorkflowRef: request.WorkflowRef, Grep: regexp.MustCompile("a"), Last: &last}).expect(t, copied+want, true)
		}

		const onlyTheEnd = "; what follows is only its end, which the servers kept when the task failed a3"
		s.repository.object = "x1\nx2\nx3\n"
		r = s.open(request)
		r.expect(t, "evicted; its copy in the repository cannot be read: something else has been saved under its key since"+onlyTheEnd, true)
		r.expectNotice(t, false)
		if source := r.all[1].Source; source != api.SourceWorkflow {
			t.Errorf("the tail's source is %q", source)
		}
		s.repository.broken = msg.Errorf(msg.CodeNotFound, "no such key")
		s.open(request).expect(t, "evicted; its copy in the repository cannot be read: no such key"+onlyTheEnd, true)
	})
}

func TestALogWithNoCopyIsNeverShownAsEmpty(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		s.End(s.tasks[0])
		s.open(Request{Step: "each"}).expect(t, "the node no longer has this log", true)
		s.change(func() { s.evicted = "evicted" })
		r := s.open(Request{Step: "each"})
		r.expect(t, "evicted", true)
		r.expectNotice(t, false)
	})
}

func TestAFollowerGoesOnInTheRepositoryWhereTheNodeLeftOff(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		a, request := s.startArchiving()
		s.print(a, "one two")
		s.Begin(a)
		request.Follow = true
		whole := s.open(request)
		request.Last = new(1)
		fromLast := s.open(request)
		s.evicted = "evicted" // The followers are parked, so only their last reads see this.
		s.failSaving(a, "one\ntwo\nthree\n", "three")
		whole.expect(t, "one two evicted; the rest of it comes from the repository three", true)
		fromLast.expect(t, "two evicted; it comes again from the repository, from its start one two three", true)
	})
}

func TestACopyOfManyChunksComesWhole(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		a, request := s.startArchiving()
		long := strings.Repeat("é", limits.LogLineBytes)
		log := strings.Repeat("\n", 2*pageLines) + strings.Repeat("short\n"+long+"\n", 20) + "last\n"
		s.failSaving(a, log, "last")
		var got strings.Builder
		for _, line := range s.open(request).all[1:] {
			got.WriteString(line.Text)
			if !line.Partial {
				got.WriteByte('\n')
			}
		}
		if got.String() != log {
			t.Errorf("got %d bytes of %d", got.Len(), len(log))
		}
	})
}

func TestGrepMatchesALongLineWhole(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		s.change(func() {
			s.lines[s.tasks[0].ID] = []msg.LogLine{
				{Text: "error", AfterGap: true}, {Text: "an er", Partial: true}, {Text: "aside", Stderr: true}, {Text: "r", Partial: true}, {Text: "or"},
				{Text: "fi", Partial: true}, {Text: "ne"},
			}
		})
		s.Begin(s.tasks[0])
		grep := func(pattern string, last *int) *reader {
			return s.open(Request{Grep: regexp.MustCompile(pattern), Last: last})
		}
		grep("error", nil).expect(t, "error an er r or", true)
		grep("error", new(1)).expect(t, "an er r or", true)
		grep("^r|^ne", nil).expect(t, "earlier lines were dropped: the log outgrew what a node keeps", true)
		if r := grep("fine", nil); !r.all[0].AfterGap || r.text() != "fi ne" {
			t.Errorf("got %+v", r.all)
		}
	})
}

func TestAVeryLongLineIsMatchedInBoundedPieces(t *testing.T) {
	for parts, want := range map[int]int{maxParts: maxParts, maxParts + 1: 0} {
		lines := make([]msg.LogLine, parts)
		for i := range lines[1:] {
			lines[i].Partial = true
		}
		lines[0].Text, lines[parts-1].Text = "a", "b"
		f := filter{grep: regexp.MustCompile("ab")}
		if got := len(f.apply(lines)); got != want {
			t.Errorf("kept %d of %d parts, want %d", got, parts, want)
		}
	}
}

func TestUnfinishedLinesAreSentWhenTheyChange(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		a := s.tasks[0]
		s.Begin(a)
		show := func(text string) {
			s.change(func() { s.unfinished = []msg.LogLine{{At: structs.TimeOf(time.Now()), Text: text}} })
			settle()
		}
		all, plain := s.open(Request{Follow: true, Unfinished: true}), s.open(Request{Follow: true})
		matching := s.open(Request{Follow: true, Unfinished: true, Grep: regexp.MustCompile("^1$")})
		show("1")
		show("1")
		show("12")
		s.open(Request{Unfinished: true}).expect(t, "12…", true)
		s.change(func() { s.unfinished, s.lines[a.ID] = nil, []msg.LogLine{{Text: "123"}} })
		all.expect(t, "1… 12… 123", false)
		plain.expect(t, "123", false)
		matching.expect(t, "1… …", false)
	})
}

func TestLinesNameTheirRetriesAndRerun(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		s.Submit(`
metadata: {name: nested}
spec:
  entrypoint: main
  templates:
  - {name: main, steps: [[{name: once, template: work}], [{name: outer, template: outer}]]}
  - {name: outer, retryStrategy: {limit: 1}, steps: [[{name: inner, template: inner}]]}
  - {name: inner, retryStrategy: {limit: 1}, container: {command: [work]}}
  - {name: work, container: {command: [work]}}
`)
		end := func(end func(...*structs.Allocation)) {
			settle()
			a := s.Live()[1]
			s.print(a, "line")
			end(a)
		}
		end(s.End)
		for range 4 {
			end(s.Fail)
		}
		settle()
		servertest.Call(s.Cluster, transport.WorkflowRetry, msg.RetryRequest{ObjectRequest: servertest.Object("nested")})
		end(s.End)
		var got []string
		for _, line := range s.open(Request{WorkflowRef: servertest.Ref("nested")}).all {
			got = append(got, fmt.Sprint(line.Rerun, line.Retries))
		}
		if want := "0 [], 0 [0 0], 0 [0 1], 1 [1 0]"; strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	})
}

package tail

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// This file reads an ended task's log when its node cannot give it: from the copy that archiveLogs has put in
// the repository, or else from the tail that the servers keep of a failure.

// pageLines bounds a page of the repository's copy, whose lines may all be empty.
const pageLines = 10_000

// whyUnread says why a read has not given the log. It returns "" if it has, and for an error that should end the stream.
func (l *taskLog) whyUnread(p *page, err error) string {
	hasCopy := l.step.tail != nil || l.step.archived != nil
	switch {
	case err != nil && l.from == api.SourceRepository:
		return "the rest of its copy in the repository cannot be read: " + err.Error()
	case err != nil && l.from == "" && hasCopy && msg.CodeOf(err) == msg.CodeInternal:
		return err.Error()
	case err != nil, l.from != "":
		return ""
	case p.Evicted != "", p.Away != "":
		return cmp.Or(p.Evicted, p.Away)
	case p.Next == 0 && (hasCopy || (!p.Ended && l.step.exited)):
		// The log reads as empty, but the task has printed something, or else the node knows nothing of an end that it once reported.
		return "the node no longer has this log"
	}
	return ""
}

// fallBack moves on to the next source, which may have no lines. It returns what to tell the reader, and whether that source has all lines.
func (l *taskLog) fallBack(ctx context.Context, cause string) (notice string, complete bool) {
	l.causes += cause + "; "
	l.next = msg.LogsRequest{}
	if artifact := l.step.archived; artifact != nil && l.from == "" {
		archived, err := l.openArchived(ctx, artifact)
		if err == nil {
			l.source, l.from = archived.page, api.SourceRepository
			return l.causes + l.resumeIn(archived), true
		}
		l.causes += "its copy in the repository cannot be read: " + err.Error() + "; "
	}
	// Only the node's lines have the times that tell which of the tail's have been sent.
	var since structs.Time
	if l.from == "" {
		since = l.given.at
	}
	tail := l.step.tail
	l.source, l.from, l.filter = storedTail(tail, since), api.SourceWorkflow, l.filter.fresh()
	switch {
	case tail == nil:
		return strings.TrimSuffix(l.causes, "; "), false
	case tail.Cut:
		return l.causes + "what follows is only its end, which the servers kept when the task failed", false
	}
	return l.causes + "what follows is all of it, which the servers kept when the task failed", true
}

// resumeIn skips what the node has given already, if that can be told, and says where the copy's lines begin.
func (l *taskLog) resumeIn(archived *archivedLog) string {
	if l.given.at != 0 && !l.given.skipped && !archived.hasGap {
		l.next.Offset = l.given.bytes
		return "the rest of it comes from the repository"
	}
	l.filter = l.filter.fresh()
	if l.given.at != 0 {
		return "it comes again from the repository, from its start"
	}
	return "what follows is its copy in the repository"
}

// storedTail gives the lines of a tail, which may be nil, that were written from a time on. They all fit in the page at offset 0.
func storedTail(tail *structs.LogTail, since structs.Time) source {
	return func(_ context.Context, request msg.LogsRequest) (*msg.LogsReply, error) {
		reply := &msg.LogsReply{Next: 1, Ended: true}
		if tail == nil || request.Offset > 0 {
			return reply, nil
		}
		for _, line := range tail.Lines {
			if line.At >= since {
				reply.Lines = append(reply.Lines, msg.LogLine{At: line.At, Stderr: line.Stderr, Text: line.Text, Partial: line.Partial})
			}
		}
		return reply, nil
	}
}

// archivedLog is a log's copy in a repository, which is plain text. The servers have any connected node fetch its chunks.
type archivedLog struct {
	servers transport.Caller
	request msg.StepArtifactRequest
	// chunk is the one that was fetched last, from request.Offset.
	chunk msg.ArtifactReply
	// endedAt stands in for the times of the lines. hasGap is set if the node had dropped the first ones.
	endedAt structs.Time
	hasGap  bool
}

// openArchived reads the copy through once, to check it before any line is sent. A later workflow of the same name saves under the same key.
func (l *taskLog) openArchived(ctx context.Context, artifact *structs.Artifact) (*archivedLog, error) {
	a := &archivedLog{servers: l.servers, endedAt: l.step.finishedAt, request: msg.StepArtifactRequest{
		WorkflowRef: l.workflow.Ref(), Step: l.step.seq, Artifact: artifact.Name, SHA256: artifact.SHA256, QueryOptions: msg.QueryOptions{Stale: l.stale},
	}}
	sum := sha256.New()
	for offset, more := int64(0), true; more && offset <= artifact.Bytes; offset += int64(len(a.chunk.Data)) {
		if err := a.fetch(ctx, offset); err != nil {
			return nil, err
		}
		a.hasGap = a.hasGap || (offset == 0 && bytes.HasPrefix(a.chunk.Data, []byte(msg.GapNotice)))
		sum.Write(a.chunk.Data)
		more = a.chunk.More
	}
	if hex.EncodeToString(sum.Sum(nil)) != artifact.SHA256 {
		return nil, errors.New("something else has been saved under its key since")
	}
	return a, nil
}

func (a *archivedLog) fetch(ctx context.Context, offset int64) error {
	a.request.Offset = offset
	reply, err := transport.WorkflowArtifact.Call(ctx, a.servers, &a.request)
	if err == nil {
		a.chunk = reply.Part
	}
	return err
}

// page is a source. It fetches a chunk unless the last one has the whole line at the offset.
func (a *archivedLog) page(ctx context.Context, request msg.LogsRequest) (*msg.LogsReply, error) {
	size, start := int64(len(a.chunk.Data)), request.Offset-a.request.Offset
	if start < 0 || start > size || (a.chunk.More && size-start <= limits.LogLineBytes) {
		if err := a.fetch(ctx, request.Offset); err != nil {
			return nil, err
		}
		start = 0
	}
	text := a.chunk.Data[start:]
	lines, rest := logs.CutCopy(text, !a.chunk.More, pageLines)
	for i := range lines {
		lines[i].At = a.endedAt
	}
	more := a.chunk.More || len(rest) > 0
	return &msg.LogsReply{Lines: lines, Next: request.Offset + int64(len(text)-len(rest)), More: more, Ended: !more}, nil
}

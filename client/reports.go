package client

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// reportTimeout lets the largest report through on a slow link.
	reportTimeout = 20 * time.Second
	// A call carries at most batchReports reports, and at most batchBytes unless one report is larger.
	batchReports = limits.PlanRows
	batchBytes   = limits.PlanBytes
)

// sendReports sends the outbox to the servers, one call at a time. What comes in meanwhile goes in the next.
func (s *session) sendReports(ctx context.Context) {
	select {
	case <-s.registered:
	case <-ctx.Done():
		return
	}
	retry := s.newRetrier("cannot report to the servers")
	for ctx.Err() == nil {
		request := s.outbox.batch()
		s.addHealth(ctx, request)
		if len(request.Reports)+len(request.Cleaned) == 0 && request.Health == nil {
			select {
			case <-s.outbox.added:
			case <-s.monitor.Changed():
				s.outbox.addHealth()
			case <-ctx.Done():
			}
			continue
		}
		request.Node = s.node.ID
		_, err := callWithin(ctx, reportTimeout, transport.NodeReport, s.servers, request)
		if err != nil {
			if request.Health != nil {
				s.outbox.addHealth()
			}
			if msg.CodeOf(err) == msg.CodeTooLarge && len(request.Reports) == 1 {
				s.outbox.add(&proto.News{Reports: withoutValues(request.Reports[0], err)})
			}
			retry.backOff(ctx, err)
			continue
		}
		retry.reset()
		var ended []structs.AllocationID
		for _, report := range request.Reports {
			if report.End != nil {
				ended = append(ended, report.ID)
			}
		}
		if len(ended) > 0 {
			s.renewals.remove(ended)
			s.conn.Send(&proto.Orders{Confirmed: ended})
		}
		s.outbox.remove(request)
	}
}

// addHealth adds the node's problems to a request, if the servers may not have them.
// If the node has failed a task, it first checks its health, so that the servers do not place that task on it again.
func (s *session) addHealth(ctx context.Context, request *msg.ReportRequest) {
	if slices.ContainsFunc(request.Reports, func(r structs.AllocationReport) bool { return r.End != nil && r.End.Error != "" }) {
		s.monitor.CheckNow(ctx)
	}
	if _, changed := chans.Take(s.monitor.Changed()); changed {
		s.outbox.addHealth()
	}
	request.Health = s.outbox.takeHealth()
	if request.Health != nil {
		request.Health.Problems = s.Problems()
	}
}

// withoutValues replaces a report that the servers will never take, and that would hold up all the others.
func withoutValues(report structs.AllocationReport, refusal error) []structs.AllocationReport {
	if report.End == nil {
		return nil
	}
	report.End = &structs.TaskEnd{At: report.End.At, ExitCode: report.End.ExitCode, Error: "the task's outputs were refused: " + refusal.Error(), LogTail: report.End.LogTail}
	return []structs.AllocationReport{report}
}

// outbox holds the latest report of each allocation, in order of arrival, until the servers have it.
type outbox struct {
	added chan struct{}

	mu      sync.Mutex
	order   []structs.AllocationID
	reports map[structs.AllocationID]structs.AllocationReport
	cleaned []uint64
	// undeleted gives the cause for those of cleaned that left an artifact behind.
	undeleted map[uint64]string
	emptied   chans.Broadcast
	// health is nil unless the servers keep it. It lacks the problems, and is sent if healthDue is set.
	health    *msg.NodeHealth
	healthDue bool
}

func newOutbox() *outbox {
	return &outbox{added: make(chan struct{}, 1), reports: map[structs.AllocationID]structs.AllocationReport{}, undeleted: map[uint64]string{}}
}

func (o *outbox) add(news *proto.News) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, report := range news.Reports {
		if _, queued := o.reports[report.ID]; !queued {
			o.order = append(o.order, report.ID)
		}
		o.reports[report.ID] = report
	}
	o.cleaned = append(o.cleaned, news.Cleaned...)
	maps.Copy(o.undeleted, news.Undeleted)
	chans.Offer(o.added, struct{}{})
}

// setRegistration drops the hand-backs of the last registration, which are void now.
func (o *outbox) setRegistration(reply *msg.RegisterReply) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.health = nil
	if reply.KeepsHealth {
		o.health = &msg.NodeHealth{Registered: reply.Registered}
	}
}

// addHealth has the node's health sent, with some more allocations to hand back.
func (o *outbox) addHealth(unsent ...structs.AllocationID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.health != nil {
		o.health.Unsent, o.healthDue = append(o.health.Unsent, unsent...), true
		chans.Offer(o.added, struct{}{})
	}
}

// takeHealth returns nil unless the health is due. Its hand-backs stay in the outbox until remove is called.
func (o *outbox) takeHealth() *msg.NodeHealth {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.health == nil || !o.healthDue {
		return nil
	}
	o.healthDue = false
	return &msg.NodeHealth{Registered: o.health.Registered, Unsent: slices.Clone(o.health.Unsent)}
}

// batch returns what to send next, which stays in the outbox until remove is called.
func (o *outbox) batch() *msg.ReportRequest {
	o.mu.Lock()
	defer o.mu.Unlock()
	request := &msg.ReportRequest{Cleaned: slices.Clone(o.cleaned[:min(len(o.cleaned), batchReports)]), Undeleted: map[uint64]string{}}
	if o.health != nil {
		request.Registered = o.health.Registered
	}
	size := 0
	for _, id := range request.Cleaned {
		if cause, failed := o.undeleted[id]; failed {
			request.Undeleted[id] = cause
			size += len(cause)
		}
	}
	for _, id := range o.order[:min(len(o.order), batchReports)] {
		report := o.reports[id]
		size += textBytes(report.End)
		if size > batchBytes && len(request.Reports) > 0 {
			break
		}
		request.Reports = append(request.Reports, report)
	}
	return request
}

// textBytes estimates the size of an end from its texts, since the rest is small.
func textBytes(end *structs.TaskEnd) int {
	if end == nil {
		return 0
	}
	size := len(end.Detail) + len(end.Error) + len(end.Result) + end.LogTail.Bytes()
	for _, output := range end.Outputs {
		size += len(output.Name) + len(output.Value) + len(output.Problem)
	}
	for _, saved := range end.Artifacts {
		size += saved.Weight() + len(saved.Problem)
	}
	if end.Response != nil {
		for name, values := range end.Response.Headers {
			for _, value := range values {
				size += len(name) + len(value)
			}
		}
	}
	return size
}

// remove drops the last batch. A report that has been replaced since stays, and goes to the back.
func (o *outbox) remove(sent *msg.ReportRequest) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.order, o.cleaned = o.order[len(sent.Reports):], o.cleaned[len(sent.Cleaned):]
	if sent.Health != nil && o.health != nil && o.health.Registered == sent.Health.Registered {
		o.health.Unsent = o.health.Unsent[len(sent.Health.Unsent):]
	}
	for id := range sent.Undeleted {
		delete(o.undeleted, id)
	}
	for _, report := range sent.Reports {
		if reflect.DeepEqual(o.reports[report.ID], report) {
			delete(o.reports, report.ID)
		} else {
			o.order = append(o.order, report.ID)
		}
	}
	o.signalIfEmpty()
}

// whenEmpty returns a channel that is closed once the servers have everything.
func (o *outbox) whenEmpty() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	emptied := o.emptied.Next()
	o.signalIfEmpty()
	return emptied
}

func (o *outbox) signalIfEmpty() {
	if len(o.order)+len(o.cleaned) == 0 {
		o.emptied.Notify()
	}
}

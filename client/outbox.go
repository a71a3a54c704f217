package client

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// A call carries at most so many reports, and so many bytes unless one report is larger.
const (
	batchReports = limits.PlanRows
	batchBytes   = limits.PlanBytes
)

// outbox holds the latest report of each allocation, in order of arrival, until the servers have it.
type outbox struct {
	added chan struct{}

	mu      sync.Mutex
	order   []structs.AllocationID
	reports map[structs.AllocationID]structs.AllocationReport
	cleaned []uint64
	// undeleted has the failures among cleaned.
	undeleted map[uint64]string
	// emptied, if anyone waits for that, is closed when nothing is left.
	emptied chan struct{}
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

// next waits for something to send, which stays in the outbox. It returns nil if ctx ends first.
func (o *outbox) next(ctx context.Context) *msg.ReportRequest {
	for {
		if request := o.batch(); len(request.Reports)+len(request.Cleaned) > 0 {
			return request
		}
		select {
		case <-o.added:
		case <-ctx.Done():
			return nil
		}
	}
}

func (o *outbox) batch() *msg.ReportRequest {
	o.mu.Lock()
	defer o.mu.Unlock()
	request := &msg.ReportRequest{Cleaned: slices.Clone(o.cleaned[:min(len(o.cleaned), batchReports)]), Undeleted: map[uint64]string{}}
	size := 0
	for _, id := range request.Cleaned {
		if cause, failed := o.undeleted[id]; failed {
			request.Undeleted[id], size = cause, size+len(cause)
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

func textBytes(end *structs.TaskEnd) int {
	if end == nil {
		return 0
	}
	size := len(end.Detail) + len(end.Error) + len(end.Result)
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

// remove drops the batch that next returned last, but for reports that have been superseded since.
func (o *outbox) remove(sent *msg.ReportRequest) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.order, o.cleaned = o.order[len(sent.Reports):], o.cleaned[len(sent.Cleaned):]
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
	o.noteIfEmpty()
}

// empty returns a channel that is closed once the servers have everything.
func (o *outbox) empty() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	emptied := make(chan struct{})
	o.emptied = emptied
	o.noteIfEmpty()
	return emptied
}

func (o *outbox) noteIfEmpty() {
	if o.emptied != nil && len(o.order)+len(o.cleaned) == 0 {
		close(o.emptied)
		o.emptied = nil
	}
}

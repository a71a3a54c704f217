package history

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// BenchmarkRememberingSubmissions shows what a submission's request ID takes of the time and of the disk, and what it is counted as.
func BenchmarkRememberingSubmissions(b *testing.B) {
	const batch = 50
	folder, err := NewFolder(filepath.Join(b.TempDir(), "history"), nil, hclog.NewNullLogger())
	must(b, err)
	b.Cleanup(func() { must(b, folder.Close()) })
	var disk state.Disk
	store := state.NewStore()
	must(b, store.UseDisk(func(checkpoint string) (_ state.Disk, err error) {
		disk, err = folder.Open(checkpoint)
		return disk, err
	}))
	for b.Loop() {
		draft, now := state.NewDraft(store.View()), structs.TimeOf(time.Now())
		for range batch {
			id := rand.Text()
			sum := sha256.Sum256([]byte(id))
			write := msg.Write{RequestID: id, Digest: fmt.Sprintf("%x", sum[:16]), Event: msg.SubmitEvent{Namespace: "default"}}
			header := &structs.Workflow{
				ID: structs.WorkflowID(draft.Index()), UID: fmt.Sprintf("%x", sum[14:]), Namespace: "default", Name: "nightly-" + id[:5], Phase: structs.PhaseRunning,
				CreatedAt: now, StartedAt: now, Tasks: 1, Admitted: true, Indexed: true, LastSeq: 2, Steps: 2, Bytes: 500, Tickets: 1, Round: 1,
			}
			if draft.Repeated("default", id, write.Digest) == nil {
				draft.Remember(write, structs.Receipt{Workflow: header}, now)
			}
		}
		must(b, store.Apply(draft.Plan()))
	}
	dir, err := disk.Checkpoint()
	must(b, err)
	files, err := os.ReadDir(dir)
	must(b, err)
	var bytes int64
	for _, file := range files {
		info, err := file.Info()
		must(b, err)
		bytes += info.Size()
	}
	keys := float64(b.N * batch)
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/keys, "ns/key")
	b.ReportMetric(float64(bytes)/keys, "stored-B/key")
	b.ReportMetric(float64(store.View().Quota("default").RequestBytes)/keys, "counted-B/key")
}

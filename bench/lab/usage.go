package lab

import (
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
)

// LiveHeap forces a collection, and returns the bytes that it found in use.
func (a *Agent) LiveHeap() float64 {
	response, err := a.API.Do(a.lab.Ctx, http.MethodGet, "/debug/pprof/heap?gc=1", nil, nil)
	Check(err)
	defer response.Body.Close()
	Must(io.Copy(io.Discard, response.Body))
	return a.Metric("go_memstats_heap_alloc_bytes")
}

// DiskBytes sums the sizes of the files in the data folder.
func (a *Agent) DiskBytes() (sum float64) {
	// A snapshot may be renamed or removed meanwhile, so errors are passed over.
	_ = filepath.WalkDir(a.DataDir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				sum += float64(info.Size())
			}
		}
		return nil
	})
	return sum
}

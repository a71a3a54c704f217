package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// The engine here is a mock of Docker with containerd's image store, which gives every image a digest.
func TestContainerdsStoreIsAskedWhereAnImageCameFrom(t *testing.T) {
	const repository = "127.0.0.1:5000/team/app"
	id := digestOf([]byte("index"))
	for _, c := range []struct {
		name, api, identity string
		inRegistry, pulled  bool
	}{
		{"built", "1.53", `{"Build":[{"Ref":"x"}]}`, true, false},
		{"loaded", "1.53", `null`, true, false},
		{"tagged", "1.53", `{"Pull":[{"Repository":"127.0.0.1/other"}]}`, true, false},
		{"pulled", "1.53", `{"Pull":[{"Repository":"127.0.0.1/team/app"}]}`, false, true},
		{"built, on an older engine", "1.52", `null`, false, false},
		{"pulled, on an older engine", "1.52", `null`, true, true},
	} {
		var pulls atomic.Int32
		engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Api-Version", c.api)
			switch path := strings.TrimPrefix(r.URL.Path, "/v"+c.api); {
			case path == "/info":
				fmt.Fprint(w, `{"DriverStatus":[["driver-type","io.containerd.snapshotter.v1"]]}`)
				return
			case path == "/images/create":
				pulls.Add(1)
			case strings.HasPrefix(path, "/images/"):
				fmt.Fprintf(w, `{"Id":%q,"RepoDigests":[%q],"Identity":%s}`, id, repository+"@"+id, c.identity)
				return
			case strings.HasPrefix(path, "/distribution/") && (!c.inRegistry || path != "/distribution/"+repository+"@"+id+"/json"):
				w.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(w, "{}")
		}))
		d := must(New(driver.Setup{Engine: "tcp://" + engine.Listener.Addr().String(), Dir: t.TempDir()})).(*dockerDriver)
		must(d.ensureImage(t.Context(), must(d.engineInfo(t.Context())), &driver.Job{Task: &structs.Task{Image: repository}, ReportWait: func(string) {}}))
		engine.Close()
		if got := pulls.Load() > 0; got != c.pulled {
			t.Errorf("%s: pulled is %v", c.name, got)
		}
	}
}

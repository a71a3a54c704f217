package quiet

import (
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

func TestACompactedEntryIsNoErrorAndAnUnreadableOneIs(t *testing.T) {
	for err, shown := range map[error]bool{raft.ErrLogNotFound: false, io.ErrUnexpectedEOF: true} {
		var out strings.Builder
		raftLogger{hclog.New(&hclog.LoggerOptions{Output: &out}), t.Context()}.Error("failed to get log", "index", 1, "error", err)
		if strings.Contains(out.String(), "[ERROR]") != shown {
			t.Errorf("%v is logged as %q", err, out.String())
		}
	}
}

package artifact

import (
	"context"
	"io"
	"os"
	"testing"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("bad byte") }

type panickingStore struct{ backend.Base }

func (*panickingStore) Get(context.Context, string) (backend.Content, error) {
	return backend.Content{ReadCloser: io.NopCloser(panickingReader{})}, nil
}

func (*panickingStore) Stat(context.Context, string) (backend.Object, error) { panic("bad byte") }
func (*panickingStore) Delete(context.Context, string) error                 { panic("bad byte") }

func TestAPanicInAStoreOrAReaderIsAnError(t *testing.T) {
	const want = "panicked: bad byte"
	original := backends["raw"]
	backends["raw"] = func(base backend.Base) (backend.Backend, error) { return &panickingStore{base}, nil } //nolint:unparam // the type of backends
	defer func() { backends["raw"] = original }()
	s, dir := Open(t.TempDir()), t.TempDir()
	for _, packing := range []structs.Packing{structs.PackingNone, structs.PackingTar, structs.PackingZip} {
		_, err := s.Load(t.Context(), 1, input(raw("", packing)), rootAt(t, dir), "in")
		wantError(t, err, want)
	}
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("the loads left %v", left)
	}
	order := structs.ArtifactOrder{Artifact: raw("", structs.PackingNone)}
	wantError(t, s.Delete(t.Context(), order), want)
	_, err := s.Read(t.Context(), &msg.ArtifactRequest{ArtifactOrder: order})
	wantError(t, err, want)
	_, err = s.Save(t.Context(), heldOutput("a", structs.PackingTar), panickingReader{})
	wantError(t, err, want)
}

func TestAPanicInTheRelayFailsOnlyThatRead(t *testing.T) {
	maker, taker, saved, entry := twoNodes(t)
	startAgent(t, taker, func(ctx context.Context, r *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
		if r.Name == "bad" {
			panic("bad byte")
		}
		return maker.Read(ctx, r)
	})
	bad := saved
	bad.Name = "bad"
	wantRefusal(t, taker, input(bad), "panicked: bad byte")
	wantLoad(t, taker, input(saved), entry)
}

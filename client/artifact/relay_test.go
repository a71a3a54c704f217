package artifact

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirflow/weir/client/artifact/held"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

type readFunc = func(context.Context, *msg.ArtifactRequest) (*msg.ArtifactReply, error)

// startAgent relays for the node "taker" to servers that answer by read.
func startAgent(t *testing.T, s *Store, read readFunc) (stop func()) {
	var servers transport.Mux
	transport.NodeArtifact.Handle(&servers, read)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = s.Relay(ctx, "taker", &servers) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// noise is a text of about n bytes in which a chunk that is out of place shows.
func noise(n int) string {
	var text strings.Builder
	for text.Len() < n {
		text.WriteString(strings.Repeat(rand.Text(), 10))
	}
	return text.String()
}

// twoNodes returns a store that holds a file of several chunks, and another in a folder too deep for a socket's address.
func twoNodes(t *testing.T) (maker, taker *Store, saved structs.Artifact, entry string) {
	maker, taker = Open(t.TempDir()), Open(filepath.Join(t.TempDir(), strings.Repeat("deep", 30)))
	entry = "in=" + noise(7*msg.ArtifactChunkBytes)
	return maker, taker, must(maker.Save(t.Context(), heldOutput("a", structs.PackingNone), tarball(entry))), entry
}

func TestAnotherNodesArtifactComesWithChunksInFlight(t *testing.T) {
	maker, taker, saved, entry := twoNodes(t)
	var asked atomic.Int32
	full := make(chan struct{})
	startAgent(t, taker, func(ctx context.Context, r *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
		if r.For != 9 || r.Node != "taker" || len(r.Credentials) > 0 {
			t.Errorf("the request is %+v", r)
		}
		if asked.Add(1) == held.ChunksInFlight {
			close(full)
		}
		<-full
		return maker.Read(ctx, r)
	})
	wantLoad(t, taker, input(saved), entry)
	if asked.Load() != 8 {
		t.Errorf("8 chunks took %d reads", asked.Load())
	}
}

func TestAReadResumesAfterTheAgentAndTheServersWereAway(t *testing.T) {
	maker, taker, saved, entry := twoNodes(t)
	const cut = 5 * msg.ArtifactChunkBytes
	stuck := make(chan struct{})
	stop := startAgent(t, taker, func(ctx context.Context, r *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
		if r.Offset < cut {
			return maker.Read(ctx, r)
		}
		if r.Offset == cut {
			close(stuck)
		}
		<-ctx.Done()
		return nil, ctx.Err()
	})
	var refused atomic.Int32
	go func() {
		<-stuck
		stop()
		startAgent(t, taker, func(ctx context.Context, r *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
			if r.Offset == 0 {
				t.Error("the read began again")
			}
			if r.Offset >= cut && refused.Add(1) < 6 {
				return nil, msg.Errorf(msg.CodeUnavailable, "no leader")
			}
			reply, err := maker.Read(ctx, r)
			if r.Offset == cut {
				reply.Data = reply.Data[:1000]
			}
			return reply, err
		})
	}()
	wantLoad(t, taker, input(saved), entry)
}

func TestAHeldArtifactThatIsGoneIsAnErrorEvenIfOptional(t *testing.T) {
	maker, taker, saved, _ := twoNodes(t)
	check(maker.Forget(7))
	startAgent(t, taker, func(ctx context.Context, r *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
		r.Node = r.Held.Node // The servers name the holder that they ask.
		return maker.Read(ctx, r)
	})
	in := input(saved)
	in.Optional = true
	wantRefusal(t, taker, in, `node maker no longer has the artifact "a"`)
	saved.Held.Node = "taker"
	wantRefusal(t, taker, in, `node taker no longer has the artifact "a"`)
}

func TestTheTimeoutAndTheContextEndAWait(t *testing.T) {
	_, taker, saved, _ := twoNodes(t)
	ctx, cancel := context.WithCancel(t.Context())
	startAgent(t, taker, func(context.Context, *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
		cancel()
		return nil, msg.Errorf(msg.CodeUnavailable, "node maker is disconnected")
	})
	_, err := taker.Load(ctx, 9, input(saved), rootAt(t, t.TempDir()), "in")
	wantError(t, err, "context canceled")
	taker.timeout = 50 * time.Millisecond
	wantRefusal(t, taker, input(saved), "gave up after 50ms: node maker is disconnected")
}

func TestKeptArtifactsOutlastTheirAllocation(t *testing.T) {
	s, out := Open(t.TempDir()), heldOutput("kept", structs.PackingTar)
	out.Held.Kept = true
	kept := must(s.Save(t.Context(), out, tarball("a=1")))
	other := must(s.Save(t.Context(), heldOutput("other", structs.PackingTar), tarball("a=2")))
	check(s.Forget(7))
	wantLoad(t, s, input(kept), "in=1")
	for range 2 {
		check(s.Delete(t.Context(), structs.ArtifactOrder{Artifact: kept}))
	}
	for _, a := range []structs.Artifact{kept, other} {
		if _, err := s.Read(t.Context(), &msg.ArtifactRequest{ArtifactOrder: structs.ArtifactOrder{Artifact: a}}); msg.CodeOf(err) != msg.CodeNotFound {
			t.Errorf("reading %s gave %v", a.Name, err)
		}
	}
	wantTree(t, s.dir, "held/", "kept/")
}

func TestDamageIsNoticed(t *testing.T) {
	for name, packing := range packings {
		t.Run(name, func(t *testing.T) {
			s := Open(t.TempDir())
			saved := must(s.Save(t.Context(), heldOutput("a", packing), tarball("a="+noise(10_000))))
			file := must(filepath.Glob(s.dir + "/held/7/*"))[0]
			stored := must(os.ReadFile(file))
			stored[len(stored)/2]++
			for _, damaged := range [][]byte{stored, stored[:len(stored)/3], nil} {
				check(os.WriteFile(file, damaged, 0o600))
				wantRefusal(t, s, input(saved), "checksum does not match")
				wantRefusal(t, s, input(saved), "the file artifacts/held/7/"+filepath.Base(file)+" of node maker")
			}
			_, err := s.Read(t.Context(), &msg.ArtifactRequest{ArtifactOrder: structs.ArtifactOrder{Artifact: saved}})
			wantError(t, err, "and now has 0; it is the file artifacts/held/7/")
		})
	}
}

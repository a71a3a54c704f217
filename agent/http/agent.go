package http

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weirflow/weir/docs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

var agentRoutes = []Route{
	route("GET /v1/health", "getHealth", NeedsNothing, replies(health), "Check that a leader serves, and that the agent's node is ready").stateless(),
	route("GET /v1/health/live", "getLiveness", NeedsNothing, replies(live), "Check that the process serves").stateless(),
	route("GET /v1/status/leader", "getLeader", NeedsAnyRead, replies(leader),
		"Read the leader's RPC address. It is empty if there is no leader.").stateless(),
	route("GET /v1/openapi.json", "getOpenAPI", NeedsNothing, replies(openAPI), "Read this document").stateless(),

	// These lie outside /v1, and so are not in the OpenAPI document.
	route("GET /metrics", "", NeedsMetrics, Handler{serve: scrape}, "Read the agent's metrics").stateless(),
	route("GET "+profilesPath+"{name...}", "", NeedsOperator, Handler{serve: profile}, "Read one of the agent's profiles").stateless(),
}

type healthReply struct {
	// Status is "ok".
	Status string `json:"status"`
}

func live(*call) (healthReply, error) { return healthReply{"ok"}, nil }

func health(c *call) (healthReply, error) {
	if err := c.config.Health(); err != nil {
		return healthReply{}, msg.Errorf(msg.CodeUnavailable, "%v", err)
	}
	return live(c)
}

func leader(c *call) (string, error) {
	return askAs(c, transport.StatusLeader, &msg.QueryOptions{Stale: true}, func(r *msg.LeaderReply) string { return r.Address })
}

// openAPI needs neither a token nor a leader, since the document says nothing about the cluster.
func openAPI(*call) (json.RawMessage, error) { return docs.OpenAPI, nil }

// scrapeAuthTimeout is how long a scrape waits for a server to check its token. Prometheus gives up after ten seconds.
const scrapeAuthTimeout = 2 * time.Second

func scrape(c *call) error {
	if err := c.mayScrape(); err != nil {
		return err
	}
	c.SetWriteTimeout(limits.ReplyTimeout)
	c.config.Metrics.ServeHTTP(c.Writer, c.Request)
	return nil
}

// mayScrape returns nil if the caller may read the metrics. A client that cannot reach the servers still serves its own user and root,
// if no tokens are involved: they can inspect its process anyway, and its metrics name nothing in the cluster.
func (c *call) mayScrape() error {
	ctx, cancel := context.WithTimeout(c.Context(), scrapeAuthTimeout)
	defer cancel()
	check := *c.Exchange
	check.Request = c.Request.WithContext(ctx)
	err := (&call{Exchange: &check}).needs(structs.RightMetrics)
	if err == nil || c.config.Metrics.HasServer() || ctx.Err() == nil && msg.CodeOf(err) != msg.CodeUnavailable {
		return err
	}
	if c.config.NeedsToken || c.config.userOf(c.Request).Token != "" || c.config.Owner.check(c.Request) != nil {
		return msg.Errorf(msg.CodeUnavailable, "no server answers, so no token can be checked")
	}
	return nil
}

const (
	// profilesPath lists the profiles. Package net/http/pprof is not used, since importing it adds routes to a global mux.
	profilesPath = "/debug/pprof/"
	// These bound the length of a recording.
	defaultSeconds, maxSeconds = 30, 300
)

// recorder starts a profile that slows the agent down, and so runs only for a while. Once stop returns, all of it is written to w.
type recorder func(w io.Writer, debug int) (stop func(), err error)

var recorders = map[string]recorder{
	"profile": func(w io.Writer, _ int) (func(), error) { return pprof.StopCPUProfile, pprof.StartCPUProfile(w) },
	"trace":   func(w io.Writer, _ int) (func(), error) { return trace.Stop, trace.Start(w) },
	"block":   sampled("block", int(10*time.Microsecond), runtime.SetBlockProfileRate),
	"mutex":   sampled("mutex", 5, func(rate int) { runtime.SetMutexProfileFraction(rate) }),
}

// recording is held while a recorder runs. It is global because the runtime's profilers are.
var recording sync.Mutex

// sampled returns the recorder of a profile that the runtime keeps only while its sampling rate is set.
func sampled(name string, rate int, setRate func(int)) recorder {
	return func(w io.Writer, debug int) (func(), error) {
		setRate(rate)
		return func() {
			setRate(0)
			_ = pprof.Lookup(name).WriteTo(w, debug) // It fails only if the caller has gone.
		}, nil
	}
}

// profile serves the list of profiles, a recording, or a snapshot of a profile that the runtime always keeps.
func profile(c *call) error {
	debug, runGC := c.count("debug"), c.Flag("gc", false)
	seconds := defaultSeconds
	if c.Query.Has("seconds") {
		seconds = c.count("seconds")
		if seconds < 1 || seconds > maxSeconds {
			c.Reject("seconds", "from 1 to "+strconv.Itoa(maxSeconds))
		}
	}
	if err := c.needs(structs.RightAdmin); err != nil {
		return err
	}
	if c.name() == "" {
		return c.Reply(profileNames(), nil)
	}
	if start := recorders[c.name()]; start != nil {
		return c.recordProfile(start, time.Duration(seconds)*time.Second, debug)
	}
	snapshot := pprof.Lookup(c.name())
	switch {
	case snapshot == nil:
		return msg.Errorf(msg.CodeNotFound, "there is no profile %.80q; %s lists them", c.name(), profilesPath)
	case c.Query.Has("seconds"):
		return msg.Errorf(msg.CodeInvalid, "the %s profile takes no ?seconds=; compare two with `go tool pprof -base`", c.name())
	case runGC:
		runtime.GC()
	}
	c.beginProfile(0, debug)
	_ = snapshot.WriteTo(c.Writer, debug) // It fails only if the caller has gone.
	return nil
}

func profileNames() []string {
	names := slices.Collect(maps.Keys(recorders))
	for _, p := range pprof.Profiles() {
		names = append(names, p.Name())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// recordProfile records for some time. It ends early, with what it has, if the caller leaves or the agent shuts down.
func (c *call) recordProfile(start recorder, length time.Duration, debug int) error {
	if !recording.TryLock() {
		return msg.Errorf(msg.CodeConflict, "another profile is being recorded")
	}
	defer recording.Unlock()
	c.beginProfile(length, debug)
	if c.Request.Method == http.MethodHead {
		return nil
	}
	stop, err := start(c.Writer, debug)
	if err != nil {
		return fmt.Errorf("starting to record: %w", err)
	}
	defer stop()
	select {
	case <-time.After(length):
	case <-c.Context().Done():
	}
	return nil
}

// beginProfile sets the reply's content type, and extends its deadline by the length of the recording.
func (c *call) beginProfile(length time.Duration, debug int) {
	c.Writer.Header().Set("Content-Type", "application/octet-stream")
	if debug > 0 && pprof.Lookup(c.name()) != nil {
		c.Writer.Header().Set("Content-Type", "text/plain; charset=utf-8")
	}
	c.SetWriteTimeout(length + limits.ReplyTimeout)
}

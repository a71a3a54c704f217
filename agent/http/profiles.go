package http

import (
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

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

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
	locked := recording.TryLock()
	if !locked {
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

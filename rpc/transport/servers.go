package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// surveyInterval is how often a client asks who leads; searchInterval is for the first moments without a leader.
	surveyInterval = time.Second
	searchInterval = 100 * time.Millisecond
	// surveyTimeout is how long a server that does not answer can hold up the choice of another.
	surveyTimeout = time.Second
)

// ServersConfig says how a client reaches the servers.
type ServersConfig struct {
	// Seeds are the addresses that it was given, which it never forgets.
	Seeds []string
	// Known is from an earlier run. Remember is told when it changes.
	Known    Known
	Remember func(Known)
	Key      string
	Keys     *certs.Keys
	// Insecure lets a client without Keys take orders from a server that another user runs on loopback.
	Insecure bool
	Logger   hclog.Logger
}

// checkServer passes a server off loopback, which only an operator's choice can have put there without TLS.
func (c ServersConfig) checkServer(conn net.Conn) error {
	if c.Keys != nil || c.Insecure || !conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		return nil
	}
	return sockowner.CheckListener(conn)
}

// Known is what a client has learned of its cluster.
type Known struct {
	// Cluster is the ID of the first that it met, to which it keeps.
	Cluster string
	Servers []string
}

// Servers is a client's Caller. It learns all servers from any one, and calls the leader, or else a server that can reach it.
type Servers struct {
	ServersConfig
	pool *Pool
	// doubted asks for a survey now.
	doubted chan struct{}
	stop    func()

	// mu guards route and Known.
	mu    sync.Mutex
	route *route
}

// route is the server to call, for as long as life lasts.
type route struct {
	// address is empty if no server answers. trouble is nil if the server knows a leader.
	address string
	trouble error
	life    context.Context
	end     context.CancelCauseFunc
}

func newRoute(address string, trouble error) *route {
	r := &route{address: address, trouble: trouble}
	r.life, r.end = context.WithCancelCause(context.Background())
	return r
}

var errNoLeader = errors.New("no server knows a leader")

// NewServers returns a Caller that holds its calls until Start.
func NewServers(c ServersConfig) *Servers {
	s := &Servers{ServersConfig: c, doubted: make(chan struct{}, 1), stop: func() {}, route: newRoute("", errors.New("no server has answered yet"))}
	s.pool = NewPool(func(ctx context.Context, address string) (net.Conn, error) {
		return Dial(ctx, address, c.Keys, c.checkServer, Hello{Protocol: ProtocolNode, Key: c.Key, Cluster: s.known().Cluster})
	}, nil, c.Logger)
	return s
}

// Start begins to look for the servers. methods are what they may call on the node.
func (s *Servers) Start(methods *Mux) {
	s.pool.methods = methods
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.follow(ctx) })
	s.stop = func() {
		cancel()
		running.Wait()
	}
}

// Close ends every call.
func (s *Servers) Close() error {
	s.stop()
	s.pool.Close()
	return nil
}

// Health returns nil if a server that knows a leader answers, and else the reason.
func (s *Servers) Health() error { return s.current().trouble }

func (s *Servers) known() Known {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Known
}

func (s *Servers) current() *route {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.route
}

// Call implements Caller.
func (s *Servers) Call(ctx context.Context, method string, request, reply any) error {
	_, reads := request.(msg.Query)
	return Persist(ctx, func(ctx context.Context) (changed <-chan struct{}, err error) {
		r := s.current()
		switch {
		case r.address == "":
			return r.life.Done(), msg.Elsewheref("%v", r.trouble)
		case reads:
			err = CallWhile(ctx, r.life, s.pool.To(r.address), method, request, reply)
		default:
			// A write is left to finish, since its old server may still get it through.
			err = s.pool.To(r.address).Call(ctx, method, request, reply)
		}
		if msg.IsElsewhere(err) {
			select {
			case s.doubted <- struct{}{}:
			default:
			}
		}
		return r.life.Done(), err
	})
}

func (s *Servers) follow(ctx context.Context) {
	for pause := searchInterval; ; {
		best, trouble := s.survey(ctx)
		if ctx.Err() != nil {
			return
		}
		s.learn(best.status)
		s.take(best.address, trouble)
		wait := surveyInterval
		if trouble != nil {
			wait, pause = min(pause, surveyInterval), min(pause+searchInterval/4, surveyInterval)
		} else {
			pause = searchInterval
		}
		select {
		case <-time.After(wait):
		case <-s.doubted:
			time.Sleep(retryPause / 2) // Many calls may doubt at once.
		case <-ctx.Done():
			return
		}
	}
}

// finding is what one server said, or why it said nothing.
type finding struct {
	address string
	status  *msg.ServerStatus
	err     error
}

// The ranks of a finding, from worst to best.
const (
	silent = iota
	leaderless
	following
	leading
)

func (f finding) rank() int {
	switch {
	case f.status == nil:
		return silent
	case f.status.Serving:
		return leading
	case f.status.Leader != "":
		return following
	}
	return leaderless
}

// survey returns the best server to call. Of equals it keeps the present one, and while that leads it asks no other.
func (s *Servers) survey(ctx context.Context) (best finding, trouble error) {
	present := s.current().address
	if present != "" {
		best = s.ask(ctx, present)
		if best.rank() == leading {
			return best, nil
		}
		s.learn(best.status)
	}
	others := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Seeds, s.known().Servers))))
	others = slices.DeleteFunc(others, func(address string) bool { return address == present })
	findings := make(chan finding, len(others))
	for _, address := range others {
		go func() { findings <- s.ask(ctx, address) }()
	}
	var failures []error
	for range others {
		f := <-findings
		failures = append(failures, f.err)
		if f.rank() > best.rank() {
			best = f
		}
		if best.rank() == leading {
			break
		}
	}
	switch best.rank() {
	case silent:
		return finding{}, noServer(append(failures, best.err))
	case leaderless:
		return best, errNoLeader
	}
	return best, nil
}

// noServer words the failures in a fixed order, so that the same trouble reads the same.
func noServer(failures []error) error {
	var reasons []string
	for _, err := range failures {
		if err != nil {
			reasons = append(reasons, err.Error())
		}
	}
	slices.Sort(reasons)
	return errors.New("no server answers: " + strings.Join(reasons, "; "))
}

func (s *Servers) ask(ctx context.Context, address string) finding {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	status, err := ServerStatus.Call(ctx, s.pool.To(address), &msg.QueryOptions{Stale: true})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New(address + " is silent")
	}
	if err != nil {
		return finding{address: address, err: err}
	}
	// The connection may be older than the client's choice of a cluster.
	if err := CheckLineage(status.Lineage, s.known().Cluster); err != nil {
		return finding{address: address, err: fmt.Errorf("%s: %w", address, err)}
	}
	return finding{address: address, status: status}
}

// learn believes only a server that knows a leader. Any other may have been cut off for long.
func (s *Servers) learn(status *msg.ServerStatus) {
	if status == nil || status.Leader == "" {
		return
	}
	old := s.known()
	known := Known{Cluster: cmp.Or(old.Cluster, status.Lineage.Last()), Servers: status.Servers}
	if known.Cluster == old.Cluster && slices.Equal(known.Servers, old.Servers) {
		return
	}
	s.mu.Lock()
	s.Known = known
	s.mu.Unlock()
	s.Remember(known)
}

func (s *Servers) take(address string, trouble error) {
	old := s.current()
	if old.address == address && fmt.Sprint(old.trouble) == fmt.Sprint(trouble) {
		return
	}
	if trouble != nil {
		s.Logger.Warn("waiting for the servers", "reason", trouble)
	} else {
		s.Logger.Info("connected", "server", address)
	}
	s.mu.Lock()
	s.route = newRoute(address, trouble)
	s.mu.Unlock()
	old.end(errors.New("the client has turned to another server"))
}

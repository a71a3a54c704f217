package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// surveyInterval is how often a client asks who leads. Without a leader it starts at searchInterval and slows down.
	surveyInterval = time.Second
	searchInterval = 100 * time.Millisecond
	// surveyTimeout is how long a server that does not answer can hold up the choice of another.
	surveyTimeout = time.Second
)

// ServersConfig says how a client reaches the servers.
type ServersConfig struct {
	// Seeds are the configured addresses, which the client never forgets.
	Seeds []string
	// Known is what an earlier run learned. Remember is called when that changes.
	Known    Known
	Remember func(Known)
	// Key is the secret from which the node's ID derives. Keys are nil without TLS.
	Key  string
	Keys *certs.Keys
	// Insecure lets a client without Keys take orders from a server that another user runs on loopback.
	Insecure bool
	Logger   hclog.Logger
}

// checkServer refuses a server on loopback that another user runs, unless TLS or Insecure is used. A server
// elsewhere passes, since only an operator can have chosen to reach it without TLS.
func (c ServersConfig) checkServer(conn net.Conn) error {
	if c.Keys != nil || c.Insecure || !conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		return nil
	}
	return sockowner.CheckListener(conn)
}

// Known is what a client has learned of its cluster.
type Known struct {
	// Cluster is the ID of the first cluster that it met. It joins no other.
	Cluster string
	Servers []string
}

// Servers is a client's Caller. It learns all servers from any one, and calls the leader, or else a server that can reach it.
type Servers struct {
	ServersConfig
	pool *Pool
	// resurvey asks for a survey at once, after a call was refused.
	resurvey chan struct{}

	// Only surveyLoop replaces these.
	route atomic.Pointer[route]
	known atomic.Pointer[Known]
}

// route is the server to call. Its context is cancelled when another is chosen.
type route struct {
	// address is empty if no server answers. err says why calls cannot be served, and is nil if the server knows a leader.
	address string
	err     error
	ctx     context.Context
	cancel  context.CancelCauseFunc
}

func newRoute(address string, err error) *route {
	r := &route{address: address, err: err}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	return r
}

var errNoLeader = errors.New("no server knows a leader")

// NewServers returns a Caller whose calls wait until Start has found a server.
func NewServers(c ServersConfig) *Servers {
	s := &Servers{ServersConfig: c, resurvey: make(chan struct{}, 1)}
	s.route.Store(newRoute("", errors.New("no server has answered yet")))
	s.known.Store(&c.Known)
	s.pool = NewPool(func(ctx context.Context, address string) (net.Conn, error) {
		return Dial(ctx, address, c.Keys, c.checkServer, Hello{Protocol: ProtocolNode, Key: c.Key, Cluster: s.known.Load().Cluster})
	}, nil, c.Logger)
	return s
}

// Start begins to look for the servers. methods are what they may call on the node.
func (s *Servers) Start(methods *Mux) {
	s.pool.methods = methods
	s.pool.tasks.Go(func() { s.surveyLoop(s.pool.ctx) })
}

// Close ends every call, and the search for servers.
func (s *Servers) Close() error {
	s.pool.Close()
	return nil
}

// Health returns nil if a server that knows a leader answers, and else the reason.
func (s *Servers) Health() error { return s.route.Load().err }

// Call implements Caller. It tries again while the call is refused as Elsewhere.
func (s *Servers) Call(ctx context.Context, method string, request, reply any) error {
	_, reads := request.(msg.Query)
	return Retry(ctx, func(ctx context.Context) (changed <-chan struct{}, err error) {
		r := s.route.Load()
		switch {
		case r.address == "":
			return r.ctx.Done(), msg.Elsewheref("%v", r.err)
		case reads:
			err = CallWhile(ctx, r.ctx, s.pool.To(r.address), method, request, reply)
		default:
			// A write is not cancelled with the route, since the old server may still commit it.
			err = s.pool.To(r.address).Call(ctx, method, request, reply)
		}
		if msg.IsElsewhere(err) {
			select {
			case s.resurvey <- struct{}{}:
			default:
			}
		}
		return r.ctx.Done(), err
	})
}

// surveyLoop keeps the route pointed at the best server until ctx is cancelled.
func (s *Servers) surveyLoop(ctx context.Context) {
	for backoff := searchInterval; ; {
		best, err := s.survey(ctx)
		if ctx.Err() != nil {
			return
		}
		s.rememberServers(best.status)
		s.setRoute(best.address, err)
		wait := surveyInterval
		if err != nil {
			wait = backoff
			backoff = min(backoff+searchInterval/4, surveyInterval)
		} else {
			backoff = searchInterval
		}
		select {
		case <-time.After(wait):
		case <-s.resurvey:
			time.Sleep(retryPause / 2) // Many calls may be refused together, and one survey serves them all.
		case <-ctx.Done():
			return
		}
	}
}

// probe is one server's answer to a survey, or the reason that it gave none.
type probe struct {
	address string
	status  *msg.ServerStatus
	err     error
}

// The ranks of a probe, from worst to best.
const (
	silent = iota
	leaderless
	following
	leading
)

func (p probe) rank() int {
	switch {
	case p.status == nil:
		return silent
	case p.status.Serving:
		return leading
	case p.status.Leader != "":
		return following
	}
	return leaderless
}

// survey asks the servers for their status, and returns the best one to call. It keeps the current
// server unless another is better, and asks no other while that one leads.
func (s *Servers) survey(ctx context.Context) (best probe, err error) {
	current := s.route.Load().address
	if current != "" {
		best = s.probeServer(ctx, current)
		if best.rank() == leading {
			return best, nil
		}
		s.rememberServers(best.status)
	}
	others := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Seeds, s.known.Load().Servers))))
	others = slices.DeleteFunc(others, func(address string) bool { return address == current })
	probes := make(chan probe, len(others))
	for _, address := range others {
		go func() { probes <- s.probeServer(ctx, address) }()
	}
	var failures []string
	if best.err != nil {
		failures = append(failures, best.err.Error())
	}
	for range others {
		p := <-probes
		if p.err != nil {
			failures = append(failures, p.err.Error())
		}
		if p.rank() > best.rank() {
			best = p
		}
		if best.rank() == leading {
			break
		}
	}
	switch best.rank() {
	case silent:
		slices.Sort(failures) // The same failures must read the same, or each survey would log them anew.
		return probe{}, errors.New("no server answers: " + strings.Join(failures, "; "))
	case leaderless:
		return best, errNoLeader
	}
	return best, nil
}

func (s *Servers) probeServer(ctx context.Context, address string) probe {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	status, err := ServerStatus.Call(ctx, s.pool.To(address), &msg.QueryOptions{Stale: true})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New(address + " is silent")
	}
	if err != nil {
		return probe{address: address, err: err}
	}
	// The connection may be older than the client's choice of a cluster.
	if err := CheckLineage(status.Lineage, s.known.Load().Cluster); err != nil {
		return probe{address: address, err: fmt.Errorf("%s: %w", address, err)}
	}
	return probe{address: address, status: status}
}

// rememberServers adopts a server's list of its peers, but only if it knows a leader. Any other may have been cut off for long.
func (s *Servers) rememberServers(status *msg.ServerStatus) {
	if status == nil || status.Leader == "" {
		return
	}
	old := s.known.Load()
	known := Known{Cluster: cmp.Or(old.Cluster, status.Lineage.Last()), Servers: status.Servers}
	if known.Cluster == old.Cluster && slices.Equal(known.Servers, old.Servers) {
		return
	}
	s.known.Store(&known)
	s.Remember(known)
}

// setRoute replaces the route if it has changed, which interrupts the queries on the old one.
func (s *Servers) setRoute(address string, err error) {
	old := s.route.Load()
	if old.address == address && fmt.Sprint(old.err) == fmt.Sprint(err) {
		return
	}
	if err != nil {
		s.Logger.Warn("waiting for the servers", "reason", err)
	} else {
		s.Logger.Info("connected", "server", address)
	}
	s.route.Store(newRoute(address, err))
	old.cancel(errors.New("the client has turned to another server"))
}

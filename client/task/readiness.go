package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

const (
	// The pause after a failed probe doubles from firstProbePause up to the probe's period.
	firstProbePause = 50 * time.Millisecond
	// These are the defaults of periodSeconds and timeoutSeconds.
	probePeriod, probeTimeout = time.Second, time.Second
)

func checkProbe(probe *spec.Probe) error {
	if probe == nil || probe.HTTPGet != nil || probe.TCPSocket != nil || (probe.Exec != nil && len(probe.Exec.Command) > 0) {
		return nil
	}
	if probe.GRPC != nil {
		return errors.New("readinessProbe.grpc is not supported: use exec, httpGet or tcpSocket")
	}
	return errors.New("readinessProbe needs exec.command, httpGet or tcpSocket")
}

// awaitReadiness probes one of a daemon's containers until it is ready or has ended.
// The last container to become ready reports the daemon as ready.
func (t *Task) awaitReadiness(alive context.Context, c *container, process driver.Process) {
	address, ok := t.awaitAddress(alive, c, process)
	if !ok {
		return
	}
	t.publish(address)
	if probe := c.Task.Readiness; probe != nil {
		prober, ok := process.(driver.Prober)
		if probe.Exec != nil && !ok {
			t.fail(c.errorAbout(fmt.Errorf("the %s driver cannot run readinessProbe.exec", t.driver.Name)))
			return
		}
		passed := probeUntilPassed(alive, probe, func(ctx context.Context) error {
			err := t.probeOnce(ctx, probe, prober, address)
			if err == nil {
				err = t.checkListeners()
			}
			if err != nil && alive.Err() == nil {
				t.reportWait(c, c.about("waiting for the readiness probe: "+err.Error()))
			}
			return err
		})
		t.reportWait(c, "")
		if !passed {
			return
		}
	}
	c.ready.Do(func() {
		if t.unready.Add(-1) == 0 && t.ctx.Err() == nil {
			t.update(0, func(report *structs.AllocationReport) {
				report.Ready, report.Address, report.OwnNetwork = true, address, address != t.settings.Address
				report.Message = ""
			})
		}
	})
}

// awaitAddress returns where a container is reached, or false if it ends first.
// The host's address never stands in for one that the driver has yet to tell, since some other server may answer there.
func (t *Task) awaitAddress(alive context.Context, c *container, process driver.Process) (address string, ok bool) {
	networked, ok := process.(driver.Networked)
	if !ok {
		return t.settings.Address, true
	}
	address = networked.Address()
	if address != "" || !t.hasOwnNetwork() {
		return cmp.Or(address, t.settings.Address), true
	}
	const message = "waiting for the driver to tell the task's address"
	t.reportWait(c, c.about(message))
	defer t.reportWait(c, "")
	ok = probeUntilPassed(alive, &spec.Probe{}, func(context.Context) error {
		address = networked.Address()
		if address == "" {
			return errors.New(message)
		}
		return nil
	})
	return address, ok
}

// probeUntilPassed returns false if ctx ends before enough attempts in a row have succeeded.
func probeUntilPassed(ctx context.Context, probe *spec.Probe, attempt func(context.Context) error) bool {
	seconds := func(n int32) time.Duration { return time.Duration(max(n, 0)) * time.Second }
	period, timeout := cmp.Or(seconds(probe.PeriodSeconds), probePeriod), cmp.Or(seconds(probe.TimeoutSeconds), probeTimeout)
	var passes int32
	wait, backoff := seconds(probe.InitialDelaySeconds), firstProbePause
	for {
		if err := pause.For(ctx, wait); err != nil {
			return false
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		err := attempt(limited)
		cancel()
		if err != nil {
			passes = 0
			wait, backoff = backoff, min(2*backoff, period)
			continue
		}
		passes++
		if passes >= probe.SuccessThreshold {
			return true
		}
		wait = period
	}
}

func (t *Task) probeOnce(ctx context.Context, probe *spec.Probe, prober driver.Prober, address string) error {
	switch {
	case probe.Exec != nil:
		return prober.Probe(ctx, probe.Exec.Command)
	case probe.HTTPGet != nil:
		return t.probeHTTP(ctx, probe.HTTPGet, address)
	default:
		conn, err := t.dial(ctx, "tcp", net.JoinHostPort(cmp.Or(probe.TCPSocket.Host, address), probe.TCPSocket.Port.String()))
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// probeHTTP, like Kubernetes, takes any certificate and uses no proxy. A redirect is a success.
func (t *Task) probeHTTP(ctx context.Context, probe *spec.HTTPProbe, address string) error {
	host := net.JoinHostPort(cmp.Or(probe.Host, address), probe.Port.String())
	target := strings.ToLower(cmp.Or(probe.Scheme, "http")) + "://" + host + "/" + strings.TrimPrefix(probe.Path, "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return redact.URL(err)
	}
	setHeaders(request, probe.HTTPHeaders)
	response, err := t.newTransport(true).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("the status is %d", response.StatusCode)
	}
	return nil
}

package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/bench/lab"
)

const (
	watchers                       = 1000
	parkedQueries, parkedWorkflows = 10_000, 100
	// writes is how many wake-ups make one measurement.
	writes = 5
)

// watchedObject is a small object that can be written, and read with a blocking query.
type watchedObject struct {
	httpClient
	path, indexHeader string
	write             func(value string)
}

// watchedConfigMap starts an agent, and returns a ConfigMap on it.
func watchedConfigMap(l *lab.Lab) watchedObject {
	w := newHTTPClient(l, l.Dev("raw_exec").HTTP)
	return watchedObject{w, "/v1/configmap/bench", "X-Weir-Index", func(value string) {
		w.do(http.MethodPost, "/v1/apply", fmt.Sprintf(`{"kind": "ConfigMap", "metadata": {"name": "bench"}, "data": {"key": %q}}`, value))
	}}
}

// wakeSeconds returns the median time from sending a write until the last of n watchers has read the new value.
func (w watchedObject) wakeSeconds(n int) float64 {
	w.write(rand.Text())
	return lab.MedianOf(writes, func() float64 { return w.wakeOnce(n) })
}

// wakeOnce takes one measurement. Goroutines 0 to n-1 watch, and goroutine n writes once all have sent their queries.
func (w watchedObject) wakeOnce(n int) float64 {
	_, header := w.do(http.MethodGet, w.path, "")
	query, value := w.path+"?index="+header.Get(w.indexHeader), rand.Text()
	var sent sync.WaitGroup
	sent.Add(n)
	var written time.Time
	woken := make([]time.Time, n)
	lab.Parallel(n+1, n+1, func(i int) {
		if i == n {
			sent.Wait()
			// Not every system reports how many queries it has parked, so each gets the same generous time to park them.
			time.Sleep(20*time.Millisecond + time.Duration(n)*250*time.Microsecond)
			written = time.Now()
			w.write(value)
			return
		}
		done, watcher := sync.OnceFunc(sent.Done), w.httpClient
		defer done()
		watcher.ctx = httptrace.WithClientTrace(w.ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { done() }})
		reply, _ := watcher.do(http.MethodGet, query, "")
		woken[i] = time.Now()
		if !bytes.Contains(reply, []byte(value)) {
			lab.Failf("a watcher woke without the new value: %s", reply)
		}
	})
	return slices.MaxFunc(woken, time.Time.Compare).Sub(written).Seconds()
}

// watcherGroup is a number of watchers of one object.
type watcherGroup struct {
	what string
	size int
}

func watcherGroups(l *lab.Lab) []watcherGroup {
	return []watcherGroup{{"From a write to one watcher's reply", 1}, {"From a write to the last reply of 1,000 watchers", l.Size(watchers)}}
}

// wake measures how fast a write wakes blocking queries.
func wake(l *lab.Lab) {
	object := watchedConfigMap(l)
	for _, group := range watcherGroups(l) {
		seconds := lab.MedianOf(l.Rounds, func() float64 { return object.wakeSeconds(group.size) })
		l.Report(lab.Figure{What: group.what, Value: seconds * 1000, Unit: "ms"})
	}
}

// park leaves n queries waiting on suspended workflows, and returns how many queries the agent then has parked in all. Each
// has a connection of its own that nothing reads, so that they cost the benchmark's process nothing.
func park(l *lab.Lab, a *lab.Agent, n int) float64 {
	suspended := lab.Workflow{File: []byte(`{"metadata": {"generateName": "other-"}, "spec": {"entrypoint": "t", "templates": [{"name": "t", "suspend": {}}]}}`)}
	queries := make([]string, l.Size(parkedWorkflows))
	for i := range queries {
		name := a.Submit(suspended)
		l.Until(name+" is suspended", func() bool {
			w, meta, err := a.API.Workflow(l.Ctx, name, api.WorkflowOptions{})
			lab.Check(err)
			queries[i] = fmt.Sprintf("GET /v1/workflow/%s?index=%d&wait=10m HTTP/1.1\r\nHost: %s\r\n\r\n", name, meta.Index, a.HTTP)
			return len(w.Status.Nodes) > 0
		})
	}
	want := a.Metric("weir_parked_queries") + float64(n)
	address := lab.Must(net.ResolveTCPAddr("tcp", a.HTTP))
	for i := range n {
		conn := lab.Must(net.DialTCP("tcp", nil, address))
		l.Cleanup(func() { _ = conn.Close() })
		// Closing with a reset skips TIME_WAIT, in which the connections of a few rounds would use up the ports.
		lab.Check(conn.SetLinger(0))
		lab.Must(conn.Write([]byte(queries[i%len(queries)])))
	}
	l.Until("the queries are parked", func() bool { return a.Metric("weir_parked_queries") >= want })
	return want
}

// parked measures how much parked queries on other workflows slow a fan-out down.
func parked(l *lab.Lab) {
	w := lab.FanOut(l.Size(fanOutTasks))
	beside := func(queries int) func() float64 {
		return func() float64 {
			a := l.Dev("raw_exec")
			before := park(l, a, queries)
			seconds := a.Run(w)
			// The node's feed is a query too, and may be between two waits.
			if after := a.Metric("weir_parked_queries"); after < before-1 {
				lab.Failf("only %.0f of %.0f queries have stayed parked", after, before)
			}
			return seconds
		}
	}
	times := l.Alternate(beside(l.Size(parkedQueries)), beside(0))
	l.Report(lab.Figure{
		What: "Fan-out of 2,000 beside 10,000 parked queries", Value: times.Ratio, Unit: "× its time alone", AtMost: new(1.1),
		Detail: fmt.Sprintf("%s; alone %s", lab.Millis(times.A), lab.Millis(times.B)),
	})
}

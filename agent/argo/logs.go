package argo

import (
	"cmp"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/weirflow/weir/agent/tail"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// logWriter sends the log lines that pass a request's options.
type logWriter struct {
	*stream
	// prefix marks the lines of the container that was asked for. It is empty for main, which stands for the whole log.
	prefix string
	// grep, if set, is applied after tailLines, as in Argo.
	grep       *regexp.Regexp
	since      time.Time
	timestamps bool
	follows    bool
	// sent counts each pod's bytes against limit.
	limit int
	sent  map[string]int
}

func streamLogs(c *call) error {
	request := tail.Request{WorkflowRef: c.workflowRef(), Step: cmp.Or(c.pathValue("pod"), c.Query.Get("podName")), Follow: c.Flag("logOptions.follow", false)}
	if c.Query.Get("logOptions.tailLines") != "" {
		request.Last = new(c.number("logOptions.tailLines"))
	}
	if c.Flag("logOptions.previous", false) {
		return notImplemented("Weir never restarts a container, so there is no previous one; each attempt has a pod name of its own")
	}
	w := c.logWriter()
	request.Prefix, request.Unfinished, w.follows = w.prefix, true, request.Follow
	var err error
	request.Keep, err = c.podsMatching(c.Query.Get("selector"))
	if err := cmp.Or(err, c.Bad); err != nil {
		return err
	}
	logs, _, err := tail.Open(c.Context(), c.Servers, request)
	podIsAbsent := err != nil && logs != nil
	if err != nil && !podIsAbsent {
		return err
	}
	return c.stream(func(out *stream) error {
		if podIsAbsent {
			return nil // As in Argo, a pod that is not there has no lines.
		}
		w.stream = out
		if err := logs.Copy(c.Context(), w); err != nil {
			// The argo CLI does not reconnect, and would exit as if the log were whole.
			return w.sendLine("", "weir: the log ends early: "+c.Classify(err).Message)
		}
		return nil
	})
}

func (c *call) logWriter() *logWriter {
	w := &logWriter{timestamps: c.Flag("logOptions.timestamps", false), limit: c.number("logOptions.limitBytes"), sent: map[string]int{}}
	if name := cmp.Or(c.Query.Get("logOptions.container"), structs.MainContainer); name != structs.MainContainer {
		w.prefix = "[" + name + "] "
	}
	w.grep = c.Regexp("grep")
	w.since = c.Time("logOptions.sinceTime", c.Query.Get("logOptions.sinceTime")).Std()
	if seconds := c.number("logOptions.sinceTime.seconds"); seconds > 0 {
		w.since = time.Unix(int64(seconds), int64(c.number("logOptions.sinceTime.nanos")))
	}
	if seconds := c.number("logOptions.sinceSeconds"); seconds > 0 {
		w.since = time.Unix(time.Now().Unix()-int64(seconds), 0)
	}
	return w
}

// podsMatching returns a test for the tasks whose pods would match a label selector, or nil for an empty selector. Tags in labels stay as written.
func (c *call) podsMatching(text string) (func(*structs.Step) bool, error) {
	wanted, err := selector.ParseLabels(text)
	if err != nil {
		c.Faultf("%v", err)
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	found, err := c.find(c.workflowRef(), "", msg.DepthSpec)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	d := found.Detail
	compiled, err := program.Load(d.Spec.Source())
	if err != nil {
		return nil, err
	}
	return func(step *structs.Step) bool {
		labels := map[string]string{"workflows.argoproj.io/workflow": d.Header.Name}
		maps.Copy(labels, compiled.Spec.PodMetadata.Labels)
		if template := compiled.Template(step.Template); template != nil {
			maps.Copy(labels, template.Metadata.Labels)
		}
		return wanted.Match(labels)
	}, nil
}

// Line implements tail.Writer.
func (w *logWriter) Line(line tail.Line) error {
	switch {
	case line.Complete:
		return nil // A notice would pass for one of the task's lines, and none of those is missing.
	case line.Stream == api.StreamNotice:
		return w.sendLine(line.PodName, "weir: "+line.Text)
	case line.Unfinished && w.follows:
		// Argo's clients cannot replace a line. So they get each state of a progress bar as a line, and any other line once it is whole.
		if !strings.Contains(line.Text, "\r") {
			return nil
		}
		line.Text = line.LastState()
	}
	if line.AfterGap {
		if err := w.sendLine(line.PodName, msg.GapNotice); err != nil {
			return err
		}
	}
	text := strings.TrimPrefix(line.Text, w.prefix)
	if line.Time.Before(w.since) || (w.grep != nil && !w.grep.MatchString(text)) {
		return nil
	}
	if w.timestamps {
		text = line.Time.Format(time.RFC3339Nano) + " " + text
	}
	if w.limit > 0 {
		room := w.limit - w.sent[line.PodName]
		if room <= 0 {
			return nil
		}
		w.sent[line.PodName] += len(text) + 1
		text = text[:min(len(text), room)]
	}
	return w.sendLine(line.PodName, text)
}

func (w *logWriter) sendLine(podName, content string) error {
	return w.send(struct {
		Content string `json:"content"`
		PodName string `json:"podName"`
	}{content, podName})
}

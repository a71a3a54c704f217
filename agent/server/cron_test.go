package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// A bubble's clock starts on the hour, so each test begins five seconds after an instant.
func startCron(c *servertest.Cluster, fields string) {
	<-time.After(5 * time.Second)
	applyFile(c, fmt.Sprintf(`kind: CronWorkflow
metadata: {name: c, labels: {team: a}}
spec: {schedules: ["* * * * *", "*/2 * * * *"], workflowSpec: {entrypoint: t, templates: [{name: t, container: {command: ["true"]}}]}, %s}`, fields))
}

func applyFile(c *servertest.Cluster, text string) {
	c.T.Helper()
	servertest.Call(c, transport.ObjectApply, msg.ApplyRequest{FileRequest: servertest.File(text)})
}

// fired lists the minute and the phase of each workflow outside the archive, oldest first.
func fired(c *servertest.Cluster) string {
	synctest.Wait()
	var all []string
	for _, w := range servertest.Call(c, transport.WorkflowList, msg.WorkflowsRequest{ListRequest: inDefault}).Items {
		at, err := time.Parse(time.RFC3339, w.Spec.Annotations[structs.AnnotationScheduledTime])
		must(c.T, err)
		if w.Header.Name != fmt.Sprint("c-", at.Unix()) || w.Spec.Labels[structs.LabelCron] != "c" {
			c.T.Errorf("the workflow of %v is %s, with %v", at, w.Header.Name, w.Spec.Labels)
		}
		all = append(all, fmt.Sprint(at.Minute(), string(w.Header.Phase[0])))
	}
	slices.Reverse(all)
	return strings.Join(all, " ")
}

func TestCronPolicies(t *testing.T) {
	for _, test := range []struct {
		fields string
		end    func(*servertest.Cluster, ...*structs.Allocation)
		want   string
	}{
		{"", nil, "1R 2R 3R 4R 5R"},
		{"concurrencyPolicy: Forbid", nil, "1R"},
		{"concurrencyPolicy: Replace, failedJobsHistoryLimit: 2", endStopped, "3F 4F 5R"},
		{"", (*servertest.Cluster).End, "3S 4S 5S"},
		{"", (*servertest.Cluster).Fail, "5F"},
		{"suspend: true", nil, ""},
		{`stopStrategy: {expression: "cronworkflow.succeeded >= 2"}`, (*servertest.Cluster).End, "1S 2S"},
		{`when: "{{= cronworkflow.lastScheduledTime == nil || (now() - cronworkflow.lastScheduledTime).Seconds() > 90 }}"`, nil, "1R 3R 5R"},
		{`when: "'{{cronworkflow.labels.team}}' == 'b'"`, nil, ""},
	} {
		t.Run(test.fields, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := servertest.New(t)
				startCron(c, test.fields)
				for range 5 {
					<-time.After(time.Minute)
					if test.end != nil {
						test.end(c, c.Live()...)
					}
				}
				if got, row := fired(c), c.View().Cron("default", "c"); got != test.want || strings.Contains(row.Problem, "when:") {
					t.Errorf("got %q, want %q: %+v", got, test.want, row)
				}
				servertest.Call(c, transport.ObjectDelete, msg.KindRequest{ObjectRequest: servertest.Object("c"), Kind: spec.KindCronWorkflow})
				<-time.After(time.Minute)
				if fired(c) != "" {
					t.Errorf("%s outlived the CronWorkflow", fired(c))
				}
			})
		})
	}
}

func endStopped(c *servertest.Cluster, live ...*structs.Allocation) {
	c.Fail(slices.DeleteFunc(live, func(a *structs.Allocation) bool { return !a.Stop })...)
}

func TestCronFiresOnceAcrossAnOutage(t *testing.T) {
	for _, test := range []struct {
		fields string
		outage time.Duration
		want   string
	}{
		{"", 0, "1R"},
		{"", time.Minute + 10*time.Second, "1R 2R"},
		{"", 10*time.Minute + 40*time.Second, "1R"},
		{"startingDeadlineSeconds: 50", 10*time.Minute + 40*time.Second, "1R 11R"},
	} {
		t.Run(fmt.Sprint(test.fields, test.outage), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				start := func() *servertest.Cluster {
					config := servertest.Config(t)
					config.DataDir = dir
					return servertest.Start(t, config)
				}
				c := start()
				c.Register()
				startCron(c, test.fields)
				<-time.After(time.Minute)
				must(t, c.Shutdown())
				<-time.After(test.outage)
				if got := fired(start()); got != test.want {
					t.Errorf("got %q, want %q", got, test.want)
				}
			})
		})
	}
}

func TestAResumedCronDropsWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.New(t)
		startCron(c, "startingDeadlineSeconds: 3600")
		for _, suspend := range []bool{true, false} {
			servertest.Call(c, transport.CronSuspend, msg.SuspendCronRequest{ObjectRequest: servertest.Object("c"), Suspend: suspend})
			<-time.After(2 * time.Minute)
		}
		if got := fired(c); got != "3R 4R" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnInstantCenturiesAwayIsNever(t *testing.T) {
	c := servertest.New(t)
	applyFile(c, `{kind: CronWorkflow, metadata: {name: c}, spec: {schedules: ["@every 2500000h"], workflowSpec: {workflowTemplateRef: {name: t}}}}`)
	if next := c.View().Cron("default", "c").Next; next != 0 {
		t.Errorf("it is due at %v", next.Std())
	}
}

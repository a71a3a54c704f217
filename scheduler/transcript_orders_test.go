package scheduler_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// interim is a report on a task that goes on.
func (s *story) interim(a *structs.Allocation, args map[string]string) msg.Event {
	report := structs.AllocationReport{ID: a.ID, Message: args["message"]}
	if report.Message == "" {
		report.StartedAt = s.world.Now
	}
	_, report.Ready = args["ready"]
	if report.Ready {
		report.Address = cmp.Or(args["own"], args["at"], "127.0.0.7")
		report.OwnNetwork = args["own"] != ""
	}
	if note := args["note"]; note != "" {
		report.Notes = []string{note}
	}
	if name := args["container"]; name != "" {
		report.Containers = []structs.ContainerReport{{Name: name, StartedAt: s.world.Now}}
		if code, ended := args["code"]; ended {
			report.Containers[0].ExitCode = new(s.number(code))
		}
	}
	return msg.ReportEvent{Node: a.Node, Report: report}
}

func describeArtifact(a structs.Artifact) string {
	text := [...]string{"", "tar ", "zip ", "none "}[a.Packing]
	switch {
	case a.Held != nil && a.Held.Kept:
		text += fmt.Sprintf("kept on %s as %s", a.Held.Node, a.Key)
	case a.Held != nil:
		text += fmt.Sprintf("held on %s as %s", a.Held.Node, a.Key)
	case a.S3 != nil:
		text += fmt.Sprintf("s3 %s/%s/%s", a.S3.Endpoint, a.S3.Bucket, a.S3.Key)
	case a.Raw != nil:
		text += "raw " + a.Raw.Data
	}
	return strings.TrimSuffix(text+" part "+a.SubPath, " part ")
}

func (s *story) orders(step string) string {
	for _, name := range slices.Sorted(maps.Keys(s.tasks)) {
		if strings.HasSuffix(name, step) {
			return cmp.Or(describeOrders(s.tasks[name]), "nothing\n")
		}
	}
	return "no such task\n"
}

func describeOrders(task *structs.Task) (text string) {
	for _, in := range task.Inputs {
		for _, part := range in.Parts {
			text += fmt.Sprintf("load %s: %s %v\n", strings.TrimSuffix(in.Path+"/"+part.Below, "/"), describeArtifact(part.Artifact), in.Credentials)
		}
	}
	saves := task.Artifacts
	if task.Log != nil {
		saves = append(slices.Clip(saves), *task.Log)
	}
	for _, out := range saves {
		text += fmt.Sprintf("save %s: %s %v\n", cmp.Or(out.Path, "the log"), describeArtifact(out.Artifact), out.Credentials)
	}
	for _, v := range task.Volumes {
		text += fmt.Sprintf("volume %s: host %q, claim %t\n", v.Name, v.HostPath, v.Claim != "")
		if v.Memory {
			text += fmt.Sprintf("volume %s: in memory, at most %d bytes\n", v.Name, v.SizeLimit)
		}
	}
	for _, m := range task.VolumeMounts {
		text += fmt.Sprintf("mount %+v\n", m)
	}
	if task.Limits != nil || task.Devices != nil {
		text += fmt.Sprintf("limits %v, devices %v\n", task.Limits, task.Devices)
	}
	if s := task.Security; s != nil {
		text += fmt.Sprintf("user %d, group %d\n", *s.RunAsUser, *s.RunAsGroup)
	}
	if task.Pull != nil {
		text += fmt.Sprintf("pull %v\n", *task.Pull)
	}
	if task.Readiness != nil {
		text += fmt.Sprintf("probe port %s\n", task.Readiness.TCPSocket.Port)
	}
	if task.ProgressFile != "" {
		text += "progress " + task.ProgressFile + "\n"
	}
	if r := task.Request; r != nil {
		text += fmt.Sprintf("%s %s %v within %s\n", r.Method, r.URL, r.Headers, r.Timeout)
	}
	for _, c := range task.Containers {
		text += fmt.Sprintf("container %s: role %d, after %v, %d tries, %q\n%s", c.Name, c.Role, c.After, c.Tries, c.Task.Command, describeOrders(c.Task))
	}
	return text
}

func (s *story) cleanups() string {
	var lines []string
	for cleanup := range state.All[*structs.Cleanup](s.world.View().Reader) {
		for _, a := range cleanup.Artifacts {
			lines = append(lines, fmt.Sprintf("%s deletes %s %v\n", cleanup.Node, describeArtifact(a.Artifact), a.Credentials))
		}
		for range cleanup.Claims {
			lines = append(lines, fmt.Sprintf("%s removes a claim\n", cleanup.Node))
		}
	}
	slices.Sort(lines)
	return cmp.Or(strings.Join(lines, ""), "nothing\n")
}

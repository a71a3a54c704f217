package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
)

func (s Style) Nodes(list []api.Node) []string {
	rows := [][]Text{heading("NAME", "STATUS", "TASKS", "CPU", "MEMORY", "DEVICES", "DRIVERS", "VERSION", "ID", "ABILITIES")}
	for _, n := range list {
		var devices []string
		for _, name := range structs.Resources(n.Capacity).Devices() {
			devices = append(devices, name+" "+reservedShare(n, name))
		}
		rows = append(rows, cells(n.Name, nodeStatus(n), taskCount(n), reservedShare(n, structs.ResourceCPU), reservedShare(n, structs.ResourceMemory),
			strings.Join(devices, ", "), strings.Join(n.Drivers, ","), nodeVersions(n), shortID(n.ID), strings.Join(n.Abilities, ",")))
	}
	return s.columns(rows)
}

// Node shows one node. disk is nil if the node has not answered.
func (s Style) Node(n api.Node, disk *api.NodeDisk, now time.Time) []string {
	var f Fields
	f.Add("Name", n.Name)
	f.Add("ID", n.ID)
	f.Add("Status", nodeStatus(n)+", for "+wholeSeconds(now.Sub(n.Since)))
	f.addAll("Problems", problemLines(n, now))
	if !n.DrainBy.IsZero() {
		f.Add("Deadline", n.DrainBy.Local().Format(time.DateTime))
	}
	if n.Draining {
		f.Add("Files", "its logs, artifacts and claims "+Move(n.Move))
	}
	f.Add("Tasks", taskCount(n))
	var reserved, taints []string
	for _, name := range slices.Sorted(maps.Keys(n.Capacity)) {
		reserved = append(reserved, name+" "+reservedShare(n, name))
	}
	for _, t := range n.Taints {
		taints = append(taints, strings.TrimSuffix(t.Key+"="+t.Value, "=")+":"+t.Effect)
	}
	f.addAll("Reserved", reserved)
	f.addAll("Disk", diskLines(disk))
	f.Add("Drivers", strings.Join(n.Drivers, ", "))
	f.Add("Version", versionText(n.Version))
	f.Add("Abilities", cmp.Or(strings.Join(n.Abilities, ", "), "none reported"))
	f.addAll("Supervisors", supervisors(n))
	f.addAll("Labels", pairs(n.Labels))
	f.addAll("Taints", taints)
	return s.Fields(f)
}

func diskLines(d *api.NodeDisk) []string {
	if d == nil {
		return []string{"unknown"}
	}
	size := func(n int64) string { return structs.FormatAmount(structs.ResourceMemory, n) }
	lines := []string{fmt.Sprintf("%s of a budget of %s: logs %s, artifacts %s", size(d.Logs.Bytes+d.Artifacts.Bytes), size(d.BudgetBytes), size(d.Logs.Bytes), size(d.Artifacts.Bytes))}
	if d.Logs.Evictions+d.Artifacts.Evictions > 0 {
		lines = append(lines, fmt.Sprintf("evicted since the agent started: %s, and the artifacts of %s", Count(int(d.Logs.Evictions), "log"), Count(int(d.Artifacts.Evictions), "task")))
	}
	return append(lines, fmt.Sprintf("%s of a keep budget of %s: claims %s, keyed artifacts %s", size(d.ClaimBytes+d.KeyedBytes), size(d.KeepBudgetBytes), size(d.ClaimBytes), size(d.KeyedBytes)))
}

// versionText is "unknown" for an agent of the first release, which reports no version.
func versionText(version string) string { return cmp.Or(version, "unknown") }

// nodeVersions gives a node's own version, and those of its retiring supervisors.
func nodeVersions(n api.Node) string {
	text := versionText(n.Version)
	for _, s := range n.Supervisors {
		if s.Retiring {
			text += " (retiring " + versionText(s.Version) + ")"
		}
	}
	return text
}

func supervisors(n api.Node) (lines []string) {
	for _, s := range n.Supervisors {
		line := fmt.Sprintf("process %d, version %s", s.PID, versionText(s.Version))
		if s.Retiring {
			line += ", finishing its tasks; abilities: " + cmp.Or(strings.Join(s.Abilities, ", "), "none reported")
		}
		lines = append(lines, line)
	}
	return lines
}

func nodeStatus(n api.Node) string {
	var remarks []string
	if len(n.Problems) > 0 {
		remarks = append(remarks, "unhealthy: "+strings.Join(lists.Map(n.Problems, func(p api.NodeProblem) string { return p.Part }), ", "))
	}
	if n.Draining {
		remarks = append(remarks, drainStatus(n))
	}
	if remarks == nil {
		return n.Status
	}
	return n.Status + " (" + strings.Join(remarks, "; ") + ")"
}

// problemLines gives each of a node's problems with its effect, and its remedy on the next line.
func problemLines(n api.Node, now time.Time) (lines []string) {
	for _, p := range n.Problems {
		barred := "tasks"
		if len(p.Disables) > 0 {
			barred = "tasks that need " + strings.Join(p.Disables, " or ")
		}
		lines = append(lines, fmt.Sprintf("%s: no new %s for %s, because %s", p.Part, barred, wholeSeconds(now.Sub(p.Since)), p.Cause), "  "+p.Remedy)
	}
	return lines
}

func taskCount(n api.Node) string { return fmt.Sprintf("%d/%d", n.Tasks, n.MaxTasks) }

// reservedShare gives how much of a resource is reserved, out of the node's capacity.
func reservedShare(n api.Node, resource string) string {
	return amount(resource, n.Reserved[resource]) + "/" + amount(resource, n.Capacity[resource])
}

// amount formats a quantity. It rounds memory, since a machine seldom has a whole number of GiB.
func amount(resource string, n int64) string {
	const gibibyte = 1 << 30
	if resource == structs.ResourceMemory && n > gibibyte && n%gibibyte != 0 {
		return fmt.Sprintf("%.1fGi", float64(n)/gibibyte)
	}
	return structs.FormatAmount(resource, n)
}

func shortID(id string) string { return id[:min(len(id), 8)] }

// Servers draws the servers as gossip sees them.
func (s Style) Servers(list []api.Server) []string {
	rows := [][]Text{heading("NAME", "STATUS", "ROLE", "RPC", "GOSSIP", "VERSION", "READS", "DATA", "ID")}
	for _, m := range list {
		rows = append(rows, cells(m.Name, m.Status, m.Role, m.RPCAddress, m.SerfAddress, m.Version, storedFormat(m.Format), serverData(m), m.ID))
	}
	return s.columns(rows)
}

func storedFormat(number int) string {
	if number == 0 {
		return ""
	}
	return "format " + strconv.Itoa(number)
}

func serverData(m api.Server) string {
	text := storedFormat(m.DataFormat)
	if m.Migrating {
		text += ", migrating"
	}
	if m.Encrypted {
		text += ", encrypted"
	}
	return text
}

// Peers draws the members of Raft.
func (s Style) Peers(list []api.Server) []string {
	rows := [][]Text{heading("NAME", "ROLE", "HEALTHY", "LAST ENTRY", "RPC", "ID")}
	for _, m := range list {
		healthy, last := "no", ""
		if m.Healthy {
			healthy = "yes"
		}
		if m.LastIndex > 0 {
			last = strconv.FormatUint(m.LastIndex, 10)
		}
		rows = append(rows, cells(m.Name, m.Role, healthy, last, m.RPCAddress, m.ID))
	}
	return s.columns(rows)
}

func (s Style) Tokens(list []api.Token, now time.Time) []string {
	rows := [][]Text{heading("NAME", "RIGHTS", "CREATED", "EXPIRES")}
	for _, t := range list {
		expires := "never"
		if left := t.ExpiresAt.Sub(now); left > 0 {
			expires = "in " + Duration(left)
		} else if !t.ExpiresAt.IsZero() {
			expires = "expired"
		}
		rows = append(rows, cells(t.Name, Rights(t.Rights), t.CreatedAt.Local().Format(time.DateTime), expires))
	}
	return s.columns(rows)
}

// Rights lists a token's rights, each with its namespace.
func Rights(rights map[string]api.Right) string {
	var words []string
	for _, namespace := range slices.Sorted(maps.Keys(rights)) {
		words = append(words, string(rights[namespace])+" "+namespace)
	}
	return strings.Join(words, ", ")
}

// Lock draws a lock with its holders, and its queue in order.
func (s Style) Lock(l api.Lock, now time.Time) []string {
	title := join(paint(Bold, l.Name), plain(fmt.Sprintf("  limit %d, %d held, %d waiting", l.Limit, l.Held, l.Waiting)))
	if l.Limit == 0 {
		title = join(title, paint(Yellow, " (paused)"))
	}
	lines := []string{s.unbounded().line(title)}
	if len(l.Holders)+len(l.Waiters) == 0 {
		return lines
	}

	home, _, _ := strings.Cut(l.Name, "/")
	rows := [][]Text{heading("  PLACE", "WORKFLOW", "PRIORITY", "FOR", "STEP")}
	add := func(users []api.LockUser, total int, place func(int) Text) {
		for i, u := range users {
			workflow, step := u.Workflow, strings.TrimPrefix(strings.TrimPrefix(u.Step, u.Workflow), ".")
			if u.Namespace != home {
				workflow = u.Namespace + "/" + workflow
			}
			rows = append(rows, []Text{place(i), plain(workflow), plain(strconv.Itoa(int(u.Priority))), plain(orDash(elapsed(u.Since, time.Time{}, now))), plain(orDash(step))})
		}
		if rest := total - len(users); rest > 0 {
			rows = append(rows, []Text{paint(Faint, "  …"), paint(Faint, fmt.Sprintf("and %d more", rest)), nil, nil, nil})
		}
	}
	add(l.Holders, l.Held, func(int) Text { return paint(Green, "  holds") })
	add(l.Waiters, l.Waiting, func(i int) Text { return paint(Yellow, "  "+strconv.Itoa(i+1)) })
	return append(lines, s.columns(rows)...)
}

package render

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
)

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

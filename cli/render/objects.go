package render

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
)

// Objects draws a list of objects of one kind.
func (s Style) Objects(list []api.Object, withNamespace bool, now time.Time) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "AGE")}
	if len(list) > 0 && list[0].Status != nil {
		rows[0] = heading("NAMESPACE", "NAME", "AGE", "SCHEDULE", "LAST", "NEXT", "ACTIVE", "MESSAGE")
	}
	for _, o := range list {
		row := cells(o.Metadata.Namespace, o.Metadata.Name, wholeSeconds(now.Sub(o.Metadata.CreationTimestamp)))
		if o.Status != nil {
			schedule, last, next := cronTimes(&o, now)
			row = append(row, cells(schedule, last, next, strconv.Itoa(len(o.Status.Active)), o.Status.Message)...)
		}
		rows = append(rows, row)
	}
	return s.columns(namespaced(rows, withNamespace))
}

// Object draws all of an object but its spec.
func (s Style) Object(o *api.Object, now time.Time) []string {
	var f Fields
	f.Add("Name", o.Metadata.Name)
	f.Add("Namespace", o.Metadata.Namespace)
	f.addAll("Labels", pairs(o.Metadata.Labels))
	if status := o.Status; status != nil {
		schedule, last, next := cronTimes(o, now)
		f.Add("Schedule", schedule)
		f.Add("Last", last)
		f.Add("Next", next)
		f.Add("Finished", fmt.Sprintf("%d succeeded, %d failed", status.Succeeded, status.Failed))
		var active []string
		for _, w := range status.Active {
			active = append(active, w.Name)
		}
		f.addAll("Active", active)
		f.Add("Message", status.Message)
	}
	return s.Fields(f)
}

func cronTimes(o *api.Object, now time.Time) (schedule, last, next string) {
	var cron spec.CronWorkflowSpec
	_ = json.Unmarshal(o.Spec, &cron) // What cannot be read is left blank.
	schedule = strings.TrimSpace(strings.Join(cron.AllSchedules(), ", ") + " " + cron.Timezone)
	if at := o.Status.LastScheduledTime; !at.IsZero() {
		last = wholeSeconds(now.Sub(at)) + " ago"
	}
	switch at := o.Status.NextScheduledTime; {
	case o.Status.Phase == "Stopped":
		next = "stopped"
	case cron.Suspended():
		next = "suspended"
	case at.IsZero():
		next = "never"
	default:
		next = "in " + wholeSeconds(at.Sub(now))
	}
	return schedule, last, next
}

func (s Style) ConfigMaps(list []api.ConfigMap, withNamespace bool) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "KEYS")}
	for _, m := range list {
		keys := len(m.Data) + len(m.BinaryData)
		if m.Status != nil {
			keys = max(keys, m.Status.Entries)
		}
		rows = append(rows, []Text{plain(m.Metadata.Namespace), plain(m.Metadata.Name), plain(strconv.Itoa(keys))})
	}
	return s.columns(namespaced(rows, withNamespace))
}

// ConfigMap draws one ConfigMap with its whole values.
func (s Style) ConfigMap(m *api.ConfigMap) []string {
	var f Fields
	f.Add("Name", m.Metadata.Name)
	f.Add("Namespace", m.Metadata.Namespace)
	f.addAll("Labels", pairs(m.Metadata.Labels))
	var data []string
	for _, pair := range pairs(m.Data) {
		data = append(data, strings.Split(strings.TrimSuffix(pair, "\n"), "\n")...)
	}
	f.addAll("Data", data)
	sizes := map[string]string{}
	for key, value := range m.BinaryData {
		sizes[key] = Count(len(value), "byte")
	}
	f.addAll("Binary data", pairs(sizes))
	if c := m.Status; c != nil {
		f.Add("Entries", fmt.Sprintf("%d (%s), and %d evicted", c.Entries, Count(c.Bytes, "byte"), c.Evictions))
		if c.Next != "" {
			f.Add("More", fmt.Sprintf("weir configmap get %s -n %s --after %s", m.Metadata.Name, m.Metadata.Namespace, c.Next))
		}
	}
	return s.Fields(f)
}

func (s Style) Secrets(list []api.Secret, withNamespace bool) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "KEYS")}
	for _, m := range list {
		rows = append(rows, cells(m.Metadata.Namespace, m.Metadata.Name, strings.Join(m.Keys, ",")))
	}
	return s.columns(namespaced(rows, withNamespace))
}

func (s Style) Secret(m *api.Secret) []string {
	var f Fields
	f.Add("Name", m.Metadata.Name)
	f.Add("Namespace", m.Metadata.Namespace)
	f.Add("Type", m.Type)
	f.addAll("Labels", pairs(m.Metadata.Labels))
	f.addAll("Keys", m.Keys)
	return s.Fields(f)
}

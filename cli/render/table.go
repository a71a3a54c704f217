package render

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
)

const gap = 2

// columns aligns rows of cells, which all have the same length.
func (s Style) columns(rows [][]Text) []string {
	if len(rows) == 0 {
		return nil
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cell.width())
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		var line Text
		for i, cell := range row[:len(row)-1] {
			line = append(line, cell.pad(widths[i]+gap)...)
		}
		lines[r] = s.line(trimEnd(append(line, row[len(row)-1]...)))
	}
	return lines
}

// trimEnd drops the padding before empty last cells, which must not count against the width.
func trimEnd(t Text) Text {
	for len(t) > 0 && strings.TrimSpace(t[len(t)-1].text) == "" {
		t = t[:len(t)-1]
	}
	return t
}

func heading(titles ...string) []Text {
	row := make([]Text, len(titles))
	for i, title := range titles {
		row[i] = paint(Faint, title)
	}
	return row
}

// namespaced drops the first column, which is the namespace, unless it is wanted.
func namespaced(rows [][]Text, wanted bool) [][]Text {
	if !wanted {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}

// Workflows draws a list of workflows. The status is a bare word, for the sake of awk and grep.
func (s Style) Workflows(list []api.WorkflowSummary, withNamespace bool, now time.Time) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "STATUS", "AGE", "DURATION", "PROGRESS", "MESSAGE")}
	for _, w := range list {
		_, color := look(w.Phase)
		took := dashed(elapsed(w.StartedAt, w.FinishedAt, now))
		rows = append(rows, []Text{
			plain(w.Namespace), plain(w.Name), paint(color, string(w.Phase)),
			plain(Duration(now.Sub(w.CreatedAt))), plain(took), plain(w.Progress), plain(w.Message),
		})
	}
	return s.columns(namespaced(rows, withNamespace))
}

// Archive draws a list of archived workflows, with the UIDs that tell those of one name apart.
func (s Style) Archive(list []api.WorkflowSummary, withNamespace bool, now time.Time) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "STATUS", "AGE", "DURATION", "UID")}
	for _, w := range list {
		_, color := look(w.Phase)
		rows = append(rows, []Text{
			plain(w.Namespace), plain(w.Name), paint(color, string(w.Phase)),
			plain(Duration(now.Sub(w.CreatedAt))), plain(dashed(elapsed(w.StartedAt, w.FinishedAt, now))), plain(w.UID),
		})
	}
	return s.unbounded().columns(namespaced(rows, withNamespace))
}

// dashed fills an empty cell, so that every row has as many words.
func dashed(cell string) string { return cmp.Or(cell, "-") }

// ConfigMaps draws a list of ConfigMaps.
func (s Style) ConfigMaps(list []api.ConfigMap, withNamespace bool) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "KEYS")}
	for _, m := range list {
		rows = append(rows, []Text{plain(m.Metadata.Namespace), plain(m.Metadata.Name), plain(strconv.Itoa(len(m.Data) + len(m.BinaryData)))})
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
	return s.Fields(f)
}

// Secrets draws a list of Secrets.
func (s Style) Secrets(list []api.Secret, withNamespace bool) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "KEYS")}
	for _, m := range list {
		rows = append(rows, cells(m.Metadata.Namespace, m.Metadata.Name, strings.Join(m.Keys, ",")))
	}
	return s.columns(namespaced(rows, withNamespace))
}

// Secret draws one Secret.
func (s Style) Secret(m *api.Secret) []string {
	var f Fields
	f.Add("Name", m.Metadata.Name)
	f.Add("Namespace", m.Metadata.Namespace)
	f.Add("Type", m.Type)
	f.addAll("Labels", pairs(m.Metadata.Labels))
	f.addAll("Keys", m.Keys)
	return s.Fields(f)
}

func cells(texts ...string) []Text {
	row := make([]Text, len(texts))
	for i, text := range texts {
		row[i] = plain(dashed(text))
	}
	return row
}

// Fields are named values, one a line.
type Fields struct{ rows [][]Text }

// Add adds a value, unless it is empty.
func (f *Fields) Add(name, value string) {
	if value != "" {
		f.add(name, plain(value))
	}
}

func (f *Fields) add(name string, value Text) {
	if name != "" {
		name += ":"
	}
	f.rows = append(f.rows, []Text{paint(Faint, name), value})
}

func (f *Fields) addAll(name string, values []string) {
	for _, value := range values {
		f.add(name, plain(value))
		name = ""
	}
}

// Fields draws named values. Long ones wrap, since this is where one comes to read them.
func (s Style) Fields(f Fields) []string { return s.unbounded().columns(f.rows) }

func pairs(m map[string]string) []string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, key+"="+m[key])
	}
	return list
}

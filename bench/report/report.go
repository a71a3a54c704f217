// Package report saves the benchmark's figures as Results, and Write puts them into the manual.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/weirflow/weir/bench/lab"
)

// Results are the latest figures of each workload, by its name. They are saved so that one workload can be measured again by itself.
type Results map[string][]lab.Figure

// Load reads what Save has written. A missing file has no results.
func Load(path string) (Results, error) {
	results := Results{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return results, nil
	} else if err != nil {
		return nil, err
	}
	return results, json.Unmarshal(data, &results)
}

// Save replaces the file.
func (r Results) Save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
}

// The table of figures lies between these markers.
const begin, end = "<!-- `make performance` writes from here -->\n", "<!-- to here -->"

// Write replaces the table between the page's markers, and writes the chart to an SVG file beside the page.
func Write(page string, figures []lab.Figure) error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the markers of the figures", page)
	}
	return errors.Join(
		os.WriteFile(page, []byte(before+begin+"\n"+table(figures)+"\n"+end+after), 0o644),
		os.WriteFile(strings.TrimSuffix(page, filepath.Ext(page))+".svg", []byte(chart(figures)), 0o644),
	)
}

func table(figures []lab.Figure) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Measured on %s.\n\n| Workload | Result | Target | Behind it |\n|---|---|---|---|\n", hardware())
	for _, f := range figures {
		target := f.Target()
		if !f.Met() {
			target += ": **missed**"
		}
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", f.Title(), f.Result(), target, f.Detail)
	}
	return text.String()
}

// hardware describes this machine, as far as the system tells.
func hardware() string {
	find := func(file, pattern string) string {
		text, _ := os.ReadFile(file) // Only Linux has these.
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return ""
	}
	text := fmt.Sprintf("%d cores", runtime.NumCPU())
	if model := find("/proc/cpuinfo", `model name\s*: (.*)`); model != "" {
		text += " (" + model + ")"
	}
	if kib, err := strconv.ParseFloat(find("/proc/meminfo", `MemTotal:\s*(\d+)`), 64); err == nil {
		text += fmt.Sprintf(" with %.0f GiB", kib/(1<<20))
	}
	return fmt.Sprintf("%s, %s/%s, %s", text, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

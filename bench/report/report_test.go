package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/bench/lab"
)

func TestFiguresReplaceTheEarlierOnes(t *testing.T) {
	dir := t.TempDir()
	page := filepath.Join(dir, "performance.md")
	if err := os.WriteFile(page, []byte("intro\n"+begin+"stale\n"+end+"\nmethod\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := Write(page, []lab.Figure{
		{What: "Chain", Value: 4.567, Unit: "× make", AtMost: new(4.0), Bars: []lab.Bar{{Workload: "A & B", System: "Weir", Milliseconds: 2}, {Workload: "A & B", System: "Peer", Milliseconds: 1000}}},
		{What: "Scheduler", Value: 12345.6, Unit: "a second", AtLeast: new(2.0), Simulated: true},
	}); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(page)
	for _, want := range []string{"intro\n", "| Chain | 4.57 × make | at most 4: **missed** |", "| Scheduler (simulated nodes) | 12346 a second | at least 2 |", "\nmethod\n"} {
		if !strings.Contains(string(text), want) || strings.Contains(string(text), "stale") {
			t.Errorf("the page lacks %q:\n%s", want, text)
		}
	}
	var picture struct {
		Dots []struct {
			X float64 `xml:"cx,attr"`
		} `xml:"g>circle"`
	}
	svg, _ := os.ReadFile(filepath.Join(dir, "performance.svg"))
	if err := xml.Unmarshal(svg, &picture); err != nil || len(picture.Dots) != 2 || picture.Dots[0].X >= picture.Dots[1].X || picture.Dots[1].X > left+plotWidth {
		t.Errorf("the chart has %+v (%v):\n%s", picture.Dots, err, svg)
	}
}

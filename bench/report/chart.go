package report

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"github.com/weirflow/weir/bench/lab"
)

// These sizes are in pixels.
const (
	chartWidth, left, plotWidth = 760, 120, 540
	top, barPitch, groupGap     = 40, 22, 34
)

// chart draws what a task costs each system, as SVG. The costs differ by factors of a thousand, so the scale is
// logarithmic. A bar's length would mislead on such a scale, so each system gets a dot.
func chart(figures []lab.Figure) string {
	var workloads []string
	bars := map[string][]lab.Bar{}
	least, most := 1.0, 1.0
	for _, f := range figures {
		for _, b := range f.Bars {
			if bars[b.Workload] == nil {
				workloads = append(workloads, b.Workload)
			}
			bars[b.Workload] = append(bars[b.Workload], b)
			least, most = min(least, b.Milliseconds), max(most, b.Milliseconds)
		}
	}
	from, to := math.Floor(math.Log10(least)), math.Ceil(math.Log10(most)+1e-9)
	xOf := func(ms float64) float64 { return left + plotWidth*(math.Log10(ms)-from)/(to-from) }

	var rows, grid strings.Builder
	y := top
	for _, workload := range workloads {
		y += groupGap
		fmt.Fprintf(&rows, `<text x="16" y="%d" font-weight="600">%s</text>`+"\n", y, html.EscapeString(workload))
		for _, b := range slices.SortedFunc(slices.Values(bars[workload]), func(a, b lab.Bar) int { return cmp.Compare(a.Milliseconds, b.Milliseconds) }) {
			colour, x := "#6b7c87", xOf(b.Milliseconds)
			y += barPitch
			if b.System == "Weir" {
				colour = "#0b7285"
			}
			fmt.Fprintf(&rows, `<g fill="%s"><text x="28" y="%d">%s</text><path d="M%d %dH%.0f" stroke="%[1]s" stroke-dasharray="1 3"/>`+
				`<circle cx="%.0[6]f" cy="%[5]d" r="6"/><text x="%.0[7]f" y="%[2]d">%[8]s ms</text></g>`+"\n",
				colour, y, html.EscapeString(b.System), left, y-4, x, x+12, lab.Number(b.Milliseconds))
		}
	}
	for power := from; power <= to; power++ {
		ms := math.Pow(10, power)
		fmt.Fprintf(&grid, `<path d="M%.0f %dV%d" stroke="#dde3e7"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle" fill="#6b7c87">%[5]g</text>`+"\n", xOf(ms), top+groupGap+6, y+12, y+28, ms)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="13" fill="#16242c">
<title>%[3]s</title>
<rect width="100%%" height="100%%" rx="8" fill="#fff"/>
<text x="16" y="30" font-size="16" font-weight="600">%[3]s</text>
%s%s</svg>
`, chartWidth, y+44, "Milliseconds a task, on a logarithmic scale; less is better", grid.String(), rows.String())
}

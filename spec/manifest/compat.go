package manifest

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/spec/manifest/internal/support"
	"github.com/weirflow/weir/spec/textfile"
)

// Verdict is what Weir does with a field, or with a file as a whole.
type Verdict string

// The verdicts, from best to worst. Invalid is for a mistake, whatever the field.
const (
	AsIs    Verdict = "as-is"
	Ignored Verdict = "ignored"
	Differs Verdict = "differs"
	Refused Verdict = "refused"
	Invalid Verdict = "invalid"
)

// Verdicts lists them from best to worst.
var Verdicts = []Verdict{AsIs, Ignored, Differs, Refused, Invalid}

// Runs reports whether a file with this verdict is accepted.
func (v Verdict) Runs() bool { return v == AsIs || v == Ignored || v == Differs }

// Compatibility says how well one file runs on Weir.
type Compatibility struct {
	File string `json:"file"`
	// Verdict is the worst of its findings.
	Verdict Verdict `json:"verdict"`
	// AsIs names the fields that run as in Argo, sorted.
	AsIs []string `json:"asIs"`
	// Findings are in the order of their positions. Each object lists a field only where it first occurs.
	Findings []Finding `json:"findings"`
}

// Finding is a field that does not run as in Argo, or a mistake.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	Field   string  `json:"field,omitempty"`
	Line    int     `json:"line,omitempty"`
	Column  int     `json:"column,omitempty"`
	Reason  string  `json:"reason"`
}

// Compat judges each source by the table that docs/reference/argo-compatibility.md shows. References resolve across them.
func Compat(sources []Source) []Compatibility {
	l := &loader{bundle: &Bundle{}, uses: make([][]support.Use, len(sources))}
	files := l.load(sources)
	all := make([]Compatibility, len(sources))
	for i, source := range sources {
		c := Compatibility{File: source.Name, Verdict: AsIs, AsIs: []string{}, Findings: []Finding{}}
		refusals := map[textfile.Point]bool{} // each is also among the faults, and must not be listed twice
		for _, use := range l.uses[i] {
			f := Finding{Verdict(use.Verdict), use.Field, use.At.Line(), use.At.Column(), use.Reason}
			if f.Verdict == Refused {
				refusals[textfile.Point{Line: f.Line, Column: f.Column}] = true
			}
			c.add(f)
		}
		for _, f := range files[i].Faults() {
			if !f.Warning && !refusals[f.Point] {
				c.add(Finding{Invalid, "", f.Line, f.Column, f.Message})
			}
		}
		slices.Sort(c.AsIs)
		c.AsIs = slices.Compact(c.AsIs)
		slices.SortStableFunc(c.Findings, func(a, b Finding) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
		all[i] = c
	}
	return all
}

func (c *Compatibility) add(f Finding) {
	if f.Verdict == AsIs {
		c.AsIs = append(c.AsIs, f.Field)
		return
	}
	c.Findings = append(c.Findings, f)
	if slices.Index(Verdicts, f.Verdict) > slices.Index(Verdicts, c.Verdict) {
		c.Verdict = f.Verdict
	}
}

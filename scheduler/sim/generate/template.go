package generate

import (
	"strconv"

	"github.com/weirflow/weir/scheduler/sim/dice"
	"github.com/weirflow/weir/spec"
)

// A task's command tells the fake node how it fares. The word after it tells its template from all others.
const (
	CommandSucceeds = "succeeds"
	CommandFlaky    = "flaky"
	CommandFails    = "fails"
)

// Label is on one node only, with the value "yes". Every template takes Input and gives Output.
const (
	Label  = "special"
	Input  = "in"
	Output = "out"
)

// template adds a template that runs about size tasks, and returns its name.
func (b *builder) template(size int) string {
	t := spec.Template{Inputs: spec.Inputs{Parameters: []spec.Parameter{{Name: Input, Default: new(spec.Text("none"))}}}}
	switch {
	case size > 1 || b.Roll(10):
		b.group(&t, size)
	case b.Roll(b.Suspends):
		b.suspend(&t)
	default:
		b.task(&t)
	}
	// Locks and retries around a group multiply its cost, and mostly end in the same few cycles.
	rarer := dice.Percent(min(size, 2))
	if b.Roll(b.Locks / rarer) {
		t.Synchronization = b.synchronization()
	}
	if t.Suspend == nil && b.Roll(b.Retries/rarer) {
		t.RetryStrategy = b.retryStrategy()
		if t.Synchronization != nil && b.Roll(25) {
			annotate(&t.Annotations, spec.AnnotationHoldLocks, dice.Pick(b.Dice, "true", "false"))
		}
	}
	b.vary(&t)
	t.Name = "t" + strconv.Itoa(len(b.templates))
	b.templates = append(b.templates, t)
	return t.Name
}

func (b *builder) task(t *spec.Template) {
	command := CommandSucceeds
	if b.Roll(b.Failures) {
		command = dice.Pick(b.Dice, CommandFlaky, CommandFlaky, CommandFails)
	}
	t.Container = &spec.Container{Command: []string{command, strconv.FormatUint(b.Uint64(), 36)}}
	b.mountClaims(t.Container)
	if b.Values > 0 {
		t.Container.Args = []string{"{{inputs.parameters." + Input + "}}", ParameterTag}
	}
	b.output(t, spec.ValueFrom{Path: "/tmp/out"})
	if b.Roll(b.Deadlines) {
		if b.Roll(50) {
			t.ActiveDeadlineSeconds = b.number(1, 4)
		} else {
			t.Timeout = b.seconds(1, 8)
		}
	}
	b.demands(t)
}

func (b *builder) suspend(t *spec.Template) {
	t.Suspend = &spec.Suspend{}
	if b.Roll(40) {
		t.Suspend.Duration = b.seconds(0, 6)
	}
	b.output(t, spec.ValueFrom{Supplied: &spec.Empty{}})
}

func (b *builder) output(t *spec.Template, from spec.ValueFrom) {
	if b.Values == 0 {
		return
	}
	from.Default = new(spec.Text(`["default"]`))
	output := spec.Parameter{Name: Output, ValueFrom: &from}
	if b.Roll(20) {
		output.GlobalName = "global"
	}
	t.Outputs.Parameters = []spec.Parameter{output}
}

func (b *builder) retryStrategy() *spec.RetryStrategy {
	r := &spec.RetryStrategy{
		Limit:       b.number(0, 2),
		RetryPolicy: dice.Pick(b.Dice, "", "", spec.RetryAlways, spec.RetryAlways, spec.RetryOnError),
	}
	if b.Roll(65) {
		r.Backoff = &spec.Backoff{Duration: b.seconds(1, 5), Factor: dice.Pick[spec.IntOrString](b.Dice, "", "2")}
		if b.Roll(b.Deadlines) {
			r.Backoff.MaxDuration = b.seconds(3, 15)
		}
	}
	return r
}

func (b *builder) number(low, high int) spec.IntOrString {
	return spec.IntOrString(strconv.Itoa(b.Between(low, high)))
}

func (b *builder) seconds(low, high int) string { return string(b.number(low, high)) + "s" }

package scheduler

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/selector"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// rerun is the manual retry. It records the intent and reopens the top step; the reset follows from a cursor,
// so the call costs the same at any size.
func (tx *txn) rerun(e *msg.RetryEvent) *msg.Error {
	h, reset := tx.header, structs.Reset{}
	if e.RestartSuccessful {
		reset.Selector = e.Selector
	}
	switch _, err := selector.Parse(e.Selector); {
	case err != nil:
		return msg.Errorf(msg.CodeInvalid, "%v", err)
	case !h.Phase.Finished():
		return msg.Errorf(msg.CodeConflict, "workflow %s is %s, and only a finished one can be retried", h.Name, h.Phase)
	case !h.Phase.Bad() && reset.Selector == "":
		return msg.Errorf(msg.CodeConflict,
			"workflow %s is Succeeded; to run some of its steps again, ask to restart successful ones and give a node field selector", h.Name)
	case h.Archived:
		if err := tx.leaveArchive(); err != nil {
			return err
		}
	}
	stored := new(*tx.Draft.Spec(h.ID))
	stored.Retries = append(slices.Clip(stored.Retries), structs.RetryRecord{
		At: tx.Now, Phase: h.Phase, Message: h.Message, RestartSuccessful: e.RestartSuccessful, Selector: e.Selector,
		Parameters: tx.parameterChanges(stored, e.Parameters),
	})
	tx.Draft.Put(stored)

	h.Phase, h.Message, h.StartedAt, h.FinishedAt, h.FinishedIndex, h.ExpiresAt = structs.PhaseRunning, "", tx.Now, 0, 0, 0
	h.Shutdown, h.Fault, h.Halted = "", "", false
	h.Retries++
	tx.dropPurgedClaims()
	top := tx.edit(structs.TopSeq)
	tx.flip(top, reset)
	if len(e.Parameters) > 0 {
		top.Review |= structs.ReviewParameters
	}
	tx.Draft.Put(&structs.Cursor{Workflow: h.ID, Step: structs.TopSeq})
	tx.retried = true
	return nil
}

func (tx *txn) parameterChanges(stored *structs.Spec, parameters []structs.NamedText) (changes []structs.ParameterChange) {
	for _, p := range parameters {
		change := structs.ParameterChange{Name: p.Name, To: p.Text}
		switch old := structs.FindParameter(stored.Parameters, p.Name); {
		case old == nil:
		case old.Hash != "" && tx.header.Chunks > 0:
			change.From = new("...")
		default:
			change.From = new(planning.Clip(tx.Draft.Text(tx.header.ID, old.Value)))
		}
		changes = append(changes, change)
	}
	return changes
}

// adopt makes a new workflow a retry of another's run.
func (tx *txn) adopt(copied *structs.Copy) {
	h, top := tx.header, tx.edit(structs.TopSeq)
	h.Tasks, h.TasksDone, h.LastSeq = copied.Header.Tasks, copied.Header.TasksDone, copied.Header.LastSeq
	h.OwnProgress, h.Bytes = copied.Header.OwnProgress, copied.Header.Bytes
	for _, data := range copied.Chunks {
		tx.addChunk(data)
	}
	top.Children, top.Phase, top.ClaimUses = copied.Top.Children, copied.Top.Phase, copied.Top.ClaimUses
	tx.flip(top, structs.Reset{})
	top.Phase, top.Review = structs.PhasePending, structs.ReviewAll|copied.Top.Review
	if copied.NewParameters {
		top.Review |= structs.ReviewParameters
	}
	// Reading the parameters keeps some of these. A large one cannot be read until the chunks are unpacked.
	stored := new(*tx.Draft.Spec(h.ID))
	stored.Parameters = slices.DeleteFunc(slices.Clone(copied.Parameters), func(p structs.Parameter) bool { return p.Hash != "" })
	tx.Draft.Put(stored)
}

// prepareReset does what a retry must before the workflow takes its locks, and reports whether that is done.
func (tx *txn) prepareReset(top *structs.Step) bool {
	top.Reset = new(*top.Reset)
	reset := top.Reset
	if reset.MatchAt == 0 {
		reset.MatchAt = structs.EntrySeq
		// Parameters that have been read stay as they are, whatever has become of their sources.
		if len(tx.Draft.Spec(tx.header.ID).Overrides()) > 0 || tx.read(structs.EntrySeq) == nil {
			tx.readParameters()
		}
	}
	picks, _ := selector.Parse(reset.Selector)
	hasGlobals := tx.hasGlobals()
	for (reset.Selector != "" || hasGlobals) && top.Halt == nil {
		s := state.First(tx.Draft.Steps(tx.header.ID, reset.MatchAt))
		if s == nil {
			reset.Selector = ""
			break
		}
		reset.MatchAt, tx.Work = s.Seq+1, tx.Work+planning.ReadWork
		if reset.Selector != "" && picks.Matches(tx.Draft.Reader, tx.header, s) && s.Restartable(tx.read) {
			tx.markBelow(structs.TopSeq, s, structs.MarkRestart)
		}
		tx.republish(s)
		if tx.yield(top, true) {
			return false
		}
	}
	return top.Halt == nil
}

// markBelow marks a step, and has those between it and root reopened. To restart an attempt is to restart its retry step.
// A hook runs again as a whole, and its owner stays.
func (tx *txn) markBelow(root structs.Seq, s *structs.Step, mark structs.Mark) {
	if mark == structs.MarkRestart && tx.isAttempt(s) {
		s = tx.read(s.Parent)
	}
	for {
		above := structs.MarkReopen
		if s.Role != structs.RoleChild {
			mark, above = structs.MarkRestart, structs.MarkClose
		}
		tx.edit(s.Seq).Mark = mark
		s, mark = tx.read(s.Parent), above
		if s.Seq == root || s.Mark.Reruns() {
			return
		}
	}
}

func (p *pass) retryWorkflow(e msg.RetryEvent) msg.Outcome {
	return p.act(e.WorkflowRef, func(tx *txn) *msg.Error { return tx.rerun(&e) })
}

// flip takes a finished step back to before its admission, with its children as they are.
// Each is reset once it is open again, so reopening goes top-down and honours every limit and lock.
func (tx *txn) flip(s *structs.Step, reset structs.Reset) {
	reset.Failed = s.Phase.Bad()
	if s.Kind == structs.KindTop {
		reset.Deciding = structs.DecidingChanges
	} else if s.Kind.IsBoundary() && !reset.WholeGroups {
		reset.Deciding = structs.DecidingDaemons
	}
	tx.withdraw(s)
	s.Reset, s.Mark = &reset, 0
	tx.header.Resetting++
	s.Stage, s.Phase, s.Message, s.FinishedAt = structs.StageAdmitting, structs.PhaseRunning, "", 0
	s.Outputs, s.Result, s.Execution, s.Halting = nil, nil, structs.Execution{}, structs.Halting{}
	s.Failing, s.Notified, s.Problem, s.OutputArtifacts, s.Waited = 0, 0, "", nil, nil
	switch s.Kind {
	case structs.KindRetry:
		s.FirstCounted, s.RanAt = s.Attempts()-1, tx.Now
	case structs.KindStepGroup, structs.KindLoop:
		s.Stage = structs.StageOpen
		s.SetNextChild(0)
	default:
		s.SetNextChild(0)
	}
}

func (tx *txn) endReset(s *structs.Step) {
	if s.Reset != nil {
		s.Reset = nil
		tx.header.Resetting--
	}
}

// reset deals with the children of a reopened step, and reports whether that is done. It erases on the way back
// over them, so that a stop at any point leaves no step without those that it depends on, and reopens on the way forward.
// In between it waits for the daemons that those need.
func (tx *txn) reset(s *structs.Step) bool {
	s.Reset = new(*s.Reset)
	reset := s.Reset
	if !tx.decide(s) {
		return false
	}
	for reset.At < 2*s.Width {
		if reset.At == s.Width && !tx.reviveDaemons(s) {
			return false
		}
		back, position := reset.At < s.Width, max(s.Width-1-reset.At, reset.At-s.Width)
		if child := tx.read(s.ChildSeq(position)); child != nil {
			switch fate := tx.fate(s, child); {
			case fate == structs.FateKeep:
			case back && !tx.clear(child.Seq, fate):
				tx.visitLater(s.Seq)
				return false
			case !back && fate != structs.FateErase:
				tx.reopen(s, tx.edit(child.Seq), fate)
			}
		}
		reset.At++
		if tx.yield(s, reset.At < 2*s.Width) {
			return false
		}
	}
	if s.Kind == structs.KindSteps {
		for s.Unstarted() > 0 && tx.read(s.ChildSeq(s.NextChild())) != nil {
			s.SetNextChild(s.NextChild() + 1)
		}
	}
	if s.Kind == structs.KindLoop && s.Items.Count != 0 {
		s.Width = s.Items.Count
	}
	tx.endReset(s)
	return true
}

// clear removes what a child's fate asks for, and reports whether that is done.
func (tx *txn) clear(seq structs.Seq, fate structs.Fate) bool {
	child := tx.edit(seq)
	switch fate {
	case structs.FateErase:
		child.Mark = structs.MarkRestart // in case a stop leaves it half erased
		return tx.erase(child)
	case structs.FateClose:
		for position := range child.Hooks {
			if hook := tx.read(child.HookSeq(position)); hook != nil && tx.runsOnClose(hook) && !tx.erase(hook) {
				return false
			}
		}
		return true
	default:
		return tx.eraseBlock(child.FirstHook, child.Hooks)
	}
}

func (tx *txn) reopen(parent, s *structs.Step, fate structs.Fate) {
	parent.Count(s.Phase, -1)
	parent.Open++
	if fate == structs.FateClose {
		s.Stage, s.Mark, s.Notified = structs.StageClosing, 0, 0
		tx.visit(s)
		return
	}
	tx.flip(s, structs.Reset{WholeGroups: parent.Reset.WholeGroups})
	// A step group or a loop is open already, and has no inputs.
	if s.Stage == structs.StageAdmitting {
		if err := tx.eval().RenewInputs(s); err != nil {
			tx.finish(s, structs.PhaseError, err.Error())
		}
	}
	tx.visit(s)
}

// erase removes a settled step and all below it, bottom-up, and reports whether the plan had room for that.
func (tx *txn) erase(s *structs.Step) bool {
	if !tx.eraseBlock(s.FirstHook, s.Hooks) {
		return false
	}
	// Erasing a retry step's attempt makes the one before its block.
	for again := true; again; again = s.Kind == structs.KindRetry && s.Width > 0 {
		if !tx.eraseBlock(s.First, s.Width) {
			return false
		}
		s = tx.read(s.Seq)
	}
	if s.Kind.Counts() && !s.Hidden {
		tx.header.Tasks--
		if s.Phase == structs.PhaseSucceeded {
			tx.header.TasksDone--
		}
		tx.header.OwnProgress = tx.header.OwnProgress.Plus(s.OwnProgress(), -1)
	}
	tx.countClaimUses(s, -1)
	tx.withdraw(s)
	tx.remove(s)
	if s.Role == structs.RoleChild {
		parent := tx.edit(s.Parent)
		parent.Count(s.Phase, -1)
		forgetAttempt(parent, s)
	}
	return true
}

func (tx *txn) eraseBlock(first structs.Seq, width int) bool {
	for end := first + structs.Seq(width); first < end; {
		s := state.First(tx.Draft.Block(tx.header.ID, first, int(end-first)))
		if s == nil {
			break
		}
		first = s.Seq + 1
		if !tx.erase(s) || tx.Spent() {
			return false
		}
	}
	return true
}

// fate is what a manual retry does to a child of a step that is being reset.
func (tx *txn) fate(parent, child *structs.Step) structs.Fate {
	reset := parent.Reset
	switch {
	case reset.Fates != nil:
		return reset.Fates[child.Position]
	case reset.WholeGroups && parent.Kind == structs.KindStepGroup:
		return structs.FateErase
	case child.Mark.Reruns() || (reset.Failed && (child.Phase.Bad() || child.Cut)):
		return tx.redo(child, reset)
	case child.Mark == structs.MarkClose || parent.Kind == structs.KindTop:
		return structs.FateClose
	default:
		return structs.FateKeep
	}
}

// forecast returns a function that tells the fate of any step, before the steps above it have been reopened.
// It does not foresee that a daemon's users run again.
func (tx *txn) forecast() (fateOf func(*structs.Step) structs.Fate) {
	reopened := map[structs.Seq]*structs.Step{structs.TopSeq: tx.read(structs.TopSeq)}
	fateOf = func(s *structs.Step) structs.Fate {
		parent, above := tx.read(s.Parent), structs.FateReopen
		if parent.Kind != structs.KindTop {
			above = fateOf(parent)
		}
		switch {
		case above == structs.FateErase, above == structs.FateReopen && s.Role != structs.RoleChild:
			return structs.FateErase
		case above == structs.FateClose && s.Role != structs.RoleChild && tx.runsOnClose(s):
			return structs.FateErase
		case above != structs.FateReopen, parent.Kind == structs.KindRetry && parent.First != s.Seq:
			return structs.FateKeep
		}
		if reopened[parent.Seq] == nil {
			// Each plan must do this again, so charging it could leave a wide DAG no allowance to get on with.
			work, flipped := tx.Work, new(*parent)
			flipped.Reset = &structs.Reset{Failed: parent.Phase.Bad()}
			flipped.Reset.Fates = tx.fixFates(flipped)
			reopened[parent.Seq], tx.Work = flipped, work+planning.ReadWork
		}
		return tx.fate(reopened[parent.Seq], s)
	}
	return fateOf
}

// runsOnClose reports whether a hook runs again when its owner has FateClose.
func (tx *txn) runsOnClose(hook *structs.Step) bool {
	return hook.Mark == structs.MarkRestart || (hook.Parent == structs.EntrySeq && tx.eval().Call(hook).Name == spec.ExitHook)
}

// redo is the fate of a step that must run again: it is reopened if there may be something in it to keep.
func (tx *txn) redo(s *structs.Step, reset *structs.Reset) structs.Fate {
	switch {
	case s.Mark == structs.MarkRestart || s.Succeeded+s.Failed+s.Errored == 0 || (reset.WholeGroups && s.Kind == structs.KindLoop):
		return structs.FateErase
	case s.Kind == structs.KindRetry:
		return tx.redo(tx.read(s.First), reset)
	default:
		return structs.FateReopen
	}
}

// fixFates returns the fates of children that depend on each other, or nil.
func (tx *txn) fixFates(s *structs.Step) []structs.Fate {
	if !s.Kind.IsBoundary() {
		return nil
	}
	children := make([]*structs.Step, s.Width)
	for position := range children {
		children[position] = tx.read(s.ChildSeq(position))
	}
	if s.Kind == structs.KindSteps {
		return tx.fatesOf(s, children, nil)
	}
	tolerated := tx.tolerated(s, children)
	fates := tx.fatesOf(s, children, tolerated)
	// A failure is not tolerated if the DAG would fail by it again with nothing run.
	template, again := tx.eval().Template(s), false
	selection, _ := tx.eval().Selection(s)
	fatal := make([]bool, s.Width)
	for _, position := range selection.Targets {
		fatal[position] = true
	}
	inherits := func(next int) bool { return fatal[next] && !ran(children[next]) }
	for position, task := range slices.Backward(template.Tasks) {
		stays := fates[position] == structs.FateKeep || fates[position] == structs.FateClose
		fatal[position] = stays && fails(task, children[position]) && (fatal[position] || slices.ContainsFunc(task.Dependents, inherits))
		if fatal[position] && tolerated[position] {
			tolerated[position], again = false, true
		}
	}
	if again {
		return tx.fatesOf(s, children, tolerated)
	}
	return fates
}

// fatesOf has the children run again that are marked or have failed, and erases all that follow them.
func (tx *txn) fatesOf(s *structs.Step, children []*structs.Step, tolerated []bool) []structs.Fate {
	template, fates := tx.eval().Template(s), make([]structs.Fate, s.Width)
	changes := func(position int) bool { return fates[position] != structs.FateKeep }
	revives := func(position int) bool { return isDead(children[position]) }
	for position, child := range children {
		switch {
		case child == nil,
			s.Kind == structs.KindSteps && position > 0 && changes(position-1),
			s.Kind == structs.KindDAG && slices.ContainsFunc(template.Tasks[position].Dependencies, changes):
			fates[position] = structs.FateErase
		case s.Kind == structs.KindDAG && child.Phase == structs.PhaseOmitted && slices.ContainsFunc(template.Tasks[position].Dependencies, revives):
			fates[position] = structs.FateErase
		case revives(position) && child.Kind != structs.KindLoop:
		case child.Mark.Reruns(),
			s.Reset.Failed && child.Phase.Bad() && (tolerated == nil || !tolerated[position]),
			s.Reset.Failed && child.Cut && !child.Phase.Bad():
			fates[position] = tx.redo(child, s.Reset)
			if s.Reset.WholeGroups && tx.eval().Compare(child, true).Mark == structs.MarkRestart {
				fates[position] = structs.FateErase
			}
		case child.Mark == structs.MarkClose:
			fates[position] = structs.FateClose
		}
	}
	return fates
}

// tolerated says of each task of a DAG whether the workflow went past it:
// some task after it succeeded, and its outcome keeps no target from succeeding.
func (tx *txn) tolerated(dag *structs.Step, children []*structs.Step) []bool {
	template := tx.eval().Template(dag)
	selection, _ := tx.eval().Selection(dag)
	passed, blocks, tolerated := make([]bool, dag.Width), make([]bool, dag.Width), make([]bool, dag.Width)
	for _, position := range selection.Targets {
		s := children[position]
		blocks[position] = s == nil || !excused(template.Tasks[position], s.Phase)
	}
	for position, task := range slices.Backward(template.Tasks) {
		for _, next := range task.Dependents {
			after := children[next]
			passed[position] = passed[position] || passed[next] || (after != nil && after.Phase == structs.PhaseSucceeded && ran(after))
			if blocks[next] && (after == nil || !ran(after)) && !allows(task, children[position], template.Tasks[next]) {
				blocks[position] = true
			}
		}
		tolerated[position] = passed[position] && !blocks[position]
	}
	return tolerated
}

// allows reports whether a task's outcome lets a dependent run, supposing that the other tasks do as it hopes.
func allows(task *program.Call, s *structs.Step, dependent *program.Call) bool {
	switch {
	case s == nil:
		return false
	case dependent.Depends == nil:
		return hasResult(task, s, lang.Bare)
	default:
		return dependent.Depends.Eval(func(o lang.Operand) bool { return o.Task != task.Name || hasResult(task, s, o.Result) })
	}
}

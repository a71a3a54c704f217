package structs

// Object is a WorkflowTemplate, ClusterWorkflowTemplate, CronWorkflow or PersistentVolumeClaim, as it was applied.
type Object struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	// Namespace is empty for a ClusterWorkflowTemplate.
	Kind, Namespace, Name string
	UID                   string
	CreatedAt             Time
	// Version is the index of the plan that last wrote it.
	Version             Index
	Labels, Annotations map[string]string
	// JSON is its spec.
	JSON []byte
	// AppliedSuspend is the value of suspend in a CronWorkflow's last applied file. JSON says whether it is suspended now.
	AppliedSuspend AppliedSuspend
}

// AppliedSuspend is the value of suspend in a file. It is empty for objects of format 1, which did not record it.
type AppliedSuspend string

const (
	SuspendUnset AppliedSuspend = "unset"
	SuspendFalse AppliedSuspend = "false"
	SuspendTrue  AppliedSuspend = "true"
)

func (*Object) Table() Table  { return TableObjects }
func (o *Object) Key() string { return string(newKey().text(o.Kind).text(o.Namespace).text(o.Name)) }

func ObjectBytes(objects []Object) (n int) {
	for i := range objects {
		n += len(objects[i].JSON)
	}
	return n
}

func ObjectScope(kind string) Scope { return Scope("o/" + kind) }

// Cron is the status of a CronWorkflow.
type Cron struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Namespace, Name string
	// Next is the next instant of its schedules, or zero. Last is the latest for which a workflow was started.
	Next, Last Time
	// Passed has the instants that came in time, as the last few unbroken series. They must not fire again if the clock is set back.
	Passed []Series
	// Active are its workflows that have not finished. Successes and Failures are those that have and are kept, oldest first.
	Active, Successes, Failures []WorkflowID
	Succeeded, Failed           int
	Stopped                     bool
	// Problem says why the last scheduled instant started no workflow.
	Problem string
	// Dropped counts the instants that were skipped because of limits.CronRunning, since the CronWorkflow last changed. LastDropped is the latest.
	Dropped     int
	LastDropped Time
	// Trimming is set while Successes or Failures are above their history limits, and further plans must archive the excess.
	Trimming bool
	// Deleted marks the row of a deleted CronWorkflow, which stays under another Name until its workflows are deleted too.
	Deleted bool
}

// Series is a schedule's instants from First to Last.
type Series struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	First, Last Time
}

func (*Cron) Table() Table  { return TableCrons }
func (c *Cron) Key() string { return NameKey(c.Namespace, c.Name) }

// The labels that say where a workflow came from, and the annotation of a cron's.
const (
	LabelTemplate           = "workflows.argoproj.io/workflow-template"
	LabelClusterTemplate    = "workflows.argoproj.io/cluster-workflow-template"
	LabelCron               = "workflows.argoproj.io/cron-workflow"
	AnnotationScheduledTime = "workflows.argoproj.io/scheduled-time"
)

// SystemNamespace holds the cluster's settings, in the ConfigMap SettingsName. Only an operator may write there.
const SystemNamespace, SettingsName = "weir-system", "settings"

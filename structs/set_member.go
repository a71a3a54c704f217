package structs

// SetMember is one container of a step that runs a containerSet. Argo shows it as a node of its own.
type SetMember struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Name                  string
	After                 []string
	Phase                 Phase
	Message               string
	StartedAt, FinishedAt Time
}

package structs

// TextBytes estimates the size of those parts of a step that users can make large.
func (s *Step) TextBytes() int {
	const memberBytes = 128
	return len(s.Path) + len(s.DisplayName) + len(s.Message) + ParametersWeight(s.Inputs) + ParametersWeight(s.Outputs) +
		ArtifactsWeight(s.InputArtifacts) + ArtifactsWeight(s.OutputArtifacts) + memberBytes*len(s.Members) + len(s.Note) + len(s.Problem) + s.LogTail.Bytes()
}

// ParametersWeight estimates the encoded size of parameters, without the large values that they refer to.
func ParametersWeight(parameters []Parameter) (n int) {
	for _, p := range parameters {
		n += 16 + len(p.Name) + len(p.Text) + len(p.Hash)
	}
	return n
}

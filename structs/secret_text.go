package structs

// SecretText is a large value of a Secret, stored once for all the live allocations that splice it into their tasks.
// Unlike a LargeValue it goes with the last of them, so that it never reaches the history.
type SecretText struct{ Hash, Text string }

func (*SecretText) Table() Table  { return TableSecretTexts }
func (t *SecretText) Key() string { return t.Hash }

// SecretUse is an index of the allocations that need a SecretText.
type SecretUse struct {
	Hash       string
	Allocation AllocationID
}

func (*SecretUse) Table() Table  { return TableSecretUses }
func (u *SecretUse) Key() string { return u.Hash + string(newKey().number(uint64(u.Allocation))) }

package ledger

// ResumableEntry is a journal's entry that holds a resumable record.
var ResumableEntry = encode(everyChange()[1])

// Decode returns the ledger of a journal that has one entry after its header.
func Decode(entry []byte) (*Ledger, error) {
	changes, err := decodeJournal([][]byte{encode(header{Format: formatVersion}), entry})
	return replay(changes), err
}

package fsm

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/structs"
)

// FormatVersion is the newest format that this binary reads, and that of the entries which it writes.
// A snapshot has the format of its state, so that older servers can read it until a leader raises the state's format.
const FormatVersion = 2

// firstEncryptedFormat is the first format whose entries and snapshots may be encrypted.
const firstEncryptedFormat = 2

// The two reasons for refusing stored data.
var (
	ErrNewerFormat = errors.New("it was written by a newer version of Weir")
	ErrCorrupt     = errors.New("it is damaged")
)

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// asDamage turns the errors of reading that mean damage into ErrCorrupt.
func asDamage(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return corrupt("it is cut short")
	case errors.As(err, new(encryption.DamageError)):
		return corrupt("%v", err)
	}
	return err
}

func checkVersion(version int) error {
	switch {
	case version == 0:
		return corrupt("it has no format version")
	case version > FormatVersion:
		return fmt.Errorf("%w: its format is %d, and this binary reads up to %d", ErrNewerFormat, version, FormatVersion)
	}
	return nil
}

func checkTable(table structs.Table) error {
	if !table.Valid() {
		return fmt.Errorf("it names table %d, which this version of Weir does not have", table)
	}
	return nil
}

func decodeRow(decoder *codec.Decoder, table structs.Table) (structs.Row, error) {
	if err := checkTable(table); err != nil {
		return nil, err
	}
	row := structs.Tables[table].New()
	if err := decoder.Decode(row); err != nil {
		return nil, fmt.Errorf("a row of the table %s does not fit this version of Weir: %w", table, err)
	}
	switch r := row.(type) {
	case *structs.Cluster:
		return row, checkVersion(r.DataFormat())
	case *structs.Allocation:
		// Every server would panic on it, after the restore had been committed.
		if isMissing(r.Task) {
			return nil, corrupt("an allocation lacks its task")
		}
	}
	return row, nil
}

// isMissing reports whether a task is nil, or that of one of its containers is.
func isMissing(task *structs.Task) bool {
	return task == nil || slices.ContainsFunc(task.Containers, func(c structs.Container) bool { return isMissing(c.Task) })
}

// checkFullyRead refuses data that goes on after the last value.
func checkFullyRead(decoder *codec.Decoder, data []byte) error {
	if left := len(data) - decoder.NumBytesRead(); left != 0 {
		return corrupt("%d bytes follow the last value", left)
	}
	return nil
}

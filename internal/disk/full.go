// Package disk writes files so that they survive a loss of power, and tells a full disk from other failures.
package disk

import (
	"errors"
	"slices"
	"strings"
	"syscall"
)

// IsFull reports whether err comes from a full disk, a spent quota or a limit on the size of files.
// It also compares the message, because bolt keeps only the text of an error in growing its file.
func IsFull(err error) bool {
	return err != nil && slices.ContainsFunc([]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}, func(full error) bool {
		return errors.Is(err, full) || strings.HasSuffix(err.Error(), full.Error())
	})
}

// Package view turns stored rows and the servers' replies into the types of the public API.
// Most functions are named for the type that they return. Start with Workflow and Step.
package view

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/weirflow/weir/structs"
)

// instant converts a stored time. It keeps milliseconds, since many steps take only a few.
func instant(t structs.Time) time.Time { return t.Std().Truncate(time.Millisecond) }

// version is Kubernetes's resourceVersion for an index.
func version(index structs.Index) string {
	if index == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(index), 10)
}

func asJSON[T any](part *T) json.RawMessage {
	if part == nil {
		return nil
	}
	data, _ := json.Marshal(part) // It came from JSON, so this cannot fail.
	return data
}

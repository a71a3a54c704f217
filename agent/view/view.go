// Package view turns stored rows into the types of the public API.
package view

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/weirflow/weir/structs"
)

// instant keeps milliseconds, since many steps take only a few.
func instant(t structs.Time) time.Time { return t.Std().Truncate(time.Millisecond) }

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
	data, _ := json.Marshal(part) // it came from JSON
	return data
}

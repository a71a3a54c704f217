//go:build !linux && !darwin

package machine

import "github.com/weirflow/weir/structs"

// Elsewhere the memory must be configured.

func memory() int64 { return 0 }

func confine(structs.Resources) {}

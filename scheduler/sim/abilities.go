package sim

import "github.com/weirflow/weir/structs"

// Able is the abilities of a node that takes any task.
const Able = structs.HostPrograms | structs.Images | structs.IgnoreImages | structs.Features

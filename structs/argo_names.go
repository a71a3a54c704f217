package structs

import (
	"hash/fnv"
	"strconv"
)

// ArgoID is Argo's ID for the step at path. It is only 32 bits wide, so it is for display and never a key.
func ArgoID(workflow, path string) string {
	if path == "" {
		return workflow
	}
	return workflow + "-" + nameHash(workflow+path)
}

// PodName is the name that Argo gives the pod of the step at path. template is empty for an inline one.
func PodName(workflow, path, template string) string {
	if path == "" {
		return workflow
	}
	prefix := workflow
	if template != "" {
		prefix += "-" + template
	}
	const maxPrefix = 242
	return prefix[:min(len(prefix), maxPrefix)] + "-" + nameHash(workflow+path)
}

func nameHash(name string) string {
	h := fnv.New32a()
	_, _ = h.Write([]byte(name))
	return strconv.FormatUint(uint64(h.Sum32()), 10)
}

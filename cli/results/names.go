package results

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

var unsafe = regexp.MustCompile(`[^A-Za-z0-9._()-]|^\.`)

// fileNames gives out the names within one folder. They differ even on a file system that ignores case.
type fileNames map[string]int

func (f fileNames) take(label string) string {
	const longest = 120
	name := unsafe.ReplaceAllString(label, "_")
	if len(name) > longest || name == "" {
		sum := sha256.Sum256([]byte(label))
		name = fmt.Sprintf("%.*s-%x", longest-9, name, sum[:4])
	}
	key := strings.ToLower(name)
	f[key]++
	if f[key] > 1 {
		return fmt.Sprintf("%s~%d", name, f[key])
	}
	return name
}

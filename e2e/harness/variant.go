package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
)

// BuildWith builds a weir whose main package also imports a hook, which may refer to Go's runtime. It returns the binary's path.
func BuildWith(hook string) (string, error) {
	variant := binary + "-" + path.Base(hook)
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {Path("hook.go"): variant + ".go"}})
	if err == nil {
		err = os.WriteFile(variant+".json", overlay, 0o600)
	}
	if err == nil {
		err = os.WriteFile(variant+".go", fmt.Appendf(nil, "package main\n\nimport _ %q\n", hook), 0o600)
	}
	if err != nil {
		return "", err
	}
	return variant, run(root, "go", "build", "-buildvcs=false", "-overlay", variant+".json", "-ldflags", "-checklinkname=0", "-o", variant, ".")
}

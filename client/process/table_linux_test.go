package process

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
)

func TestAnEnvironmentIsReadWholeAcrossExecs(t *testing.T) {
	// Each env replaces itself by the next. Many variables make that take long, and the marker is the last.
	chain := exec.Command("env", append(slices.Repeat([]string{"env"}, 20), "cat")...)
	chain.Env = []string{"PATH=" + os.Getenv("PATH")}
	for i := range 5000 {
		chain.Env = append(chain.Env, fmt.Sprintf("V%d=x", i))
	}
	chain.Env = append(chain.Env, markerEntry("m"))
	input, err := chain.StdinPipe()
	if err == nil {
		err = chain.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = input.Close()
		_ = chain.Wait()
	}()
	for range 200 {
		if got := environmentOf(chain.Process.Pid); !slices.Contains(got, markerEntry("m")) {
			t.Fatalf("read only %d variables", len(got))
		}
	}
}

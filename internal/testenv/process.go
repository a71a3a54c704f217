package testenv

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// ownProcess is the variable that is set in a process which runs one test for its parent.
const ownProcess = "WEIR_TEST_OWN_PROCESS"

// InOwnProcess gives a test a process to itself. In the parent it runs the test again in a child process, takes over
// its result, and returns false; the caller then returns. In the child it returns true.
func InOwnProcess(t *testing.T) bool { return inProcess(t, nil) }

func inProcess(t *testing.T, attributes *syscall.SysProcAttr) bool {
	if os.Getenv(ownProcess) != "" {
		return true
	}
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	test := exec.Command(self, "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	test.Env, test.SysProcAttr = append(os.Environ(), ownProcess+"=1"), attributes
	printed, err := test.CombinedOutput()
	switch _, failed := errors.AsType[*exec.ExitError](err); {
	case failed:
		t.Fatalf("%v:\n%s", err, printed)
	case err != nil:
		Lacks(t, "a process of its own", err)
	case strings.Contains(string(printed), "--- SKIP: "):
		Lacks(t, "what it skipped for", errors.New(string(printed)))
	case !strings.Contains(string(printed), "--- PASS: "+t.Name()+" "):
		t.Fatalf("it did not run:\n%s", printed)
	}
	return false
}

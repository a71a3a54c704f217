package api_test

import (
	"context"
	"log"
	"os"
	"testing"

	weir "github.com/weirflow/weir/agent"
)

// TestMain gives the examples a real agent, which they find as any program would.
func TestMain(m *testing.M) {
	weir.RunSupervisorIfAsked()
	a, err := weir.Start(context.Background(), weir.Config{Dev: true, Drivers: []string{"raw_exec"}, Network: weir.Network{HTTPAddr: "127.0.0.1:0"}})
	if err != nil {
		log.Fatal(err)
	}
	for name, value := range map[string]string{"WEIR_ADDR": a.HTTPAddr(), "WEIR_NAMESPACE": "", "WEIR_TOKEN": "", "WEIR_CACERT": ""} {
		if err := os.Setenv(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
	if err := a.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
}

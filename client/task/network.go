package task

import (
	"errors"

	"github.com/weirflow/weir/structs"
)

// hostNetwork reports whether the task asks for the host's network, and may have it.
func (t *Task) hostNetwork() bool { return t.spec.HostNetwork && t.settings.Consent.HostNetwork }

// hasOwnNetwork reports whether the task's driver gives it a network apart from the host's.
func (t *Task) hasOwnNetwork() bool {
	if t.resumed != nil {
		return false // Nothing is known of it, and it has started.
	}
	return t.driver.Runs == structs.Images && t.settings.Drivers.Abilities.Has(structs.OwnNetworks) && !t.hostNetwork()
}

// checkHostNetwork refuses hostNetwork on a node that has not consented, unless the task would share the host's network anyway.
func (t *Task) checkHostNetwork() error {
	const needs = "hostNetwork needs a node whose agent has -allow-host-network"
	switch {
	case !t.spec.HostNetwork || !t.hasOwnNetwork():
		return nil
	case t.driver.UsesEngine():
		// The first release ran such tasks on the engine's bridge, so workflows that work there go on working.
		t.addNote(needs + ", so the task runs on the engine's bridge")
		return nil
	default:
		return errors.New(needs)
	}
}

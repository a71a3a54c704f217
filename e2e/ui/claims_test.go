package ui

import "testing"

func TestTheClusterPageShowsClaimsAndWhatADrainLeaves(t *testing.T) {
	a, b := dev(t, "/ui/cluster", "-name", "only")
	a.Run(0, "apply", a.File("claim.yaml", "kind: PersistentVolumeClaim\nmetadata: {name: cache}\nspec: {}\n"))
	b.sees("tr", "cache", "default", "Not mounted yet")
	a.Submit("metadata: {name: w}\nspec: {entrypoint: m, volumes: [{name: v, persistentVolumeClaim: {claimName: cache}}], templates: " +
		"[{name: m, container: {command: [echo], volumeMounts: [{name: v, mountPath: " + a.Dir + "/v}]}}]}\n")
	b.sees("tr", "cache", "only", "Ready")
	a.Run(0, "node", "drain", "only", "--wait")
	b.sees(".node", "stay on it", "no other node")
	b.sees("tr", "cache", "Ready, draining")
}

func TestTheClusterPageFollowsKeyedArtifacts(t *testing.T) {
	a, b := dev(t, "/ui/cluster", "-name", "only")
	b.sees(".node", "Disk budget", "Keep budget")
	a.Submit("metadata: {name: w}\nspec: {entrypoint: m, templates: [{name: m, container: {command: [touch, " + a.Dir + "/out]}, " +
		"outputs: {artifacts: [{name: out, path: " + a.Dir + "/out, s3: {key: reports/march}}]}}]}\n")
	b.sees("tr", "reports/march", "default", "only")
}

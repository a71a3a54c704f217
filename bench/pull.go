package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/weirflow/weir/bench/lab"
)

// coldPull compares `weir image pull` with `docker pull`, each of which starts with none of the image, and ends with all of it unpacked.
func coldPull(l *lab.Lab) {
	const what = "the cold pull"
	if l.Archive == "" {
		fmt.Fprintf(os.Stderr, "bench: skipping %s: pass -image\n", what)
		return
	}
	if !installed("docker-registry", what) || !hasEngine(l, what) {
		return
	}
	reference := lab.Must(name.ParseReference(startRegistry(l) + "/weir-bench:1"))
	lab.Check(remote.Write(reference, lab.Must(tarball.ImageFromPath(l.Archive, nil)), remote.WithContext(l.Ctx)))
	layers, bytes := lab.Must(lab.Must(remote.Image(reference, remote.WithContext(l.Ctx))).Manifest()).Layers, int64(0)
	for _, layer := range layers {
		bytes += layer.Size
	}

	// Each side starts after a sync, so that neither pays for writing what the other has left in the kernel's cache.
	times := l.Alternate(func() float64 {
		a := imageAgent(l, "oci")
		runProgram(l, "sync")
		return lab.Timed(func() { runProgram(l, "env", "WEIR_ADDR="+a.HTTP, l.Binary, "image", "pull", reference.String()) })
	}, func() float64 {
		removeLater(l, reference.String())
		runProgram(l, "sync")
		var printed string
		seconds := lab.Timed(func() { printed = docker(l, "pull", reference.String()) })
		if strings.Count(printed, "Pull complete") < len(layers) {
			lab.Failf("the engine already had some of the image:\n%s", printed)
		}
		return seconds
	})
	l.Report(lab.Figure{
		What: "Cold pull from a registry on loopback", Value: times.Ratio, Unit: "× `docker pull`", AtMost: new(1.0),
		Detail: fmt.Sprintf("%s s; Docker %s s; %d layers, %s MiB compressed", lab.Number(times.A), lab.Number(times.B), len(layers), lab.Number(float64(bytes)/(1<<20))),
	})
}

// startRegistry starts Debian's docker-registry on loopback, and returns its address.
func startRegistry(l *lab.Lab) string {
	address, dir := lab.FreeAddress(), l.Dir()
	config := filepath.Join(dir, "config.yml")
	lab.Check(os.WriteFile(config, fmt.Appendf(nil, "{version: 0.1, storage: {filesystem: {rootdirectory: %q}}, http: {addr: %q}}", dir, address), 0o644))
	registry := newHTTPClient(l, address)
	l.AwaitReady(l.Start("docker-registry", "serve", config), func() bool { return registry.answers("/v2/") })
	return address
}

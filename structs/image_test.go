package structs

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs/limits"
)

func TestSpellingsOfAnImageShareAKey(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	images := map[ImageKey]string{0: ""}
	for _, spellings := range [][]string{
		{"busybox", "busybox:latest", "library/busybox", "docker.io/busybox", "docker.io/library/busybox:latest", "index.docker.io/library/busybox"},
		{"busybox:1", "docker.io/library/busybox:1"},
		{"busybox" + digest, "docker.io/library/busybox:1" + digest},
		{"team/busybox", "docker.io/team/busybox:latest"},
		{"localhost:5000/busybox", "localhost:5000/busybox:latest"},
		{"localhost:5000/library/busybox"},
	} {
		key := KeyOfImage(spellings[0])
		if other, taken := images[key]; taken {
			t.Errorf("%q has the key of %q", spellings[0], other)
		}
		images[key] = spellings[0]
		for _, name := range spellings {
			if KeyOfImage(name) != key {
				t.Errorf("%q and %q have different keys", name, spellings[0])
			}
		}
	}
}

func TestANodeForgetsItsOldestImage(t *testing.T) {
	most := ImageKey(limits.NodeImages.Max)
	var full Node
	for image := range most + 1 {
		full.AddImage(image)
		full.AddImage(image)
	}
	stored := slices.Clone(full.Images)
	if len(stored) != int(most) || !full.HasImage(1) || full.HasImage(0) {
		t.Fatalf("at the limit the node has %v", stored)
	}
	over, less := full, full
	over.AddImage(most + 1)
	if len(over.Images) != int(most) || over.HasImage(1) || !over.HasImage(2) || !over.HasImage(most+1) {
		t.Errorf("beyond the limit the node has %v", over.Images)
	}
	less.RemoveImage(2)
	if len(less.Images) != int(most)-1 || less.HasImage(2) {
		t.Errorf("after a removal the node has %v", less.Images)
	}
	if !slices.Equal(full.Images, stored) {
		t.Error("a change to a copy reached the stored row")
	}
}

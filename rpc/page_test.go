package rpc

import (
	"testing"

	"github.com/weirflow/weir/structs/msg"
)

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"", "?", "gA", cursorAt("default/a"), cursorAt(numberPosition(uint64(300))), "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "\x80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if position, ok := positionOf(cursorAt(text)); text != "" && (!ok || position != text) {
			t.Errorf("the position %q comes back as %q", text, position)
		}
		// As a position, the text gets past the checksum.
		for _, cursor := range []string{text, cursorAt(text)} {
			p, _, err := parseNumberedPaging(msg.PageOptions{After: cursor})
			if err != nil && msg.CodeOf(err) != msg.CodeInvalid || err == nil && cursor != "" && cursorAt(p.after) != cursor {
				t.Errorf("the cursor %q gives %+v, %v", cursor, p, err)
			}
		}
	})
}

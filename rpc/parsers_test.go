package rpc

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs/msg"
)

func TestOnlyLargeFilesWaitForALargeFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &endpoints{Config: Config{Store: state.NewStore()}, parsers: newParserSlots()}
		send := func(bytes int, takes time.Duration) error {
			ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), callerKey{}, caller{}), time.Second)
			defer cancel()
			read := func(*msg.FileRequest, manifest.Options) *manifest.Bundle {
				time.Sleep(takes)
				return &manifest.Bundle{}
			}
			_, _, err := parse(ctx, e, &msg.FileRequest{Namespace: "default", Data: make([]byte, bytes)}, read,
				func(file) (msg.ApplyEvent, error) { return msg.ApplyEvent{}, nil })
			return err
		}
		slow := make(chan error)
		go func() { slow <- send(smallFileBytes+1, time.Minute) }()
		synctest.Wait()
		if small, large := send(smallFileBytes, 0), send(smallFileBytes+1, 0); small != nil || !errors.Is(large, context.DeadlineExceeded) {
			t.Errorf("meanwhile a small file got %v, and a large one %v", small, large)
		}
		if err := errors.Join(<-slow, send(smallFileBytes+1, 0)); err != nil {
			t.Error(err)
		}
	})
}

package server

import (
	"context"
	"errors"
	"testing"

	"github.com/hashicorp/raft"
)

func TestAnEpochEndsOnlyWhenTheWayChanges(t *testing.T) {
	var leader raft.ServerID
	g := gate{self: "self", leader: func() (raft.ServerAddress, raft.ServerID) { return raft.ServerAddress(leader), leader }}
	lead := func(id raft.ServerID) func() { return func() { leader = id } }
	begin := func() { g.open(&term{life: t.Context()}) }
	for _, step := range []struct {
		name         string
		act          func()
		ends, serves bool
	}{
		{name: "another leads", act: lead("other"), ends: true},
		{name: "the watcher hears of it late", act: func() { g.current() }},
		{name: "a term opens that is already lost", act: begin},
		{name: "nobody leads", act: lead(""), ends: true},
		{name: "this server leads", act: func() { leader = "self"; begin() }, ends: true, serves: true},
		{name: "the watcher hears of that late", act: func() { g.current() }, serves: true},
		{name: "it begins anew", act: begin, ends: true, serves: true},
		{name: "it is deposed before its term has ended", act: lead("other"), ends: true},
	} {
		before := g.current()
		step.act()
		after := g.current()
		if ended := errors.Is(context.Cause(before.life), errLeaderChanged); ended != step.ends {
			t.Errorf("%s: the epoch has ended: %t", step.name, ended)
		}
		if after.life.Err() != nil || after.id != leader || after.serves() != step.serves {
			t.Errorf("%s: the way is now %+v, serves %t, ended by %v", step.name, after.way, after.serves(), context.Cause(after.life))
		}
	}
	last := g.current()
	g.close()
	if last.life.Err() == nil {
		t.Error("the epoch outlives the gate")
	}
}

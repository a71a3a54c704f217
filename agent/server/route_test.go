package server

import (
	"context"
	"errors"
	"testing"

	"github.com/hashicorp/raft"
)

func TestARouteIsCancelledOnlyWhenTheLeaderChanges(t *testing.T) {
	var leader raft.ServerID
	r := router{self: "self", leader: func() (raft.ServerAddress, raft.ServerID) { return raft.ServerAddress(leader), leader }}
	lead := func(id raft.ServerID) func() { return func() { leader = id } }
	begin := func() { r.setLeadership(&leadership{ctx: t.Context()}) }
	for _, step := range []struct {
		name         string
		act          func()
		ends, serves bool
	}{
		{name: "another leads", act: lead("other"), ends: true},
		{name: "the watcher hears of it late", act: func() { r.current() }},
		{name: "a leadership begins that is already lost", act: begin},
		{name: "nobody leads", act: lead(""), ends: true},
		{name: "this server leads", act: func() { leader = "self"; begin() }, ends: true, serves: true},
		{name: "the watcher hears of that late", act: func() { r.current() }, serves: true},
		{name: "it begins anew", act: begin, ends: true, serves: true},
		{name: "it is deposed before its leadership has ended", act: lead("other"), ends: true},
	} {
		before := r.current()
		step.act()
		after := r.current()
		if ended := errors.Is(context.Cause(before.ctx), errLeaderChanged); ended != step.ends {
			t.Errorf("%s: the route is cancelled: %t", step.name, ended)
		}
		if after.ctx.Err() != nil || after.id != leader || after.serves() != step.serves {
			t.Errorf("%s: the route is now %+v, serves %t, ended by %v", step.name, after, after.serves(), context.Cause(after.ctx))
		}
	}
	last := r.current()
	r.close()
	if last.ctx.Err() == nil {
		t.Error("the route outlives the router")
	}
}

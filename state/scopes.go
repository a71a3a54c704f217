package state

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// scopeSet works out which blocking queries a plan's rows can change. The scheduler never names a scope,
// so it cannot forget one.
type scopeSet struct {
	// after reads the state as the plan leaves it.
	after     Reader
	bumps     map[structs.Scope]bool
	drops     []structs.Scope
	workflows map[structs.WorkflowID]bool
	// shrunk has the lists from which a workflow was removed.
	shrunk map[string]bool
}

func newScopeSet(after Reader) *scopeSet {
	return &scopeSet{after: after, bumps: map[structs.Scope]bool{}, workflows: map[structs.WorkflowID]bool{}, shrunk: map[string]bool{}}
}

func (s *scopeSet) add(row structs.Row, deleted bool) {
	switch r := row.(type) {
	case *structs.Workflow:
		s.addWorkflow(r.ID)
		if !r.Deleting {
			s.addLists(r)
		}
	case *structs.Spec:
		if header := s.addWorkflow(r.Workflow); header != nil {
			s.addLists(header)
		}
	case *structs.Name:
		if deleted {
			s.drops = append(s.drops, structs.WorkflowScope(r.Namespace, r.Name))
		}
	case *structs.Listing:
		s.bumps[structs.ListScope(r.Namespace)] = true
		if deleted {
			s.shrunk[r.Namespace] = true
		}
	case *structs.Step:
		if !s.workflows[r.Workflow] {
			s.addWorkflow(r.Workflow)
		}
		if r.Allocation != 0 && !r.ShownPhase().Finished() {
			s.bumps[structs.ScopeAllocations] = true
		}
	case *structs.Global:
		s.addWorkflow(r.Workflow)
	case *structs.Node:
		s.bumps[structs.ScopeNodes] = true
		if deleted {
			s.drops = append(s.drops, structs.FeedScope(r.ID))
		} else if r.Registered == s.after.Cluster().Index {
			// A node drops the replies that are older than its registration.
			s.addFeed(r.ID)
		}
		if r.Move.Copying() && r.Move.Ordered == s.after.Cluster().Index {
			s.addFeed(r.Move.To)
		}
	case *structs.Claim, *structs.KeyedArtifact:
		// The lists of these show their nodes, so they share that scope.
		s.bumps[structs.ScopeNodes] = true
	case *structs.Allocation:
		s.addFeed(r.Node)
		s.bumps[structs.ScopeAllocations] = true
	case *structs.Cleanup:
		s.addFeed(r.Node)
	case *structs.Lock, *structs.Holder:
		s.bumps[structs.ScopeLocks] = true
	case *structs.Waiter:
		if r.Queue.Kind == structs.QueueLock {
			s.bumps[structs.ScopeLocks] = true
		}
	case *structs.Secret:
		s.addObject(structs.ScopeSecrets, structs.SecretScope(r.Namespace, r.Name), deleted)
	case *structs.Object:
		s.bumps[structs.ObjectScope(r.Kind)] = true
		if r.Kind == spec.KindPersistentVolumeClaim {
			s.bumps[structs.ScopeNodes] = true
		}
	case *structs.Cron:
		s.bumps[structs.ObjectScope(spec.KindCronWorkflow)] = true
	case *structs.Token:
		s.bumps[structs.ScopeTokens] = true
	case *structs.ConfigMap:
		s.addObject(structs.ScopeConfigMaps, structs.ConfigMapScope(r.Namespace, r.Name), deleted)
	case *structs.Cache:
		// It is written with every change to its entries' texts. When it is dropped, its ConfigMap changes too.
		if !deleted && !r.Dropped {
			s.addObject(structs.ScopeConfigMaps, structs.ConfigMapScope(r.Namespace, r.Name), false)
		}
	}
}

func (s *scopeSet) addObject(list, own structs.Scope, deleted bool) {
	s.bumps[list] = true
	if deleted {
		s.drops = append(s.drops, own)
	} else {
		s.bumps[own] = true
	}
}

// addWorkflow bumps a workflow and returns its header, unless no query can see it any more.
func (s *scopeSet) addWorkflow(id structs.WorkflowID) *structs.Workflow {
	s.workflows[id] = true
	header := s.after.Workflow(id)
	if header == nil || header.Deleting {
		return nil
	}
	s.bumps[header.Ref().Scope()] = true
	return header
}

// addFeed bumps a node's feed, unless the plan deletes the node.
func (s *scopeSet) addFeed(node structs.NodeID) {
	if scope := structs.FeedScope(node); !s.bumps[scope] && s.after.Node(node) != nil {
		s.bumps[scope] = true
	}
}

func (s *scopeSet) addLists(header *structs.Workflow) {
	for _, list := range header.Lists() {
		s.bumps[structs.ListScope(list)] = true
	}
}

// sorted returns the scopes to bump and to drop. It drops the scope of a list that is now empty,
// or every namespace that was ever used would keep a version row.
func (s *scopeSet) sorted() (bumps, drops []structs.Scope) {
	for _, list := range slices.Sorted(maps.Keys(s.shrunk)) {
		if First(s.after.Workflows(list, 0)) == nil {
			delete(s.bumps, structs.ListScope(list))
			s.drops = append(s.drops, structs.ListScope(list))
		}
	}
	return slices.Sorted(maps.Keys(s.bumps)), s.drops
}

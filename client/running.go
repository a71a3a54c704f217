package client

import (
	"sync"

	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
)

// Running is the number of tasks that run on the node. It is right even while no server can be reached.
func (c *Client) Running() int {
	c.tasks.mu.Lock()
	defer c.tasks.mu.Unlock()
	return len(c.tasks.running)
}

// tasks follows what runs from the supervisor's news, so that counting them asks nothing of it.
type tasks struct {
	mu      sync.Mutex
	running map[structs.AllocationID]bool
}

func (t *tasks) follow(news *proto.News) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if news.Surveyed || t.running == nil {
		t.running = make(map[structs.AllocationID]bool, len(news.Running))
	}
	for _, id := range news.Running {
		t.running[id] = true
	}
	// These may be from before the survey too, but then any end that it knew of is among them.
	for _, report := range news.Reports {
		if report.End == nil {
			t.running[report.ID] = true
		} else {
			delete(t.running, report.ID)
		}
	}
}

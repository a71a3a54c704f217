// Package supervisor is the process that owns a node's tasks, and the agent's connection to it.
//
// The supervisor is the agent's own binary, run again in a session of its own. It starts tasks, keeps their logs and
// journals what it has done. The agent only relays orders and reports, and any order may be given twice. So the
// agent can be killed at any instant: its successor gives the open orders again and hears every unconfirmed report.
//
// The supervisor exits when it has no agent, no task and no result that the disk has refused. If it is killed, the tasks
// that the journal shows as unfinished are killed too, and the next one reports them as errors, since it cannot know
// how far they got.
//
// An agent of another binary starts a supervisor of its own beside the old one, which only finishes its tasks: see predecessor.go.
package supervisor

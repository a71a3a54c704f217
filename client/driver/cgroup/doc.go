// Package cgroup limits a task's CPU and memory with Linux's control groups, of version 1 or 2.
//
// A task's groups lie below the agent's own under version 1, and beside it under version 2. They are named for the process that made them,
// so that a later one can recognise leftovers. Start with Find and Parents.Make.
package cgroup

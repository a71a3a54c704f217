// Package userns gives a supervisor that is not root a user namespace, in which it may mount and own containers' files.
//
// The namespace maps the agent's user and group to themselves, so that tasks of the host's programs keep them. If the user has
// subordinate IDs and newuidmap works, it maps those to themselves too. Containers get a namespace below that one: see Mapping.
// The agent stays outside, and reaches containers' files through a Job.
package userns

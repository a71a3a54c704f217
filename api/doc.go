// Package api is the Go client of Weir's HTTP API. It depends on the standard library alone.
// Its types are also the API's JSON bodies.
//
// [New] makes a [Client], usually from [ConfigFromEnv], which reads the same variables as the weir command.
//
// # Compatibility
//
// This is the only Go package that Weir offers to other programs. Its names, signatures, fields and JSON keys stay,
// and later releases only add to them. So write struct literals with field names, and expect values that are new to you
// in fields such as [Error.Code].
//
// # Failover
//
// A Client tries its addresses in turn, and repeats for a bounded time a request that an agent could not serve.
// Any agent will do, since each passes on to the leader what needs it.
// Every write carries one idempotency key through all its tries, so it takes effect at most once.
//
// # Errors
//
// A call fails with the context's error; with one that matches [ErrUnavailable] or [ErrOutcomeUnknown];
// or with an [*Error], which is the cluster's refusal. [CodeOf] tells refusals apart.
//
// # Lists
//
// A list comes a [Page] at a time. [All] goes through all of them.
//
// # Waiting for changes
//
// A read of state returns a [Meta] with an index. Given that index in its [Query], the same read blocks until
// the state has moved on, so nothing needs to poll. [Watch] makes a loop of any such read, and carries it
// through leader changes and outages. [Client.Logs] follows the output of tasks.
package api

// Package msg defines what is sent and never stored: the requests and replies that agents exchange,
// their errors, and the events that the leader hands to the scheduler.
//
// Each noun has a file with its requests, events and replies. query.go and write.go hold what all reads and all writes share.
//
// Agents of two releases call each other during an upgrade, so the fields of requests and replies keep their encoded names.
package msg

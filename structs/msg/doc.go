// Package msg defines what is sent and never stored: the requests and replies that agents exchange,
// their errors, and the events that the leader hands to the scheduler.
//
// Agents of two releases call each other during an upgrade, so the fields of requests and replies keep their encoded names.
package msg

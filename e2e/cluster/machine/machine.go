// Package machine gives an agent the parts of a machine that a test can break: a Disk that loses power or fills up,
// a Clock that can be set, and a Memory with a cap. None of them affects the real machine, or another test.
package machine

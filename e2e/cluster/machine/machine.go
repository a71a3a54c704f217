// Package machine gives an agent the parts of a machine that a test can break: a Disk that loses power or fills up,
// a Clock that can be set, and a Memory with a cap. None of them changes the real machine's clock or mounts, or affects a test
// that is running. A Memory is a real cgroup, and under version 2 it may lie outside the test's own.
package machine
